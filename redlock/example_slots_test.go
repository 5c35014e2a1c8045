package redlock_test

import (
	"context"
	"fmt"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
	"github.com/redfence/redfence/redlocktest"
)

// Each slot has tokens of its own, so each is a resource of its own to the guard.
func ExampleSlotOf() {
	group := redlocktest.Start(3)
	defer group.Close()
	ctx, client := context.Background(), group.Client
	var guard fencing.Memory
	encode := func(context.Context) error { return nil }

	err := client.Do(ctx, "encoder", func(ctx context.Context, token fencing.Token) error {
		slot, held := redlock.SlotOf(ctx, "encoder")
		if !held {
			return redlock.ErrLost
		}
		return guard.Do(ctx, fmt.Sprint("encoder/", slot), token, encode)
	}, redlock.WithLimit(4))
	fmt.Println(err)
	// Output: <nil>
}
