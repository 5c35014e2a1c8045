package round

import (
	"sync"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
)

// leftovers has the values of a client's failed attempts that a majority may have granted.
// A later attempt can overtake the release of one, and must not take its keys for a holder.
//
// A value is kept for at least quorum.VoteLifetime, which is longer than any try goes on.
// Whole generations are dropped, so that no value needs a timer.
type leftovers struct {
	mu           sync.Mutex
	newer, older map[string]bool
	newerSince   time.Time
}

func (l *leftovers) add(value string, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.newerSince) >= quorum.VoteLifetime {
		l.older, l.newer, l.newerSince = l.newer, map[string]bool{}, now
	}
	l.newer[value] = true
}

func (l *leftovers) has(value string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.newer[value] || l.older[value]
}
