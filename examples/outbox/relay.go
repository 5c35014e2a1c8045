package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/redfence/redfence/election"
	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
)

const (
	electionName = "example:outbox"
	lease        = 2 * time.Second // the default of 10 s suits a service better
	batchSize    = 10
	pollEvery    = 20 * time.Millisecond
	retryAfter   = 200 * time.Millisecond
)

var httpClient = &http.Client{Timeout: 10 * time.Second}

// relay is one replica. It keeps no position of its own: the feed says what it
// has, so an event is neither skipped nor repeated wherever a leader stops.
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

	for ctx.Err() == nil {
		// Any error ends the term. A request that timed out may still arrive, and
		// only a higher term makes the feed refuse it.
		err := election.Run(ctx, client, electionName, r.name, r.lead, redlock.WithTTL(lease))
		if ctx.Err() == nil {
			log.Printf("%s steps down: %v", r.name, err)
			sleep(ctx, retryAfter)
		}
	}
	return nil
}

func (r relay) lead(ctx context.Context, term fencing.Token) error {
	// The empty batch is fenced too, so no earlier leader can add to the feed after it has answered.
	var events []event
	for {
		position, err := r.send(ctx, term, events)
		if err != nil {
			return err
		}
		if events, err = r.awaitEvents(ctx, position); err != nil {
			return err
		}
	}
}

func (r relay) awaitEvents(ctx context.Context, position int64) ([]event, error) {
	for {
		if events, err := r.outbox.after(ctx, position, batchSize); err != nil || len(events) > 0 {
			return events, err
		}
		sleep(ctx, pollEvery)
	}
}

// send adds events to the feed, and returns the id of the last one that the feed has.
func (r relay) send(ctx context.Context, term fencing.Token, events []event) (position int64, err error) {
	body, err := json.Marshal(batch{Relay: r.name, Events: events})
	if err != nil {
		return 0, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.feedURL, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	response, err := fencing.Send(httpClient, request, term)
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
