// Quickstart takes a lock, makes a fenced write under it, and reads the value back.
package main

import (
	"context"
	"fmt"
	"io"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/examples/internal/demo"
	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
)

func publish(ctx context.Context, masters []string, store *redis.Client, report string) error {
	client, err := redlock.Dial(ctx, masters)
	if err != nil {
		return err
	}
	defer client.Close()

	return client.Do(ctx, "report", func(ctx context.Context, token fencing.Token) error {
		// The store refuses this write if a later holder has been there first.
		return fencing.NewRedis(store).Set(ctx, "report", token, report)
	})
}

func run(ctx context.Context, masters []string, out io.Writer) error {
	server, err := miniredis.Run() // stands for the Redis that has your data
	if err != nil {
		return err
	}
	defer server.Close()
	store := redis.NewClient(&redis.Options{Addr: server.Addr()})
	defer store.Close()

	for _, report := range []string{"draft", "final"} {
		if err := publish(ctx, masters, store, report); err != nil {
			return err
		}
		// The key is a hash of the value and its mark. A reader needs no lock.
		stored, err := store.HGetAll(ctx, "report").Result()
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "stored %s with token %s\n", stored["value"], stored["token"])
	}
	return nil
}

func main() { demo.Main(run) }
