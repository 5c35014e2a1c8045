package measure

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/benchmarks/internal/contender"
	"github.com/redfence/redfence/internal/testbed"
)

// trial is one contender on one workload, once, with new clients and a new prefix.
type trial struct {
	Workload
	warming  time.Duration
	duration time.Duration
	site     contender.Site
	opener   contender.OpenFunc
	admin    []*redis.Client  // its Redis masters
	servers  []testbed.Master // the same, if they are ours to break

	lockers      []contender.Locker
	helpers      []io.Closer // servers and links of its own, closed after the lockers
	firstFailure atomic.Pointer[error]
	// giveUp ends the calls in flight, and mends the masters for those that ignore their context.
	giveUp func() error
}

func (t *trial) measure(ctx context.Context) (Figures, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t.giveUp = sync.OnceValue(func() error {
		cancel()
		return t.mendMasters()
	})
	t.site.Addrs = slices.Clone(t.site.Addrs)
	for i, addr := range t.site.Addrs {
		if t.fault.delay > 0 && (t.fault.slow == 0 || i < t.fault.slow) {
			proxy, err := delayed(addr, t.fault.delay)
			if err != nil {
				return nil, err
			}
			defer proxy.Stop()
			t.site.Addrs[i] = proxy.Listen
		}
	}
	figures, err := t.run(t, ctx)
	if err == nil && t.fault.delay > 0 && len(t.admin) > 0 {
		figures[RoundTrip], err = roundTrip(context.WithoutCancel(ctx), t.site.Addrs[0])
	}
	err = errors.Join(err, t.giveUp())
	for _, locker := range t.lockers {
		err = errors.Join(err, locker.Close())
	}
	for _, helper := range t.helpers {
		err = errors.Join(err, helper.Close())
	}
	return figures, err
}

// open makes a client that is closed when the trial ends.
func (t *trial) open(ctx context.Context) (contender.Locker, error) {
	return t.openAt(ctx, t.site.Addrs)
}

func (t *trial) openAt(ctx context.Context, addrs []string) (contender.Locker, error) {
	site := t.site
	site.Addrs = addrs
	locker, err := t.opener(ctx, site)
	if err == nil {
		t.lockers = append(t.lockers, locker)
	}
	return locker, err
}

// openForGoroutines returns the client of each of the workload's goroutines.
func (t *trial) openForGoroutines(ctx context.Context) ([]contender.Locker, error) {
	lockers := make([]contender.Locker, t.goroutines)
	for i := range lockers {
		if i == 0 || t.separate || (t.perClient > 0 && i%t.perClient == 0) {
			if _, err := t.open(ctx); err != nil {
				return nil, err
			}
		}
		lockers[i] = t.lockers[len(t.lockers)-1]
	}
	return lockers, nil
}

func (t *trial) breakMasters() (err error) {
	for _, server := range t.servers[:t.fault.down()] {
		if t.fault.frozen > 0 {
			err = errors.Join(err, server.Freeze())
		} else {
			err = errors.Join(err, server.Kill())
		}
	}
	return err
}

func (t *trial) mendMasters() (err error) {
	for _, server := range t.servers[:t.fault.down()] {
		if t.fault.frozen > 0 {
			err = errors.Join(err, server.Resume())
		} else {
			err = errors.Join(err, server.Restart(false))
		}
	}
	return err
}

// patience is how long cycles may go on after their time is up. It is short
// when a master is down, where a lock that waits for it would use up the run.
func (t *trial) patience() time.Duration {
	if t.fault.down() > 0 {
		return 500 * time.Millisecond
	}
	return 10 * time.Second
}

// prepare tells a locker its names, if it needs that.
func prepare(ctx context.Context, locker contender.Locker, names []string) error {
	if preparer, ok := locker.(contender.Preparer); ok {
		return preparer.Prepare(ctx, names)
	}
	return nil
}
