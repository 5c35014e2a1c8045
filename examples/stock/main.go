// Stock sells 20 lamps to 60 buyers on three instances, and never one too many.
// One more buyer stalls between reading the stock and writing it, until its lease
// is over and the lamps are gone. The SQL guard refuses its write.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/examples/internal/demo"
	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
)

const (
	lamps      = 20
	instances  = 3
	buyersEach = 20
)

var patience = redlock.WithWait(30 * time.Second)

func authorizePayment() error {
	time.Sleep(2 * time.Millisecond) // stands for a call to a payment service
	return nil
}

// serve is one instance of the shop, whose buyers all come at once.
func serve(ctx context.Context, masters []string, s *shop) error {
	client, err := redlock.Dial(ctx, masters)
	if err != nil {
		return err
	}
	defer client.Close()

	var buyers errgroup.Group
	for range buyersEach {
		buyers.Go(func() error {
			err := client.Do(ctx, item, func(ctx context.Context, token fencing.Token) error {
				return s.sell(ctx, token, authorizePayment)
			}, patience)
			if errors.Is(err, errSoldOut) {
				return nil
			}
			return err
		})
	}
	return buyers.Wait()
}

// sellAndStall acts like a process that is frozen in mid-sale while meanwhile
// runs: it renews nothing, and does not notice that its lease has ended.
func sellAndStall(ctx context.Context, masters []string, s *shop, meanwhile func() error) error {
	client, err := redlock.Dial(ctx, masters)
	if err != nil {
		return err
	}
	defer client.Close()

	lock, err := client.Acquire(ctx, item, redlock.WithTTL(time.Second), redlock.WithoutRenewal(), patience)
	if err != nil {
		return err
	}
	return s.sell(ctx, lock.Token(), meanwhile)
}

func run(ctx context.Context, masters []string, out io.Writer) error {
	s, err := openShop(ctx, lamps)
	if err != nil {
		return err
	}
	defer s.db.Close()

	err = sellAndStall(ctx, masters, s, func() error {
		var rush errgroup.Group
		for range instances {
			rush.Go(func() error { return serve(ctx, masters, s) })
		}
		return rush.Wait()
	})
	if errors.Is(err, fencing.ErrStale) {
		fmt.Fprintln(out, "the stalled buyer was refused:", err)
	} else if err != nil {
		return err
	}

	sold, left, err := s.count(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%d lamps: %d sold, %d left\n", lamps, sold, left)
	return nil
}

func main() { demo.Main(run) }
