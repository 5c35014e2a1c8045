// Outbox relays a shop's events from its database to another service's feed, each
// once and in order for its customer. Three replicas share six partitions, and the feed's guard
// checks each partition's token. Midway a replica is killed, and the others take over its share.
//
// One replica alone is:
//
//	outbox relay NAME DATABASE FEED_URL
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/redfence/redfence/examples/internal/demo"
)

func runRelay(ctx context.Context, masters []string, _ io.Writer) error {
	if len(os.Args) != 5 || os.Args[1] != "relay" {
		return errors.New("usage: outbox [relay NAME DATABASE FEED_URL]")
	}
	box, err := openOutbox(ctx, os.Args[3])
	if err != nil {
		return err
	}
	defer box.db.Close()
	return relay{name: os.Args[2], outbox: box, feedURL: os.Args[4]}.serve(ctx, masters)
}

func run(ctx context.Context, masters []string, out io.Writer) (err error) {
	f := new(feed)
	d, err := deploy(ctx, masters, f, f.guarded())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.close()) }()

	for range 2 {
		if err := d.order(ctx, 50); err != nil {
			return err
		}
		sender, err := d.awaitDelivery(ctx)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s has delivered event %d, and is killed\n", sender, d.orders)
		if err := d.relays[sender].Process.Kill(); err != nil {
			return err
		}
	}
	if err := d.compare(ctx); err != nil {
		return err
	}
	fmt.Fprintf(out, "the feed has all %d events, once each and in order\n", d.orders)
	return nil
}

func main() {
	if len(os.Args) > 1 {
		demo.Main(runRelay)
	} else {
		demo.Main(run)
	}
}
