package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// deployment is a shop, a feed and three relays, each of which is this program started again.
type deployment struct {
	dir     string
	masters []string
	outbox  outbox
	orders  int
	feed    *feed
	server  *httptest.Server
	relays  map[string]*exec.Cmd
}

// deploy serves the feed through front.
func deploy(ctx context.Context, masters []string, f *feed, front http.Handler) (d *deployment, err error) {
	d = &deployment{masters: masters, feed: f, relays: map[string]*exec.Cmd{}}
	if d.dir, err = os.MkdirTemp("", "outbox-"); err != nil {
		return nil, err
	}
	if d.outbox, err = openOutbox(ctx, d.database()); err != nil {
		return nil, errors.Join(err, os.RemoveAll(d.dir))
	}
	d.server = httptest.NewServer(front)
	for _, name := range []string{"relay-1", "relay-2", "relay-3"} {
		if err := d.startRelay(name); err != nil {
			return nil, errors.Join(err, d.close())
		}
	}
	return d, nil
}

func (d *deployment) database() string { return filepath.Join(d.dir, "shop.db") }

func (d *deployment) startRelay(name string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, "relay", name, d.database(), d.server.URL)
	cmd.Env, cmd.Stderr = append(os.Environ(), "REDFENCE_MASTERS="+strings.Join(d.masters, ",")), os.Stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	d.relays[name] = cmd
	return nil
}

// order places orders, each for a new customer.
func (d *deployment) order(ctx context.Context, count int) error {
	for range count {
		d.orders++
		if err := d.outbox.order(ctx, d.orders, fmt.Sprint("lamp ", d.orders)); err != nil {
			return err
		}
	}
	return nil
}

// awaitDelivery returns once each partition of the feed ends with its latest order, and says who sent the last of all.
func (d *deployment) awaitDelivery(ctx context.Context) (relay string, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for id := max(1, d.orders-partitions+1); id <= d.orders; {
		var events []event
		if events, relay = d.feed.read(partitionOf(id)); lastID(events) == int64(id) {
			id++
		} else if sleep(ctx, pollEvery); ctx.Err() != nil {
			return "", fmt.Errorf("event %d has not arrived: %w", id, ctx.Err())
		}
	}
	return relay, nil
}

var errFeedDiffers = errors.New("the feed differs from the outbox")

func (d *deployment) compare(ctx context.Context) error {
	for p := range partitions {
		written, err := d.outbox.after(ctx, p, 0, d.orders)
		if err != nil {
			return err
		}
		if delivered, _ := d.feed.read(p); !slices.Equal(written, delivered) {
			return fmt.Errorf("%w: its partition %d has %v", errFeedDiffers, p, delivered)
		}
	}
	return nil
}

func (d *deployment) close() error {
	for _, cmd := range d.relays {
		_ = cmd.Process.Kill() // it may be dead already
		_ = cmd.Wait()         // and its status says only that
	}
	d.server.Close()
	return errors.Join(d.outbox.db.Close(), os.RemoveAll(d.dir))
}
