package lease

import (
	"context"
	"errors"
	"time"

	"github.com/redfence/redfence/internal/engine/event"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
)

// newExtension prepares an extension. The caller holds mu.
func (l *lease) newExtension(ttl time.Duration, now time.Time) *round.Extension {
	l.longest = max(l.longest, ttl)
	l.keeper.rounds.View.Remember(ttl, 0)
	return l.keeper.rounds.NewExtension(l, script.Extend{Request: script.Request{Claim: l.claim, Start: now}, TTL: ttl, Token: l.token, Deadline: l.deadline})
}

// Lacking implements round.Lease. It counts across extensions, since each may
// restore what it finds missing.
func (l *lease) Lacking(index int, why script.Absence, config quorum.Config) (lost bool) {
	l.mu.Lock()
	if !time.Now().Before(l.lackingUntil) {
		l.lacking, l.lackingUntil, l.absence = 0, l.deadline, script.Unexplained
	}
	l.lacking |= quorum.Only(index)
	l.absence = max(l.absence, why)
	// One master's word of a forced release is enough. The others may have missed it or lost
	// their notes of it, and would then keep the lease alive beside its successor (P1).
	lost, why = config.Blocks(l.lacking) || why == script.Forced, l.absence
	l.mu.Unlock()
	if lost {
		// The lease's Handle reports the loss.
		_ = l.lose(round.Gone(why))
	}
	return lost
}

// Extended implements round.Lease. A round counts only if it ends before the
// old deadline, so that the validity has no gap in which a rival could have held (P1).
func (l *lease) Extended(e *round.Extension) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	elapsed := round.Elapsed(e.Op.Start, now)
	validity := quorum.Validity(e.Op.TTL, elapsed)
	if l.ended != nil || l.left(now) <= 0 || validity == 0 {
		return l.keeper.rounds.TooLate(e.Op.TTL, elapsed)
	}
	if l.renewal == e {
		l.renewal, l.urgent = nil, false
		l.keeper.events.Post(l.first.parent, l.event(event.Renew, e.Op.Start, nil))
	}
	if stay := e.Stay(); stay.Sent.After(l.stay.Sent) {
		l.stay = stay
	}
	l.prolong(now.Add(validity))
	return nil
}

// Extend makes the lease last at least ttl from now.
func (h *Handle) Extend(ctx context.Context, ttl time.Duration) error {
	l := h.lease
	if _, err := h.Check(); err != nil {
		l.reportLoss()
		return err
	}
	if ctx.Err() != nil {
		return round.Interrupted(ctx, nil)
	}
	start := time.Now()
	err := round.Repeat(func() error { return l.extend(ctx, ttl) })
	if !errors.Is(err, errReleased) && !errors.Is(err, errHandedOver) {
		l.reportLoss()
		l.keeper.events.Report(l.first.parent, l.event(event.Renew, start, err))
	}
	return err
}

func (l *lease) extend(ctx context.Context, ttl time.Duration) error {
	l.mu.Lock()
	if l.ended != nil {
		defer l.mu.Unlock()
		return l.ended
	}
	if l.over == nil {
		l.over = make(chan struct{})
	}
	extension := l.newExtension(ttl, time.Now())
	l.mu.Unlock()
	l.keeper.rounds.Lanes.Send(&extension.Op)
	// The lanes drop the extension of a lease that has ended, with no reply.
	err := extension.Await(ctx, l.over)
	if err == nil {
		return nil
	}
	if round.MayPass(err) {
		l.mu.Lock()
		l.renewErr = err
		l.mu.Unlock()
	}
	if _, ended := l.check(); ended != nil {
		return ended
	}
	return err
}
