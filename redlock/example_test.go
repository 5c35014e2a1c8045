package redlock_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
	"github.com/redfence/redfence/redlocktest"
)

func Example() {
	group := redlocktest.Start(3) // stands for your masters
	defer group.Close()
	ctx, masters := context.Background(), group.Addrs
	var guard fencing.Memory
	stock := 10

	client, err := redlock.Dial(ctx, masters)
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	err = client.Do(ctx, "stock:lamp", func(ctx context.Context, token fencing.Token) error {
		return guard.Do(ctx, "stock:lamp", token, func(context.Context) error {
			stock--
			return nil
		})
	}, redlock.WithWait(5*time.Second))
	fmt.Println(stock, err)
	// Output: 9 <nil>
}

// New takes go-redis clients, for settings that a URL cannot give.
func ExampleWithRecoveryWait() {
	group := redlocktest.Start(1)
	defer group.Close()
	ctx, masters := context.Background(), group.Addrs

	client, err := redlock.Dial(ctx, masters, redlock.WithRecoveryWait(3*time.Second))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(client.Close())
	// Output: <nil>
}

func ExampleNew() {
	group := redlocktest.Start(3)
	defer group.Close()

	var masters []redis.UniversalClient
	for _, addr := range group.Addrs {
		master := redis.NewClient(&redis.Options{Addr: addr, DialTimeout: time.Second})
		defer master.Close()
		masters = append(masters, master)
	}
	client, err := redlock.New(masters, redlock.WithPrefix("billing:"))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	_, err = client.Acquire(context.Background(), "invoice:7")
	fmt.Println(err)
	// Output: <nil>
}

func ExampleClient_Acquire() {
	group := redlocktest.Start(3)
	defer group.Close()
	ctx, client := context.Background(), group.Client
	export := func(ctx context.Context, _ fencing.Token) error {
		fmt.Println("exporting")
		return ctx.Err()
	}

	lock, err := client.Acquire(ctx, "export", redlock.WithMaxHold(time.Hour))
	if err != nil {
		log.Fatal(err)
	}
	err = export(lock.Context(), lock.Token())
	err = errors.Join(err, lock.Release(ctx))

	fmt.Println(err, lock.Validity())
	// Output:
	// exporting
	// <nil> 0s
}

func ExampleClient_TryAcquire() {
	group := redlocktest.Start(3)
	defer group.Close()
	ctx, client := context.Background(), group.Client
	if _, err := group.NewClient().Acquire(ctx, "cache:refresh"); err != nil {
		log.Fatal(err)
	}

	lock, err := client.TryAcquire(ctx, "cache:refresh")
	switch {
	case errors.Is(err, redlock.ErrHeld):
		fmt.Println("another instance is on it")
	case err != nil:
		log.Fatal(err)
	default:
		fmt.Println("refreshed:", lock.Release(ctx))
	}
	// Output: another instance is on it
}

// A wait that times out says both that it did and what it was waiting for.
func ExampleWithWait() {
	group := redlocktest.Start(3)
	defer group.Close()
	ctx, client := context.Background(), group.Client
	if _, err := group.NewClient().Acquire(ctx, "export"); err != nil {
		log.Fatal(err)
	}

	_, err := client.Acquire(ctx, "export", redlock.WithWait(time.Second))
	fmt.Println(errors.Is(err, context.DeadlineExceeded), errors.Is(err, redlock.ErrHeld))
	// Output: true true
}

