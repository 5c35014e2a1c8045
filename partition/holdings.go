package partition

import (
	"context"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// leastPause spaces the searches for free partitions, each of which reads them all.
	leastPause = 200 * time.Millisecond
	// maxTries is how many attempts are made on what one search has found, before that counts as out of date.
	maxTries = 8
)

// wildcards keeps the characters of a name from acting in a pattern. Escapes could make the pattern too long.
var wildcards = strings.NewReplacer("*", "?", "[", "?", `\`, "?")

// holdings is the partitions that an instance has and means to keep.
type holdings struct {
	*instance
	owners map[int]owner
	// running also counts the owners that have been stopped, and whose functions have yet to return.
	running sync.WaitGroup
	// busy has their partitions. One that was lost is not taken again while its last function still runs here.
	busy []atomic.Bool
}

// owner is the goroutine that has one partition. ctx ends when it is stopped, or cannot get a lost lock back.
type owner struct {
	ctx  context.Context
	stop context.CancelFunc
}

func (in *instance) newHoldings() *holdings {
	return &holdings{instance: in, owners: map[int]owner{}, busy: make([]atomic.Bool, in.n)}
}

func (in *instance) lockName(partition int) string { return in.name + "/" + strconv.Itoa(partition) }

// adjust gives up or takes partitions until there are share of them, and returns how soon to look again.
func (h *holdings) adjust(ctx context.Context, share int) time.Duration {
	maps.DeleteFunc(h.owners, func(_ int, o owner) bool { return o.ctx.Err() != nil })
	for partition, o := range h.owners {
		if len(h.owners) > share {
			o.stop()
			delete(h.owners, partition)
		}
	}
	if len(h.owners) == share {
		return lookInterval
	}
	free, nextFree := h.search(ctx)
	for try := 0; try < maxTries && len(free) > 0 && len(h.owners) < share; try++ {
		lacking := min(share-len(h.owners), len(free))
		h.take(ctx, free[:lacking])
		free = free[lacking:]
	}
	if len(h.owners) == share {
		return lookInterval
	}
	return max(nextFree, leastPause)
}

// search returns the partitions that nobody holds, in a random order so that rivals seldom meet.
// It also says how soon another search is worth its cost.
func (h *holdings) search(ctx context.Context) (free []int, next time.Duration) {
	next = lookInterval
	locks, err := h.client.List(ctx, wildcards.Replace(h.name)+"/*")
	if err != nil {
		return nil, next
	}
	leases := make(map[string]time.Duration, len(locks))
	for _, lock := range locks {
		leases[lock.Name] = lock.Left
	}
	for _, partition := range rand.Perm(h.n) {
		switch left, held := leases[h.lockName(partition)]; {
		case h.busy[partition].Load():
		case !held:
			free, next = append(free, partition), 0
		case left >= 0:
			next = min(next, left)
		}
	}
	return free, next
}

// take tries for each of the partitions, and starts an owner for those that it gets.
func (h *holdings) take(ctx context.Context, partitions []int) {
	names := make([]string, len(partitions))
	for i, partition := range partitions {
		names[i] = h.lockName(partition)
	}
	// After an error there are no locks, and the next search finds these partitions again.
	locks, _ := h.client.TryEach(ctx, names, h.opts...)
	for i, lock := range locks {
		if lock == nil {
			continue
		}
		ctx, stop := context.WithCancel(ctx)
		h.owners[partitions[i]] = owner{ctx, stop}
		h.busy[partitions[i]].Store(true)
		h.running.Go(func() {
			defer h.busy[partitions[i]].Store(false)
			defer stop()
			h.own(ctx, partitions[i], lock)
		})
	}
}
