package multilock_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/multilock"
	"github.com/redfence/redfence/redlock"
	"github.com/redfence/redfence/redlocktest"
)

func ExampleDo() {
	group := redlocktest.Start(3)
	defer group.Close()
	ctx, client := context.Background(), group.Client
	from, to := "account:9", "account:7"
	// examples/transfers has a real one, which checks each token in the database.
	transfer := func(_ context.Context, fromToken, toToken fencing.Token) error {
		fmt.Println("a token for each account:", fromToken > 0 && toToken > 0)
		return nil
	}

	err := multilock.Do(ctx, client, []string{from, to}, func(ctx context.Context, lock *multilock.Lock) error {
		return transfer(ctx, lock.Token(from), lock.Token(to))
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: a token for each account: true
}

func ExampleAcquire() {
	group := redlocktest.Start(3)
	defer group.Close()
	ctx, client := context.Background(), group.Client

	lock, err := multilock.Acquire(ctx, client, []string{"seat:12B", "seat:12A"})
	if err != nil {
		log.Fatal(err)
	}
	_, err = client.TryAcquire(ctx, "seat:12A")
	fmt.Println("kept from others:", errors.Is(err, redlock.ErrHeld))
	fmt.Println("released:", lock.Release(ctx))
	// Output:
	// kept from others: true
	// released: <nil>
}

func ExampleTryAcquire() {
	group := redlocktest.Start(3)
	defer group.Close()
	ctx, client := context.Background(), group.Client
	if _, err := group.NewClient().Acquire(ctx, "seat:12B"); err != nil {
		log.Fatal(err)
	}

	_, err := multilock.TryAcquire(ctx, client, []string{"seat:12A", "seat:12B"})
	fmt.Println("one seat is held:", errors.Is(err, redlock.ErrHeld))
	_, err = client.TryAcquire(ctx, "seat:12A")
	fmt.Println("the other stays free:", err == nil)
	// Output:
	// one seat is held: true
	// the other stays free: true
}
