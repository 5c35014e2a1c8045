// Transfers moves money between two accounts in both directions at once, from
// four instances. They neither deadlock nor change the total.
package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/examples/internal/demo"
	"github.com/redfence/redfence/redlock"
)

const transfersEach = 20

func checkForFraud() error {
	time.Sleep(time.Millisecond) // stands for a call to another service
	return nil
}

// serve is one instance, which makes the same transfer again and again.
func serve(ctx context.Context, masters []string, b *bank, from, to string, amount int) error {
	client, err := redlock.Dial(ctx, masters)
	if err != nil {
		return err
	}
	defer client.Close()

	for range transfersEach {
		if err := b.transfer(ctx, client, from, to, amount, checkForFraud); err != nil {
			return err
		}
	}
	return nil
}

func run(ctx context.Context, masters []string, out io.Writer) error {
	b, err := openBank(ctx)
	if err != nil {
		return err
	}
	defer b.db.Close()
	before, err := b.statement(ctx)
	if err != nil {
		return err
	}

	var instances errgroup.Group
	for range 2 {
		instances.Go(func() error { return serve(ctx, masters, b, checking, savings, 7) })
		instances.Go(func() error { return serve(ctx, masters, b, savings, checking, 3) })
	}
	if err := instances.Wait(); err != nil {
		return err
	}

	after, err := b.statement(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "before: %s\nafter:  %s\n", before, after)
	return nil
}

func main() { demo.Main(run) }
