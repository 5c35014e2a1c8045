// Package contender gives the locks under comparison one shape, and holds
// those that need nothing beyond go-redis.
package contender

import (
	"context"
	"errors"
	"time"
)

// Lease is every contender's lease, unless a workload asks for another.
const Lease = 30 * time.Second

// The names of the contenders that targets and workloads refer to.
const (
	Plain               = "plain"
	PlainAutoPipeline   = "plain-autopipeline"
	Redfence1           = "redfence-1"
	Redfence5           = "redfence-5"
	Redsync             = "redsync"
	RedsyncAutoPipeline = "redsync-autopipeline"
	Rueidislock         = "rueidislock"
	Redislock           = "redislock"
	Etcd                = "etcd"
	Postgres            = "postgres"
)

// Contender is one lock in one configuration. It has either Masters and Open,
// or Serve.
type Contender struct {
	Name    string
	Masters int  // how many Redis masters it uses
	Multi   bool // its Locker is a MultiLocker
	Renews  bool // it keeps a held lock alive by itself
	Open    OpenFunc
	// Serve starts the server of a lock that is not built on Redis.
	Serve func(context.Context) (*Server, error)
}

// OpenFunc makes a client. ctx ends when the client's calls should give up.
type OpenFunc func(ctx context.Context, at Site) (Locker, error)

// Server is a running server other than Redis.
type Server struct {
	Addr    string
	Version string
	Open    OpenFunc
	Close   func()
}

// Site is where and how a client will be used.
type Site struct {
	Addrs  []string
	Prefix string // every Redis key must start with it
	Lease  time.Duration
}

// Locker is one client. It is safe for concurrent use on different names.
type Locker interface {
	// Acquire waits for the lock.
	Acquire(ctx context.Context, name string) (Lock, error)
	Close() error
}

// Lock is a held lock. Release fails if it was not held to the end.
type Lock interface {
	Release(ctx context.Context) error
}

// MultiLocker takes several names together.
type MultiLocker interface {
	AcquireAll(ctx context.Context, names []string) (Lock, error)
}

// SharingLocker has locks with several holders.
type SharingLocker interface {
	AcquireShared(ctx context.Context, name string) (Lock, error)
	AcquireSlot(ctx context.Context, name string, limit int) (Lock, error)
}

// Trier can ask for a lock without waiting.
type Trier interface {
	// Refused tries once for one of limit slots, and reports whether all were held. It keeps nothing.
	Refused(ctx context.Context, name string, limit int) (bool, error)
}

// Candidate takes part in elections.
type Candidate interface {
	// Campaign waits to be elected. The term may end with ctx, and Release resigns.
	Campaign(ctx context.Context, name string) (Lock, error)
}

// Resizer changes which of its masters vote.
type Resizer interface {
	Resize(ctx context.Context, addrs []string) error
}

// Operator can look at a group, and mend it.
type Operator interface {
	Resizer
	// Repair returns once every master votes or is a spare.
	Repair(ctx context.Context) error
	// List returns how many locks are held.
	List(ctx context.Context) (int, error)
}

// Preparer is a Locker whose names need a row or a node. It is told them
// before the clock starts, and is then given the same ones again and again.
type Preparer interface {
	Prepare(ctx context.Context, names []string) error
}

// TripCounter is a Locker whose acquires differ in their round trips.
type TripCounter interface {
	// Trips returns the acquires so far, and how many took one round trip.
	Trips() (acquires, inOne int64)
}

// Builtin returns the contenders that need no other library.
func Builtin() []Contender {
	return []Contender{redfence(1), redfence(3), redfence(5), plain(), plainAutoPipeline()}
}

// OneByOne takes names in turn, as one does with a lock that has no call for several.
func OneByOne(ctx context.Context, locker Locker, names []string) (Lock, error) {
	held := make(lockList, 0, len(names))
	for _, name := range names {
		lock, err := locker.Acquire(ctx, name)
		if err != nil {
			return nil, errors.Join(err, held.Release(ctx))
		}
		held = append(held, lock)
	}
	return held, nil
}

// ReleaseFunc is a Lock.
type ReleaseFunc func(context.Context) error

// Release calls f.
func (f ReleaseFunc) Release(ctx context.Context) error { return f(ctx) }

type lockList []Lock

func (locks lockList) Release(ctx context.Context) (err error) {
	for _, lock := range locks {
		err = errors.Join(err, lock.Release(ctx))
	}
	return err
}
