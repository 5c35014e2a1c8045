// Package partition shares numbered pieces of work evenly among processes that share a group of masters.
//
// Each partition is a lock, so it never has two owners, and each owner's token is higher than the last
// one's. Pass the token to a guard from package fencing, under a resource name for that partition. The guard
// then refuses an owner that was paused or cut off.
//
// There is no coordinator. The work NAME uses these locks:
//
//	NAME/0, NAME/1, ...   the partitions
//	NAME/members          shared by the instances, each of which works out its share from its rank there
//	NAME/n                shared by the instances too, to agree on the number of partitions
package partition

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/internal/ownership"
	"github.com/redfence/redfence/redlock"
)

const (
	// defaultLease is how long the others wait for the partitions of an instance that has crashed.
	defaultLease = 10 * time.Second
	// lookInterval is how often an instance asks whether another has come or gone.
	lookInterval = time.Second

	membersSuffix, sizeSuffix = "/members", "/n"
	// maxNameLength leaves room for the longest suffix.
	maxNameLength = redlock.MaxNameLength - len(membersSuffix)
)

// Run shares the partitions 0 to n-1 of name evenly among the instances that call it. It calls fn
// for each that this instance has, until fn's context ends. It returns when ctx ends and every fn has
// returned, with an error that matches ctx's. If c is shut down or closed, it stops in the same way, and
// the error matches redlock.ErrClosed. n is from 1 to 1,024, and name has up to 1,016 bytes.
//
// fn's context ends when the partition is to move or its lease is lost. A partition moves only after fn has
// returned. If fn returns or panics before its context ends, that is logged, and fn is called again with a
// higher token, after a pause that doubles from 0.1 to 10 seconds.
//
// While instances run with another n, this one takes nothing and logs an error. It begins once they have
// all stopped, so a rolling deploy can change n.
//
// Beyond its renewals, an idle instance asks each master one question a second.
//
// opts apply to each partition's lock. The lease is 10 seconds unless they have redlock.WithTTL.
func Run(ctx context.Context, c *redlock.Client, name string, n int,
	fn func(ctx context.Context, partition int, token fencing.Token) error, opts ...redlock.LockOption,
) error {
	opts = slices.Concat([]redlock.LockOption{redlock.WithTTL(defaultLease)}, opts)
	o, err := lockopt.Resolve(opts)
	switch {
	case err != nil:
		return err
	case !o.Exclusive():
		return errors.New("partition: a partition has one owner, so its lock cannot be shared or limited")
	case n < 1 || n > redlock.MaxNames:
		return fmt.Errorf("partition: the number of partitions, %d, is not from 1 to %d", n, redlock.MaxNames)
	case len(name) > maxNameLength:
		return fmt.Errorf("partition: the name has %d bytes, and the limit is %d", len(name), maxNameLength)
	case fn == nil:
		return errors.New("partition: the function is nil")
	}
	work, err := ownership.Begin(ctx, (*engine.Client)(c), name, n)
	if err != nil {
		return err
	}
	in := &instance{client: c, name: name, n: n, fn: fn, opts: opts, lease: o.TTL, work: work}
	err = in.run(ctx)
	if ctx.Err() != nil || errors.Is(err, redlock.ErrClosed) {
		work.End(ctx, nil)
	} else {
		work.End(ctx, err)
	}
	return err
}

// instance is one call of Run.
type instance struct {
	client *redlock.Client
	name   string
	n      int
	fn     func(context.Context, int, fencing.Token) error
	opts   []redlock.LockOption
	lease  time.Duration
	work   ownership.Work
}

// run takes part whenever it can, until ctx ends or an error shows that it never will.
func (in *instance) run(ctx context.Context) error {
	for {
		if err := in.takePart(ctx); err != nil {
			return err
		}
		if !sleep(ctx, leastPause) {
			return ctx.Err()
		}
	}
}

// takePart keeps this instance's share until ctx ends, the client shuts down, or its place is lost.
func (in *instance) takePart(ctx context.Context) error {
	size, err := in.agree(ctx)
	if err != nil {
		return err
	}
	// This is released last, so that no function runs beside one that has another n.
	defer release(ctx, size)
	members, err := in.join(ctx)
	if err != nil {
		return err
	}
	held := in.newHoldings()
	defer held.running.Wait()
	// It leaves before its functions have returned, so that a slow one holds up only its own partition.
	defer members.leave(ctx)

	// Shutdown waits for held locks, and these are held until somebody ends their functions.
	group, err := (*engine.Client)(in.client).Group(size.Name())
	if err != nil {
		return err
	}
	shutdown := group.Ending(ctx)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(size.Context(), stop)()
	defer context.AfterFunc(members.place.Context(), stop)()
	for {
		pause := lookInterval
		if share, known := members.share(ctx); known {
			pause = held.adjust(ctx, share)
		}
		select {
		case <-time.After(pause):
		case <-shutdown:
			return redlock.ErrClosed
		case <-ctx.Done():
			return nil
		}
	}
}

// release drops the error, since the client logs a loss, and goes on sending a release that has no quorum.
func release(ctx context.Context, locks ...*redlock.Lock) { _ = redlock.ReleaseAll(ctx, locks...) }

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
