package measure

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redfence/redfence/benchmarks/internal/contender"
)

// foundOnThree makes a group of the first three masters, so that the rest become spares.
func (t *trial) foundOnThree(ctx context.Context) error {
	founder, err := t.opener(ctx, contender.Site{Addrs: t.site.Addrs[:3], Prefix: t.site.Prefix, Lease: t.site.Lease})
	if err != nil {
		return err
	}
	return founder.Close()
}

// resize measures how long grants stand still while a group that holds many
// locks grows from three masters to all of them.
func (t *trial) resize(ctx context.Context) (Figures, error) {
	if err := t.foundOnThree(ctx); err != nil {
		return nil, err
	}
	h := t.newHolding()
	f, err := h.acquire(ctx)
	if err != nil {
		return nil, err
	}
	operator, err := t.open(ctx)
	if err != nil {
		return nil, err
	}
	defer time.AfterFunc(time.Minute, func() { _ = t.giveUp() }).Stop() // measure reports its error
	resized := make(chan error, 1)
	go func() { resized <- operator.(contender.Resizer).Resize(ctx, t.site.Addrs) }()
	probe, cycles := t.distinct(t.lockers[0], []string{"probe"}), []time.Duration{}
	// The last cycle begins after the resize, so that it shows the new masters granting.
	for last := false; !last && err == nil; {
		last = len(resized) > 0
		start := time.Now()
		err = probe(ctx)
		cycles = append(cycles, time.Since(start))
	}
	if err = errors.Join(err, <-resized); err != nil {
		return nil, err
	}
	f[GrantPause] = slices.Max(cycles).Seconds()
	f[Lost], err = h.release(ctx)
	return f, err
}
