// Command driver is a client of the masters in its arguments. It reads one order
// a line, and answers each with a line: "ok" and a number, or an error's kind and text.
//
// This file is also compiled alone in the first release's tree, so it may use only
// what that has. The other files may use what the second release has.
package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
)

const (
	patience = time.Minute
	// jobLease is short, since a Recover waits out the longest lease that was ever granted.
	jobLease = 5 * time.Second
)

type driver struct {
	client *redlock.Client
	locks  map[string]*redlock.Lock
}

// The other files replace connect, and add orders.
var (
	connect     = dial
	laterOrders map[string]func(ctx context.Context, d driver, name string, number int64) (int64, error)
)

func dial(addrs []string) (*redlock.Client, error) {
	return redlock.Dial(context.Background(), addrs, redlock.WithPrefix(cmp.Or(os.Getenv("PREFIX"), "lock:")))
}

func main() {
	logging.Disable()
	client, err := connect(os.Args[1:])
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
		return d.take(ctx, d.client.Acquire, name, number)
	case "try":
		return d.take(ctx, d.client.TryAcquire, name, number)
	case "await-loss":
		<-d.locks[name].Context().Done()
		return time.Now().UnixNano(), nil
	case "validity":
		return int64(d.locks[name].Validity()), nil
	case "release":
		return 0, d.locks[name].Release(ctx)
	case "once":
		var ranWith fencing.Token
		_, err := d.client.Once(ctx, name, time.Unix(number, 0), func(_ context.Context, token fencing.Token) error {
			ranWith = token
			return nil
		}, redlock.WithTTL(jobLease))
		return int64(ranWith), err
	case "repair":
		return 0, d.client.Repair(ctx)
	case "members":
		return d.inState(ctx, redlock.Member)
	default:
		if order := laterOrders[verb]; order != nil {
			return order(ctx, d, name, number)
		}
		return 0, fmt.Errorf("no order is called %q", verb)
	}
}

type acquirer func(context.Context, string, ...redlock.LockOption) (*redlock.Lock, error)

// take keeps a lock under its handle: the name, or "name#anything" so that one
// client can hold a name more than once.
func (d driver) take(ctx context.Context, acquire acquirer, handle string, ttl int64, opts ...redlock.LockOption) (int64, error) {
	name, _, _ := strings.Cut(handle, "#")
	lock, err := acquire(ctx, name, append(opts, redlock.WithTTL(time.Duration(ttl)))...)
	if err != nil {
		return 0, err
	}
	d.locks[handle] = lock
	return int64(lock.Token()), nil
}

// inState returns a bit for each master of the list that is in a state.
func (d driver) inState(ctx context.Context, state redlock.MasterState) (set int64, err error) {
	statuses, err := d.client.Status(ctx)
	for i, status := range statuses {
		if status.State == state {
			set |= 1 << i
		}
	}
	return set, err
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
