package round

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
)

// maxLeftovers is how many claims on one name are kept, which bounds what a lane checks for an acquire.
const maxLeftovers = 64

// GiveUp sends the release of a claim that a majority may have granted, and does not
// wait for it. A caller that asks only once must not overtake that release, or it would be told
// that a free lock is held, so the claim becomes one of its name's Leftovers.
func (g *Asker) GiveUp(release *script.Release) {
	g.Lanes.Send(release)
	name, _ := g.Layout.ParseKey(release.Claim.Key)
	g.leftovers.add(name, release.Start, release.Claim)
}

// Leftovers returns the claims on name that the client has lately given up, or the last maxLeftovers of them.
func (g *Asker) Leftovers(name string, now time.Time) []*script.Claim {
	return g.leftovers.of(name, now)
}

// leftovers keeps each claim for at least quorum.VoteLifetime. Whole generations are dropped, so that none needs a timer.
type leftovers struct {
	// inUse spares a client whose attempts succeed the mutex.
	inUse atomic.Bool

	mu           sync.Mutex
	newer, older map[string][]*script.Claim // by name; the lanes read the lists, so they never change
	newerSince   time.Time
}

func (l *leftovers) add(name string, now time.Time, claim *script.Claim) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.age(now)
	if l.newer == nil {
		l.newer = map[string][]*script.Claim{}
	}
	all := append(slices.Clip(l.find(name)), claim)
	l.newer[name] = all[max(0, len(all)-maxLeftovers):]
	l.inUse.Store(true)
}

func (l *leftovers) of(name string, now time.Time) []*script.Claim {
	if !l.inUse.Load() {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.age(now)
	return l.find(name)
}

func (l *leftovers) find(name string) []*script.Claim {
	if claims, found := l.newer[name]; found {
		return claims
	}
	return l.older[name]
}

func (l *leftovers) age(now time.Time) {
	if now.Sub(l.newerSince) >= quorum.VoteLifetime {
		l.older, l.newer, l.newerSince = l.newer, nil, now
		l.inUse.Store(l.older != nil)
	}
}
