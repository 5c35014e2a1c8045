package engine

import (
	"time"
)

// Hooks is what the module's own packages can set on a client, beyond the options that users have.
type Hooks struct {
	// Names has the masters' names for people, if their go-redis clients may not show them.
	Names []string
	// NewServers says that the caller has just started the masters, so that a founding need not wait for earlier holders.
	NewServers bool
	// OnClient is told of the client once it is made.
	OnClient []func(*Client)
	// OnJob is told of jobs, on the goroutine of the call that runs them.
	OnJob []func(JobEvent)
}

// JobResult is what a JobEvent tells of.
type JobResult uint8

const (
	// JobSucceeded and JobFailed end a run, At a time.
	JobSucceeded JobResult = iota
	JobFailed
	// JobGivenUp says that Count due times will never succeed.
	JobGivenUp
	// JobDue says that At is the earliest due time that has yet to succeed.
	JobDue
)

// JobEvent is news of a job.
type JobEvent struct {
	Name   string
	Result JobResult
	Count  int
	At     time.Time
}

// Option makes a redlock.Option that sets hooks. It is generic because the type
// that such an option works on is private to package redlock.
func Option[O ~func(Settings), Settings interface{ Hooks() *Hooks }](set func(*Hooks)) O {
	return func(settings Settings) { set(settings.Hooks()) }
}

// Load is what a client's callers are doing now.
type Load struct {
	OldestHold time.Duration
	// Waiters counts the calls that are in line for a lock, or wait for a quorum.
	Waiters int
}

// Load asks no master.
func (c *Client) Load() (load Load) {
	for _, g := range c.layout.Load().open() {
		load.OldestHold = max(load.OldestHold, g.leases.OldestHold())
		load.Waiters += g.queue.Waiters()
	}
	return load
}