func ExampleClient_Do_reentry() {
	group := redlocktest.Start(3)
	defer group.Close()
	ctx, client := context.Background(), group.Client

	err := client.Do(ctx, "order:7", func(ctx context.Context, outer fencing.Token) error {
		return client.Do(ctx, "order:7", func(_ context.Context, inner fencing.Token) error {
			fmt.Println("same token:", inner == outer)
			return nil
		})
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: same token: true
}

func ExampleClient_Once() {
	group := redlocktest.Start(3)
	defer group.Close()
	ctx := context.Background()
	sendDigest := func(context.Context, fencing.Token) error { return nil }

	due := time.Now().Truncate(time.Hour)
	for _, client := range []*redlock.Client{group.Client, group.NewClient()} {
		ran, err := client.Once(ctx, "digest", due, sendDigest)
		fmt.Println(ran, err)
	}
	// Output:
	// true <nil>
	// false <nil>
}

func ExampleLock_Context() {
	group := redlocktest.Start(3)
	defer group.Close()

	lock, err := group.Client.Acquire(context.Background(), "export", redlock.WithMaxHold(50*time.Millisecond))
	if err != nil {
		log.Fatal(err)
	}
	<-lock.Context().Done() // work that is stuck
	fmt.Println(context.Cause(lock.Context()))
	// Output: redlock: lock lost: it reached its hold limit
}

func ExampleLock_Handover() {
	group := redlocktest.Start(3)
	defer group.Close()
	ctx, worker := context.Background(), group.NewClient()
	lock, err := group.Client.Acquire(ctx, "import:7")
	if err != nil {
		log.Fatal(err)
	}

	text, err := lock.Handover(ctx)
	if err != nil {
		log.Fatal(err)
	}
	// Send text to the other process, which goes on:
	resumed, err := worker.Resume(ctx, text)
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println("same token:", resumed.Token() == lock.Token())
	// Output: same token: true
}

func ExampleClient_List() {
	group := redlocktest.Start(3)
	defer group.Close()
	ctx, client := context.Background(), group.Client
	if _, err := client.Acquire(ctx, "import:7", redlock.WithLabel("nightly")); err != nil {
		log.Fatal(err)
	}

	locks, err := client.List(ctx, "import:*")
	if err != nil {
		log.Fatal(err)
	}
	for _, info := range locks {
		fmt.Println(info.Name, info.Holder.Label, info.Waiters)
	}
	// Output: import:7 nightly 0
}

func ExampleQuorumError() {
	group := redlocktest.Start(3)
	defer group.Close()
	group.Masters[0].Kill()
	group.Masters[1].Kill()

	_, err := group.Client.TryAcquire(context.Background(), "export")
	if quorum, ok := errors.AsType[*redlock.QuorumError](err); ok {
		fmt.Printf("%d of %d masters are needed\n", quorum.Needed, quorum.Total)
	}
	// Output: 2 of 3 masters are needed
}

func ExampleWithObserver() {
	observer := redlock.WithObserver(func(_ context.Context, event redlock.Event) {
		if event.Kind == redlock.EventAcquire && event.Err == nil {
			fmt.Println("acquired", event.Name)
		}
	})
	group := redlocktest.Start(3, observer)
	defer group.Close()

	if _, err := group.Client.Acquire(context.Background(), "export"); err != nil {
		log.Fatal(err)
	}
	// Output: acquired export
}

func ExampleShared() {
	group := redlocktest.Start(3)
	defer group.Close()
	ctx, client := context.Background(), group.Client
	readPrices := func(context.Context, fencing.Token) error {
		_, reader := group.NewClient().TryAcquire(ctx, "prices", redlock.Shared())
		_, writer := group.NewClient().TryAcquire(ctx, "prices")
		fmt.Println("another reader:", reader == nil, "a writer:", writer == nil)
		return nil
	}

	err := client.Do(ctx, "prices", readPrices, redlock.Shared())
	fmt.Println(err)
	// Output:
	// another reader: true a writer: false
	// <nil>
}

func ExampleWithLimit() {
	group := redlocktest.Start(3)
	defer group.Close()
	ctx, client := context.Background(), group.Client
	encode := func(slot int, _ fencing.Token) { fmt.Println("slot", slot) }

	for range 4 {
		lock, err := client.Acquire(ctx, "encoder", redlock.WithLimit(4))
		if err != nil {
			log.Fatal(err)
		}
		encode(lock.Slot(), lock.Token())
	}
	// Unordered output:
	// slot 0
	// slot 1
	// slot 2
	// slot 3
}
