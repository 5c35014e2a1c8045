package partition_test

import (
	"context"
	"fmt"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/partition"
	"github.com/redfence/redfence/redlocktest"
)

func Example() {
	group := redlocktest.Start(3) // stands for your masters
	defer group.Close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	client := group.Client
	relay := func(ctx context.Context, p int, _ fencing.Token) error {
		if p == 15 {
			fmt.Println("relaying partition", p)
			stop()
		}
		<-ctx.Done()
		return ctx.Err()
	}

	err := partition.Run(ctx, client, "outbox", 16, func(ctx context.Context, p int, token fencing.Token) error {
		return relay(ctx, p, token) // until ctx ends; pass token to a guard for partition p
	})
	fmt.Println(err)
	// Output:
	// relaying partition 15
	// context canceled
}
