package worker

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/chaos/internal/history"
)

const (
	// slotSpread keeps each slot of a job asked for long enough to span a repair.
	slotSpread = 16
	// failingShare is how many runs of a job fail.
	failingShare = 0.25
)

// start runs a load in the background, beside any that already run.
func (w *worker) start(ctx context.Context, load Load) {
	// Choices are dealt in turn, so that a name that no one gets was not just passed over.
	turns, taken := w.newRandom(load.Seed).Perm(len(load.Choices)), new(atomic.Int64)
	next := func() []string { return load.Choices[turns[int(taken.Add(1))%len(turns)]] }
	for range max(1, load.Goroutines) {
		random := w.newRandom(load.Seed)
		go func() { w.ended <- (&holder{worker: w}).work(ctx, load, next, random) }()
	}
}

func (w *worker) newRandom(seed uint64) *rand.Rand {
	return rand.New(rand.NewPCG(seed, uint64(w.nextID())))
}

func (h *holder) work(ctx context.Context, load Load, next func() []string, random *rand.Rand) error {
	around := func(mean time.Duration) time.Duration { return time.Duration(2 * random.Float64() * float64(mean)) }
	for {
		order := Order{
			Verb: Acquire, Names: next(), Kind: load.Kind, Limit: load.Limit,
			JobSlot: int64(h.Clock.Now()/JobPeriod) + random.Int64N(slotSpread), Fails: random.Float64() < failingShare,
			TTL: load.TTL, Fixed: random.Float64() < load.FixedShare, MustKeep: load.MustKeep,
		}
		if err := h.update(ctx, order, around(load.Hold)); err != nil {
			return err
		}
		time.Sleep(around(load.Rest))
	}
}

func (h *holder) update(ctx context.Context, order Order, hold time.Duration) error {
	if ok, err := h.acquire(ctx, order); !ok {
		return err
	}
	defer h.release(ctx)
	if ok, err := h.read(); !ok {
		return err
	}
	time.Sleep(hold)
	if order.Kind == history.Shared {
		return nil
	}
	_, err := h.write()
	return err
}
