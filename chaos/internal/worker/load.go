package worker

import (
	"context"
	"math/rand/v2"
	"time"
)

func (w *worker) work(ctx context.Context, load Load) error {
	random := rand.New(rand.NewPCG(load.Seed, uint64(w.Serial)))
	around := func(mean time.Duration) time.Duration { return time.Duration(2 * random.Float64() * float64(mean)) }
	for {
		order := Order{
			Verb: Acquire, Names: load.Choices[random.IntN(len(load.Choices))],
			TTL: load.TTL, Fixed: random.Float64() < load.FixedShare,
		}
		if err := w.update(ctx, order, around(load.Hold)); err != nil {
			return err
		}
		time.Sleep(around(load.Rest))
	}
}

func (w *worker) update(ctx context.Context, order Order, hold time.Duration) error {
	if ok, err := w.acquire(ctx, order); !ok {
		return err
	}
	defer w.release(ctx)
	if ok, err := w.read(); !ok {
		return err
	}
	time.Sleep(hold)
	_, err := w.write()
	return err
}
