package worker

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/multilock"
	"github.com/redfence/redfence/redlock"
)

type locker interface {
	acquire(ctx context.Context, order Order) (held, error)
}

type held interface {
	Token(name string) fencing.Token
	Slot(name string) int
	Validity() time.Duration
	Release(ctx context.Context) error
}

func (w *worker) newLocker(ctx context.Context) (locker, error) {
	var opts []redlock.Option
	switch w.Lock {
	case Redfence, Unordered:
	case NoMembership:
		opts = append(opts, redlock.WithoutMembership())
	case SingleNode:
		return newNaive(ctx, w, w.Masters[:1]), nil
	default:
		return newNaive(ctx, w, w.Masters), nil
	}
	client, err := redlock.Dial(ctx, w.Masters, opts...)
	return product{worker: w, client: client}, err
}

// product locks with redfence.
type product struct {
	*worker
	client *redlock.Client
}

func (p product) acquire(ctx context.Context, order Order) (held, error) {
	opts := []redlock.LockOption{redlock.WithTTL(order.TTL), redlock.WithLabel(p.label())}
	if order.Fixed {
		opts = append(opts, redlock.WithoutRenewal())
	}
	if order.Verb == Try {
		opts = append(opts, redlock.WithWait(0))
	}
	switch order.Kind {
	case history.Shared:
		opts = append(opts, redlock.Shared())
	case history.Limited:
		opts = append(opts, redlock.WithLimit(order.Limit))
	case history.Once, history.Ensure:
		return p.startJob(ctx, order, opts)
	case history.Election:
		return p.campaign(ctx, order.Names[0], opts)
	case history.Multi:
		if p.Lock != Unordered {
			return multilock.Acquire(ctx, p.client, order.Names, opts...)
		}
	}
	locks := oneByOne{}
	for i, name := range order.Names {
		if i > 0 {
			time.Sleep(workBetweenNames)
		}
		lock, err := p.client.Acquire(ctx, name, opts...)
		if err != nil {
			return nil, errors.Join(err, locks.Release(ctx))
		}
		locks[name] = lock
	}
	return locks, nil
}

// workBetweenNames stands for what a program does before it finds that it needs a second lock.
const workBetweenNames = 20 * time.Millisecond

type oneByOne map[string]*redlock.Lock

func (o oneByOne) Slot(name string) int { return o[name].Slot() }

func (o oneByOne) Token(name string) fencing.Token { return o[name].Token() }

func (o oneByOne) Validity() time.Duration {
	least := time.Duration(math.MaxInt64)
	for _, lock := range o {
		least = min(least, lock.Validity())
	}
	return least
}

func (o oneByOne) Release(ctx context.Context) error {
	return redlock.ReleaseAll(ctx, slices.Collect(maps.Values(o))...)
}
