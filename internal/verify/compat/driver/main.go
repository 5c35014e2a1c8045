// Command driver is a client of the masters in its arguments. It reads one order
// a line, and answers each with a line: "ok" and a number, or an error's kind and text.
//
// This file is also compiled in the released tree, so it may use only what that has.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
)

const patience = time.Minute

type driver struct {
	client *redlock.Client
	locks  map[string]*redlock.Lock
}

func main() {
	logging.Disable()
	client, err := redlock.Dial(context.Background(), os.Args[1:])
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	d := driver{client, map[string]*redlock.Lock{}}
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		var verb, name string
		var number int64
		if _, err := fmt.Sscanf(orders.Text(), "%s %q %d", &verb, &name, &number); err != nil {
			log.Fatal(err)
		}
		result, err := d.obey(verb, name, number)
		fmt.Printf("%s %d %q\n", kind(err), result, fmt.Sprint(err))
	}
}

func (d driver) obey(verb, name string, number int64) (int64, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	switch verb {
	case "acquire":
		return d.keep(d.client.Acquire(ctx, name, redlock.WithTTL(time.Duration(number))))
	case "try":
		return d.keep(d.client.TryAcquire(ctx, name, redlock.WithTTL(time.Duration(number))))
	case "extend":
		return 0, d.locks[name].Extend(ctx, time.Duration(number))
	case "validity":
		return int64(d.locks[name].Validity()), nil
	case "release":
		return 0, d.locks[name].Release(ctx)
	case "once":
		var ranWith fencing.Token
		_, err := d.client.Once(ctx, name, time.Unix(number, 0), func(_ context.Context, token fencing.Token) error {
			ranWith = token
			return nil
		})
		return int64(ranWith), err
	case "waiters":
		info, err := d.client.Inspect(ctx, name)
		return int64(info.Waiters), err
	case "repair":
		return 0, d.client.Repair(ctx)
	case "members":
		return d.members(ctx)
	default:
		return 0, fmt.Errorf("no order is called %q", verb)
	}
}

func (d driver) keep(lock *redlock.Lock, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	d.locks[lock.Name()] = lock
	return int64(lock.Token()), nil
}

func (d driver) members(ctx context.Context) (count int64, err error) {
	statuses, err := d.client.Status(ctx)
	for _, status := range statuses {
		if status.State == redlock.Member {
			count++
		}
	}
	return count, err
}

func kind(err error) string {
	switch {
	case err == nil:
		return "ok"
	case errors.Is(err, redlock.ErrLost):
		return "lost"
	case errors.Is(err, redlock.ErrHeld):
		return "held"
	case errors.Is(err, redlock.ErrNoQuorum):
		return "no-quorum"
	default:
		return "failed"
	}
}
