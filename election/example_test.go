package election_test

import (
	"context"
	"fmt"

	"github.com/redfence/redfence/election"
	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlocktest"
)

func Example() {
	group := redlocktest.Start(3) // stands for your masters
	defer group.Close()
	ctx, client, podName := context.Background(), group.Client, "relay-0"
	relay := func(ctx context.Context, term fencing.Token) error {
		for leader := range election.Observe(ctx, client, "relay") {
			if leader.Term == term {
				fmt.Println(leader.ID, "leads")
				return nil
			}
		}
		return ctx.Err()
	}

	err := election.Run(ctx, client, "relay", podName, func(ctx context.Context, term fencing.Token) error {
		return relay(ctx, term) // until ctx ends; pass term to a guard
	})
	fmt.Println(err)
	// Output:
	// relay-0 leads
	// <nil>
}
