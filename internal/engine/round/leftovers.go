package round

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
)

// maxLeftovers is how many of one name are kept, which bounds what a lane checks for an acquire.
const maxLeftovers = 64

// Leftovers has the claims that a client has lately given up, and that a majority may have
// granted. Nobody waits for their releases. A caller that asks only once must not overtake
// those, or it would be told that a free lock is held.
//
// A claim is kept for at least quorum.VoteLifetime. Whole generations are dropped, so that none needs a timer.
type Leftovers struct {
	// inUse spares a client whose attempts succeed the mutex.
	inUse atomic.Bool

	mu           sync.Mutex
	newer, older map[string][]*script.Claim // by name; the lanes read the lists, so they never change
	newerSince   time.Time
}

// Add records claims on name whose releases are queued.
func (l *Leftovers) Add(name string, now time.Time, claims ...*script.Claim) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.age(now)
	if l.newer == nil {
		l.newer = map[string][]*script.Claim{}
	}
	all := slices.Concat(l.find(name), claims)
	l.newer[name] = all[max(0, len(all)-maxLeftovers):]
	l.inUse.Store(true)
}

// Of returns the latest claims on name.
func (l *Leftovers) Of(name string, now time.Time) []*script.Claim {
	if !l.inUse.Load() {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.age(now)
	return l.find(name)
}

func (l *Leftovers) find(name string) []*script.Claim {
	if claims, found := l.newer[name]; found {
		return claims
	}
	return l.older[name]
}

func (l *Leftovers) age(now time.Time) {
	if now.Sub(l.newerSince) >= quorum.VoteLifetime {
		l.older, l.newer, l.newerSince = l.newer, nil, now
		l.inUse.Store(l.older != nil)
	}
}
