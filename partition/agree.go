package partition

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/redfence/redfence/internal/engine/event"
	"github.com/redfence/redfence/redlock"
)

// disagreement says that another instance runs with another number of partitions.
type disagreement struct {
	ours, theirs int
	other        redlock.Holder
}

func (d disagreement) Error() string {
	return fmt.Sprintf("partition: the instances disagree on n: this one has %d partitions, and process %d on %s has %d",
		d.ours, d.other.PID, d.other.Host, d.theirs)
}

// agree waits for a shared lock that shows this instance's n, and keeps out any instance with another.
func (in *instance) agree(ctx context.Context) (*redlock.Lock, error) {
	var told disagreement
	for {
		lock, err := in.propose(ctx)
		switch found, disagrees := errors.AsType[disagreement](err); {
		case disagrees && found != told:
			told = found
			in.work.Report(ctx, event.Event{Kind: event.PartitionsDisputed, Err: err})
		case !disagrees && (lock != nil || err != nil):
			return lock, err
		}
		// The pause is random, to set apart two instances that disagree and began together.
		if !sleep(ctx, lookInterval/2+rand.N(lookInterval/2)) {
			return nil, errors.Join(ctx.Err(), err)
		}
	}
}

// propose makes one attempt. Without a lock or an error, the masters could not say who else holds the lock.
//
// Each instance shows its n before it reads the others', so of two that disagree, at least one sees the other
// and steps back. One that has the lock never does, so a newcomer cannot stop those that are at work.
func (in *instance) propose(ctx context.Context) (*redlock.Lock, error) {
	name := in.name + sizeSuffix
	// An instance that stands by only reads, or those with the right n would step back for it.
	// If this read fails, the acquire waits for the masters or says why it cannot.
	holders, _ := in.client.Holders(ctx, name)
	if err := in.compareWith(holders); err != nil {
		return nil, err
	}
	lock, err := in.client.Acquire(ctx, name,
		redlock.Shared(), redlock.WithTTL(in.lease), redlock.WithLabel(strconv.Itoa(in.n)))
	if err != nil {
		return nil, err
	}
	holders, unread := in.client.Holders(ctx, name)
	if err := in.compareWith(holders); err != nil || unread != nil {
		release(ctx, lock)
		return nil, err
	}
	return lock, nil
}

func (in *instance) compareWith(holders []redlock.Info) error {
	for _, info := range holders {
		if theirs, err := strconv.Atoi(info.Holder.Label); err == nil && theirs != in.n {
			return disagreement{ours: in.n, theirs: theirs, other: info.Holder}
		}
	}
	return nil
}
