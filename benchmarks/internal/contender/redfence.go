package contender

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/redfence/redfence/election"
	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/multilock"
	"github.com/redfence/redfence/redlock"
)

func redfence(masters int) Contender {
	return Contender{Name: "redfence-" + strconv.Itoa(masters), Masters: masters, Multi: true, Renews: true, Open: openRedfence}
}

// newServers founds a group at once. Each trial has a prefix of its own, so no earlier holder can exist.
var newServers = engine.Option[redlock.Option](func(c *engine.Config) { c.NewServers = true })

type redfenceLocker struct {
	client           *redlock.Client
	options          []redlock.LockOption
	acquires, slower atomic.Int64
}

func openRedfence(ctx context.Context, at Site) (Locker, error) {
	l := &redfenceLocker{}
	if at.Lease != Lease { // which is the default
		l.options = append(l.options, redlock.WithTTL(at.Lease))
	}
	var err error
	if l.client, err = redlock.Dial(ctx, at.Addrs, newServers, redlock.WithPrefix(at.Prefix), redlock.WithObserver(l.observe)); err != nil {
		return nil, err
	}
	// A master that had not joined yet would do no work, and flatter the figures.
	if err := l.client.Repair(ctx); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *redfenceLocker) observe(_ context.Context, event redlock.Event) {
	if event.Kind != redlock.EventAcquire || event.Err != nil {
		return
	}
	l.acquires.Add(1)
	if event.Rounds > 1 {
		l.slower.Add(1)
	}
}

func (l *redfenceLocker) Trips() (acquires, inOne int64) {
	acquires = l.acquires.Load()
	return acquires, acquires - l.slower.Load()
}

func (l *redfenceLocker) Acquire(ctx context.Context, name string) (Lock, error) {
	return l.client.Acquire(ctx, name, l.options...)
}

func (l *redfenceLocker) AcquireAll(ctx context.Context, names []string) (Lock, error) {
	return multilock.Acquire(ctx, l.client, names, l.options...)
}

func (l *redfenceLocker) AcquireShared(ctx context.Context, name string) (Lock, error) {
	return l.client.Acquire(ctx, name, append(slices.Clip(l.options), redlock.Shared())...)
}

func (l *redfenceLocker) AcquireSlot(ctx context.Context, name string, limit int) (Lock, error) {
	return l.client.Acquire(ctx, name, append(slices.Clip(l.options), redlock.WithLimit(limit))...)
}

func (l *redfenceLocker) Refused(ctx context.Context, name string, limit int) (bool, error) {
	lock, err := l.client.TryAcquire(ctx, name, append(slices.Clip(l.options), redlock.WithLimit(limit))...)
	switch {
	case errors.Is(err, redlock.ErrHeld):
		return true, nil
	case err != nil:
		return false, err
	default:
		return false, lock.Release(ctx)
	}
}

func (l *redfenceLocker) Campaign(ctx context.Context, name string) (Lock, error) {
	elected, resign, ended := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	announce := sync.OnceFunc(func() { close(elected) })
	go func() {
		ended <- election.Run(ctx, l.client, name, "candidate", func(term context.Context, _ fencing.Token) error {
			announce()
			select {
			case <-resign:
			case <-term.Done():
			}
			return nil
		}, l.options...)
	}()
	select {
	case <-elected:
		return ReleaseFunc(func(context.Context) error { close(resign); return <-ended }), nil
	case err := <-ended:
		return nil, cmp.Or(err, ctx.Err())
	}
}

func (l *redfenceLocker) Resize(ctx context.Context, addrs []string) error {
	return l.client.Resize(ctx, addrs)
}

func (l *redfenceLocker) Repair(ctx context.Context) error { return l.client.Repair(ctx) }

func (l *redfenceLocker) List(ctx context.Context) (int, error) {
	locks, err := l.client.List(ctx, "")
	return len(locks), err
}

func (l *redfenceLocker) Close() error { return l.client.Close() }
