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
	dir    string
	outbox outbox
	orders int
	feed   *feed
	server *httptest.Server
	relays map[string]*exec.Cmd
}

// deploy serves the feed through front.
func deploy(ctx context.Context, masters []string, f *feed, front http.Handler) (d *deployment, err error) {
	d = &deployment{feed: f, relays: map[string]*exec.Cmd{}}
	if d.dir, err = os.MkdirTemp("", "outbox-"); err != nil {
		return nil, err
	}
	database := filepath.Join(d.dir, "shop.db")
	if d.outbox, err = openOutbox(ctx, database); err != nil {
		return nil, errors.Join(err, os.RemoveAll(d.dir))
	}
	d.server = httptest.NewServer(front)
	for _, name := range []string{"relay-1", "relay-2", "relay-3"} {
		if err := d.startRelay(masters, name, database); err != nil {
			return nil, errors.Join(err, d.close())
		}
	}
	return d, nil
}

func (d *deployment) startRelay(masters []string, name, database string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, "relay", name, database, d.server.URL)
	cmd.Env, cmd.Stderr = append(os.Environ(), "REDFENCE_MASTERS="+strings.Join(masters, ",")), os.Stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	d.relays[name] = cmd
	return nil
}

func (d *deployment) order(ctx context.Context, count int) error {
	for range count {
		d.orders++
		if err := d.outbox.order(ctx, fmt.Sprint("lamp ", d.orders)); err != nil {
			return err
		}
	}
	return nil
}

// awaitDelivery returns once the feed ends with the latest order, and says who sent that.
func (d *deployment) awaitDelivery(ctx context.Context) (relay string, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for ; ctx.Err() == nil; sleep(ctx, pollEvery) {
		if events, relay := d.feed.read(); len(events) > 0 && events[len(events)-1].ID == int64(d.orders) {
			return relay, nil
		}
	}
	return "", fmt.Errorf("event %d has not arrived: %w", d.orders, ctx.Err())
}

var errFeedDiffers = errors.New("the feed differs from the outbox")

func (d *deployment) compare(ctx context.Context) error {
	written, err := d.outbox.after(ctx, 0, d.orders)
	if delivered, _ := d.feed.read(); err == nil && !slices.Equal(written, delivered) {
		return fmt.Errorf("%w: it has %v", errFeedDiffers, delivered)
	}
	return err
}

func (d *deployment) close() error {
	for _, cmd := range d.relays {
		_ = cmd.Process.Kill() // it may be dead already
		_ = cmd.Wait()         // and its status says only that
	}
	d.server.Close()
	return errors.Join(d.outbox.db.Close(), os.RemoveAll(d.dir))
}
