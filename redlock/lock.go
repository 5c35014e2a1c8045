package redlock

import (
	"context"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/internal/master"
)

// farewell is how long a release whose context has already ended waits for the masters.
const farewell = 100 * time.Millisecond

// Lock is a held lock. It is safe for concurrent use.
type Lock struct {
	hold *hold

	// Guarded by hold.mu.
	parent   context.Context
	ctx      *lockContext // made on first use
	cause    error        // why that context has ended
	released bool
}

// Name is the name that the lock was acquired by.
func (l *Lock) Name() string { return l.hold.name }

// Token is higher than the token of every earlier holder of the name. Pass it
// to the resource, and have a guard from package fencing check it there.
func (l *Lock) Token() fencing.Token { return l.hold.token }

// Validity is how much longer the lock is safe to rely on without another
// renewal. It is 0 once the lock is lost or released.
func (l *Lock) Validity() time.Duration {
	left, _ := l.check()
	return left
}

func (l *Lock) check() (time.Duration, error) {
	l.hold.mu.Lock()
	released := l.released
	l.hold.mu.Unlock()
	if released {
		return 0, errReleased
	}
	return l.hold.check()
}

// Extend makes the lease last at least ttl from now, and never shortens it. If
// the error matches ErrLost the lock is gone for good; after any other error
// it is still held for what Validity says.
func (l *Lock) Extend(ctx context.Context, ttl time.Duration) error {
	if err := lockopt.CheckTTL(ttl); err != nil {
		return err
	}
	if _, err := l.check(); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return interrupted(ctx, nil)
	}
	extension := l.hold.newExtension(ttl)
	l.hold.client.masters.Send(&extension.request)
	return extension.awaitExtension(ctx)
}

// Release gives the lock up. The error matches ErrLost if it had been lost, in
// which case the work under it may have overlapped with another holder's.
//
// The release goes out even if ctx has ended, and the client goes on sending it
// to masters that did not answer. A second call does nothing and returns nil.
func (l *Lock) Release(ctx context.Context) error {
	release, err := l.exit()
	if release == nil {
		return err
	}
	l.hold.client.masters.Send(&release.request)
	ctx, cancel := releaseContext(ctx)
	defer cancel()
	return release.awaitRelease(ctx)
}

// releaseContext gives a release a moment even when ctx has ended: the caller
// may be about to exit, and wants to know of a loss.
func releaseContext(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx.Err() == nil {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(context.Background(), farewell, ctx.Err())
}

// exit ends this Lock. If it was the last of its hold, exit returns the release to send.
func (l *Lock) exit() (*poll, error) {
	h := l.hold
	h.mu.Lock()
	if l.released {
		h.mu.Unlock()
		return nil, nil
	}
	now := time.Now()
	if h.ended == nil && !now.Before(h.deadline) {
		h.mu.Unlock()
		_ = h.lose(nil) // read below, as h.ended
		h.mu.Lock()
	}
	defer h.mu.Unlock()
	l.cancel(context.Canceled)
	l.released = true
	delete(h.others, l)
	if h.ended != nil || !h.first.released || len(h.others) > 0 {
		return nil, h.ended
	}
	h.end(errReleased)
	return h.newPoll(master.Request{Op: master.Release, Start: now, TTL: h.longest, Token: int64(h.token)}), nil
}

// reenter returns another Lock on the hold that ctx carries, or nil if it carries none.
func (c *Client) reenter(ctx context.Context, name string) *Lock {
	outer, ok := ctx.Value(lockopt.Held{ClientID: c.id, Name: name}).(*Lock)
	if !ok || ctx.Err() != nil || outer.Validity() == 0 {
		return nil
	}
	h := outer.hold
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ended != nil {
		return nil
	}
	lock := &Lock{hold: h, parent: ctx}
	if h.others == nil {
		h.others = map[*Lock]struct{}{}
	}
	h.others[lock] = struct{}{}
	return lock
}
