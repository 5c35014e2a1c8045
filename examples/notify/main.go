// Notify runs a notification job on three instances. Each of them fires on every
// tick, a moment apart, and each notification goes out once. The instances stop
// one after another, and those that are left carry on.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/examples/internal/demo"
	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
)

const period = 500 * time.Millisecond

// instance stands for one copy of a service. Copies share only the masters.
type instance struct {
	name   string
	lag    time.Duration // of its timer
	ticks  int           // before it stops
	outbox *log.Logger
}

func (i instance) serve(ctx context.Context, masters []string, first time.Time) error {
	client, err := redlock.Dial(ctx, masters)
	if err != nil {
		return err
	}
	defer client.Close()

	for tick := range i.ticks {
		slot := first.Add(time.Duration(tick) * period)
		select {
		case <-time.After(time.Until(slot) + i.lag):
		case <-ctx.Done():
			return ctx.Err()
		}
		// The slot is the time that the tick was due, which all instances agree on.
		_, err := client.Once(ctx, "example:notify", slot, func(context.Context, fencing.Token) error {
			i.outbox.Printf("%s sent by %s", slot.UTC().Format("15:04:05.0"), i.name)
			return nil
		}, redlock.WithWait(30*time.Second))
		if err != nil {
			return fmt.Errorf("%s: %w", i.name, err)
		}
	}
	return nil
}

func run(ctx context.Context, masters []string, out io.Writer) error {
	outbox := log.New(out, "", 0)
	first := time.Now().Truncate(period).Add(period)
	instances, ctx := errgroup.WithContext(ctx)
	for _, i := range []instance{
		{name: "web-1", lag: 0, ticks: 2, outbox: outbox},
		{name: "web-2", lag: 30 * time.Millisecond, ticks: 4, outbox: outbox},
		{name: "web-3", lag: 60 * time.Millisecond, ticks: 6, outbox: outbox},
	} {
		instances.Go(func() error { return i.serve(ctx, masters, first) })
	}
	return instances.Wait()
}

func main() { demo.Main(run) }
