package lease

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/engine/event"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/lockopt"
)

// farewell is how long a release whose context has already ended waits for the masters.
const farewell = 100 * time.Millisecond

// Handle is one entry into a lease, which is held until each is released.
type Handle struct {
	lease  *lease
	parent context.Context

	// Guarded by lease.mu.
	ctx      *lockContext // made on first use
	cause    error        // why that context has ended
	released bool
}

// Name is the name that the lock was acquired by.
func (h *Handle) Name() string { return h.lease.name }

// Token is the lock's token, and 0 for a reader.
func (h *Handle) Token() int64 { return h.lease.token }

// Value is what the lock's key holds.
func (h *Handle) Value() string { return h.lease.claim.Value }

// Mode is the kind of the lock.
func (h *Handle) Mode() script.Mode { return h.lease.claim.Mode }

// Slot is the slot of a limited lock.
func (h *Handle) Slot() int {
	_, slot := h.lease.keeper.rounds.Layout.ParseKey(h.lease.claim.Key)
	return slot
}

// Check returns the validity left, or why there is none.
func (h *Handle) Check() (time.Duration, error) {
	h.lease.mu.Lock()
	released := h.released
	h.lease.mu.Unlock()
	if released {
		return 0, errReleased
	}
	return h.lease.check()
}

// Held returns the live lock on name that ctx carries, or nil.
func (k *Keeper) Held(ctx context.Context, name string) *Handle {
	held, _ := ctx.Value(lockopt.Held{ClientID: k.id, Name: name}).(*Handle)
	return held
}

// Reenter returns another Handle on the lease, or nil if that has ended.
func (h *Handle) Reenter(ctx context.Context) *Handle {
	l := h.lease
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended != nil {
		return nil
	}
	inner := &Handle{lease: l, parent: ctx}
	if l.others == nil {
		l.others = map[*Handle]struct{}{}
	}
	l.others[inner] = struct{}{}
	return inner
}

// Release gives the entry up, and with the last one the lock.
func (h *Handle) Release(ctx context.Context) error {
	release, err := h.exit()
	if release == nil {
		if err != nil {
			h.lease.reportLoss()
		}
		return err
	}
	h.lease.keeper.send(&release.Op)
	ctx, cancel := releaseContext(ctx)
	defer cancel()
	return h.lease.awaitRelease(ctx, release)
}

// ReleaseAll is Release for many handles, in one round trip.
func ReleaseAll(ctx context.Context, handles []*Handle) error {
	// Last first: whoever waits for an earlier name then finds the later ones free.
	slices.Reverse(handles)
	releases, errs := make([]*round.Release, len(handles)), make([]error, len(handles))
	ops := map[*Keeper][]*script.Release{}
	for i, h := range handles {
		releases[i], errs[i] = h.exit()
		if releases[i] != nil {
			ops[h.lease.keeper] = append(ops[h.lease.keeper], &releases[i].Op)
		}
	}
	for keeper, together := range ops {
		keeper.send(together...)
	}
	ctx, cancel := releaseContext(ctx)
	defer cancel()
	for i, h := range handles {
		if releases[i] != nil {
			errs[i] = h.lease.awaitRelease(ctx, releases[i])
		}
		if errs[i] != nil {
			h.lease.reportLoss()
			errs[i] = fmt.Errorf("%q: %w", h.Name(), errs[i])
		}
	}
	return errors.Join(errs...)
}

// releaseContext gives a release a moment even when ctx has ended: the caller
// may be about to exit, and wants to know of a loss.
func releaseContext(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx.Err() == nil {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(context.Background(), farewell, ctx.Err())
}

// exit ends this Handle. If it was the last of its lease, exit returns the release to send.
func (h *Handle) exit() (*round.Release, error) {
	l := h.lease
	l.mu.Lock()
	if h.released {
		l.mu.Unlock()
		return nil, nil
	}
	now := time.Now()
	if l.ended == nil && l.left(now) <= 0 {
		l.mu.Unlock()
		// The lease keeps the cause, which is returned below.
		_ = l.lose(nil)
		l.mu.Lock()
	}
	defer l.mu.Unlock()
	if h.released {
		return nil, nil
	}
	h.cancel(context.Canceled)
	h.released = true
	delete(l.others, h)
	if l.ended != nil || !l.first.released || len(l.others) > 0 {
		return nil, l.ended
	}
	l.end(errReleased)
	return l.keeper.rounds.NewRelease(l.releaseOp(now)), nil
}

func (l *lease) awaitRelease(ctx context.Context, release *round.Release) error {
	err, kind := release.Await(ctx), event.Release
	l.keeper.letGo()
	if errors.Is(err, round.ErrGone) {
		kind = event.Loss
	}
	l.keeper.events.Report(l.first.parent, l.event(kind, l.acquired, err))
	return err
}

// Detach renews the lease once more and stops holding it, without a release. It
// returns the holder's value.
func (h *Handle) Detach(ctx context.Context) (string, error) {
	l := h.lease
	if err := h.Extend(ctx, l.ttl); err != nil {
		return "", err
	}
	if err := h.detach(); err != nil {
		return "", err
	}
	l.keeper.letGo()
	l.keeper.events.Report(l.first.parent, l.event(event.Release, l.acquired, nil))
	return l.claim.Value, nil
}

func (h *Handle) detach() error {
	l := h.lease
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := len(l.others)
	if !l.first.released {
		entries++
	}
	switch {
	case l.ended != nil:
		return l.ended
	case h.released:
		return errReleased
	case entries > 1:
		return errors.New("redlock: a lock cannot be handed over while it is re-entered")
	}
	h.cancel(context.Canceled)
	h.released = true
	l.end(errHandedOver)
	return nil
}

// Prefix is that of the lock's group.
func (h *Handle) Prefix() string { return h.lease.keeper.rounds.Layout.Prefix }
