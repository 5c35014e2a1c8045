package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/partition"
	"github.com/redfence/redfence/redlock"
)

const (
	workName  = "example:outbox"
	lease     = 2 * time.Second // the default of 10 s suits a service better
	batchSize = 10
	pollEvery = 20 * time.Millisecond
)

var httpClient = &http.Client{Timeout: 10 * time.Second}

// relay is one replica. It keeps no position of its own: the feed says what it
// has, so an event is neither skipped nor repeated wherever an owner stops.
type relay struct {
	name    string
	outbox  outbox
	feedURL string
}

func (r relay) serve(ctx context.Context, masters []string) error {
	client, err := redlock.Dial(ctx, masters)
	if err != nil {
		return err
	}
	defer client.Close()

	err = partition.Run(ctx, client, workName, partitions, r.forward, redlock.WithTTL(lease), redlock.WithLabel(r.name))
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// forward relays one partition. It returns at any error, and Run calls it again with a higher
// token. A request that timed out may still arrive, and only that token makes the feed refuse it.
func (r relay) forward(ctx context.Context, p int, token fencing.Token) error {
	// The empty batch is fenced too, so no earlier owner can add to the feed after it has answered.
	var events []event
	for {
		position, err := r.send(ctx, p, token, events)
		if err != nil {
			return err
		}
		if events, err = r.awaitEvents(ctx, p, position); err != nil {
			return err
		}
	}
}

func (r relay) awaitEvents(ctx context.Context, p int, position int64) ([]event, error) {
	for {
		if events, err := r.outbox.after(ctx, p, position, batchSize); err != nil || len(events) > 0 {
			return events, err
		}
		sleep(ctx, pollEvery)
	}
}

// send adds events to a partition of the feed, and returns the id of the last one that it has.
func (r relay) send(ctx context.Context, p int, token fencing.Token, events []event) (position int64, err error) {
	body, err := json.Marshal(batch{Relay: r.name, Events: events})
	if err != nil {
		return 0, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.feedURL+pathOf(p), bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	response, err := fencing.Send(httpClient, request, token)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("the feed answered %s", response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&position)
	return position, err
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
