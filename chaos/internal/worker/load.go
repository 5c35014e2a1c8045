package worker

import (
	"context"
	"math/rand/v2"
	"time"
)

func (w *worker) work(ctx context.Context, load Load) error {
	random := rand.New(rand.NewPCG(load.Seed, uint64(w.Serial)))
	for {
		order := Order{
			Verb: Acquire, Names: load.Choices[random.IntN(len(load.Choices))],
			TTL: load.TTL, Fixed: random.Float64() < load.FixedShare,
		}
		if err := w.update(ctx, order, load.Hold); err != nil {
			return err
		}
		time.Sleep(time.Duration(2 * random.Float64() * float64(load.Rest)))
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
