package multilock

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
)

// Lock is several held locks. It is safe for concurrent use.
type Lock struct {
	names  []string // sorted
	parts  []*redlock.Lock
	parent context.Context

	mu  sync.Mutex
	ctx *jointContext // made on first use
}

// Token is the token of one of the names. For any other name it is 0, which
// every guard refuses.
func (l *Lock) Token(name string) fencing.Token {
	if part := l.part(name); part != nil {
		return part.Token()
	}
	return 0
}

// Slot is the slot of one of the names, under redlock.WithLimit. For any other name it is 0.
func (l *Lock) Slot(name string) int {
	if part := l.part(name); part != nil {
		return part.Slot()
	}
	return 0
}

func (l *Lock) part(name string) *redlock.Lock {
	if i, found := slices.BinarySearch(l.names, name); found {
		return l.parts[i]
	}
	return nil
}

// Validity is the least of the validities of its names.
func (l *Lock) Validity() time.Duration {
	least := time.Duration(math.MaxInt64)
	for _, part := range l.parts {
		least = min(least, part.Validity())
	}
	return least
}

// Context ends when any name is lost, with a cause that matches
// redlock.ErrLost, or on release. The other names stay held until Release.
// Acquiring any of the names with it re-enters that lock.
func (l *Lock) Context() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx == nil {
		l.ctx = newJointContext(context.WithoutCancel(l.parent), l)
	}
	return l.ctx
}

// Release gives up every name, in one round trip, as redlock.Lock.Release does.
func (l *Lock) Release(ctx context.Context) error {
	l.mu.Lock()
	joint := l.ctx
	l.mu.Unlock()
	if joint != nil && joint.Err() == nil {
		joint.end()
	}
	return redlock.ReleaseAll(ctx, l.parts...)
}
