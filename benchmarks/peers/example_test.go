package main

import (
	"context"
	"fmt"
	"log"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/redlock"
)

func Example_movingFromRedsync() {
	ctx := context.Background()
	group, err := testbed.Start(ctx, testbed.Local(), 1, testbed.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer group.Close()
	master := redis.NewClient(&redis.Options{Addr: group.Addrs()[0]})
	defer master.Close()

	err = shipOrder(ctx, []redis.UniversalClient{master}, func(ctx context.Context, _ fencing.Token) error {
		old := redsync.New(goredis.NewPool(master)).NewMutex("order:42")
		fmt.Println("redsync gets it too:", old.TryLockContext(ctx) == nil)
		return nil
	})
	fmt.Println("error:", err)
	// Output:
	// redsync gets it too: false
	// error: <nil>
}

func shipOrder(ctx context.Context, masters []redis.UniversalClient, ship func(context.Context, fencing.Token) error) error {
	locks, err := redlock.New(masters, redlock.WithPrefix(""))
	if err != nil {
		return err
	}
	defer locks.Close()

	return locks.Do(ctx, "order:42", func(ctx context.Context, token fencing.Token) error {
		return ship(ctx, token) // ctx ends if the lock is lost
	})
}
