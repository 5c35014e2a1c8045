package election_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redfence/redfence/election"
	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
	"github.com/redfence/redfence/redlocktest"
)

func Example() {
	group := redlocktest.Start(3) // stands for your masters
	defer group.Close()
	ctx, client, podName := context.Background(), group.Client, "relay-0"
	restarting := true
	relay := func(ctx context.Context, term fencing.Token) error {
		if restarting {
			restarting = false
			fmt.Println("the database is down")
			return errors.New("connection refused")
		}
		for leader := range election.Observe(ctx, client, "relay") {
			if leader.Term == term {
				fmt.Println(leader.ID, "leads")
				return nil
			}
		}
		return ctx.Err()
	}

	for ctx.Err() == nil {
		err := election.Run(ctx, client, "relay", podName, func(ctx context.Context, term fencing.Token) error {
			return relay(ctx, term) // until ctx ends; pass term to a guard
		})
		if err == nil || errors.Is(err, redlock.ErrClosed) {
			break
		}
		select { // Run has logged the error, and a standby may lead meanwhile
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
	// Output:
	// the database is down
	// relay-0 leads
}
