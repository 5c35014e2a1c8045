package simulation

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/partition"
)

var partitionSchedules = flag.Uint64("partition-schedules", 2, "how many schedules TestPartitions plays")

const (
	oneOwner     Check = "a partition has one owner"
	risingTokens Check = "a partition's tokens rise"
	evenShares   Check = "shares are even in time"
	fewestMoves  Check = "only as many partitions move as must"
)

// fleet is the instances that share n partitions. The world's mutex guards what their functions write.
type fleet struct {
	*world
	n        int
	windDown time.Duration // how long a function takes to return
	sharers  []*sharer

	owners []*sharer // by partition
	tokens []fencing.Token
	starts int
}

type sharer struct {
	*client
	cancel context.CancelFunc
	done   chan struct{}
}

func (f *fleet) join() {
	ctx, cancel := context.WithCancel(context.Background())
	s := &sharer{client: f.clientOn(f.group...), cancel: cancel, done: make(chan struct{})}
	f.sharers = append(f.sharers, s)
	go func() {
		defer close(s.done)
		_ = partition.Run(ctx, s.Client, "work", f.n, func(ctx context.Context, p int, token fencing.Token) error {
			f.locked(func() { f.beginLocked(s, p, token) })
			<-ctx.Done()
			time.Sleep(f.windDown)
			f.locked(func() {
				if f.owners[p] == s {
					f.owners[p] = nil
				}
			})
			return nil
		})
	}()
}

func (f *fleet) beginLocked(s *sharer, p int, token fencing.Token) {
	if f.owners[p] != nil {
		f.violateLocked(oneOwner, "%s began partition %d, which %s has", s.name, p, f.owners[p].name)
	}
	if token <= f.tokens[p] {
		f.violateLocked(risingTokens, "partition %d got the token %d after %d", p, token, f.tokens[p])
	}
	f.owners[p], f.tokens[p] = s, token
	f.starts++
}

// remove ends one instance, and returns how many partitions it had.
func (f *fleet) remove(crash bool) (had int) {
	s := oneOf(f.random, f.sharers...)
	f.locked(func() { had = f.shareLocked(s) })
	f.sharers = slices.DeleteFunc(f.sharers, func(other *sharer) bool { return other == s })
	if crash {
		s.crash()
	}
	s.cancel()
	f.tasks.Go(func() {
		<-s.done
		s.close()
	})
	return had
}

func (f *fleet) shareLocked(s *sharer) (share int) {
	for _, owner := range f.owners {
		if owner == s {
			share++
		}
	}
	return share
}

func (f *fleet) isEvenLocked() bool {
	var total int
	shares := make([]int, len(f.sharers))
	for i, s := range f.sharers {
		shares[i] = f.shareLocked(s)
		total += shares[i]
	}
	return total == f.n && slices.Max(shares)-slices.Min(shares) <= 1
}

// expectEven makes a change, which returns the most partitions that it may move. The shares must be even
// within the limit, and stay as they are.
func (f *fleet) expectEven(change Milestone, limit time.Duration, apply func() (moves int)) {
	var before, after int
	f.locked(func() { before = f.starts })
	f.log("next: %s", change)
	moves := apply()
	f.expect(evenShares, f.within(limit, f.isEvenLocked), "not %v after a %s", limit, change)
	time.Sleep(4*second + f.upTo(2*second))
	f.expect(evenShares, f.within(0, f.isEvenLocked), "not for good after a %s", change)
	f.locked(func() { after = f.starts })
	f.expect(fewestMoves, after-before <= moves, "a %s moved %d, where %d would do", change, after-before, moves)
}

func (f *fleet) play() {
	// A free partition takes a few round trips to find, and searches are a fifth of a second apart.
	const afterCrash = 10*second + 500*ms
	join := func() int {
		f.join()
		return f.n / len(f.sharers)
	}
	for range 4 {
		f.expectEven("join", 5*second, join)
	}
	changes := []func(){
		func() { f.expectEven("join", 5*second, join) },
		func() { f.expectEven("clean stop", 3*second, func() int { return f.remove(false) }) },
		func() {
			// Even an instance that had no partition counts as a member until its lease is over.
			leaseEnd := time.After(afterCrash)
			f.expectEven("crashed instance", afterCrash, func() int { return f.remove(true) })
			<-leaseEnd
		},
		func() {
			// The others may see either half first, so each half may make its moves.
			f.expectEven("replacement", 5*second, func() int { return f.remove(false) + join() })
		},
		func() {
			f.expectEven("minority's restart", 0, func() int {
				f.loseMinority(0)
				time.Sleep(6 * second)
				return 0
			})
		},
		func() {
			down := oneOf(f.random, f.group...)
			down.kill()
			f.expectEven("join without a master", 5*second, join)
			f.expectEven("clean stop without a master", 3*second, func() int { return f.remove(false) })
			f.expectEven("master's return", 0, func() int {
				down.restartEmpty()
				time.Sleep(6 * second)
				return 0
			})
		},
	}
	for len(changes) > 0 {
		next := int(f.upTo(time.Duration(len(changes)))) % len(changes)
		changes[next]()
		changes = slices.Delete(changes, next, next+1)
	}
	for len(f.sharers) > 0 {
		f.remove(false)
	}
}

func TestPartitionsStayEvenThroughJoinsStopsCrashesAndRestarts(t *testing.T) {
	scenario := Scenario{Name: "partitions", play: func(w *world) {
		w.found(oneOf(w.random, 3, 3, 5))
		n := oneOf(w.random, 2, 7, 16, 33)
		f := &fleet{world: w, n: n, windDown: w.upTo(500 * ms), owners: make([]*sharer, n), tokens: make([]fencing.Token, n)}
		f.play()
	}}
	for seed := *firstSeed; seed < *firstSeed+*partitionSchedules; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			var result Result
			synctest.Test(t, func(*testing.T) { result = scenario.Play(seed, false) })
			require.Empty(t, result.Violations, strings.Join(result.Trace, "\n"))
		})
	}
}
