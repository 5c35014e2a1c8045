package master

import (
	"context"
	"sync"
	"time"
)

// Crew is the goroutines that wait for a group's masters, inside go-redis.
type Crew struct {
	// Workers counts them. A lane adds its own, since it must still start some while the group closes.
	Workers sync.WaitGroup

	ctx    context.Context
	cancel context.CancelFunc

	gate    sync.Mutex // orders the start of a worker against closing
	closing bool
}

// NewCrew returns a crew with no goroutines.
func NewCrew() *Crew {
	c := &Crew{}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Context is that of the calls to the masters. It ends with Cancel.
func (c *Crew) Context() context.Context { return c.ctx }

// Start runs work on a goroutine that Wait waits for. It reports false after Close.
func (c *Crew) Start(work func()) bool {
	c.gate.Lock()
	defer c.gate.Unlock()
	if !c.closing {
		c.Workers.Go(work)
	}
	return !c.closing
}

// Close starts no more work.
func (c *Crew) Close() {
	c.gate.Lock()
	defer c.gate.Unlock()
	c.closing = true
}

// Cancel gives up the calls that are under way.
func (c *Crew) Cancel() { c.cancel() }

// Wait gives the goroutines up to limit to end. A read from a frozen
// master ends only with its client's timeout, or when that is closed.
func (c *Crew) Wait(limit time.Duration) {
	stopped := make(chan struct{})
	go func() {
		c.Workers.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(limit):
	}
}
