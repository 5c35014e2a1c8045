package redlock_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/election"
	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/internal/testbed/link"
	"github.com/redfence/redfence/redlock"
)

// evict deletes every key that has a TTL, which is the worst that a volatile policy can do.
func (b *bed) evict() {
	b.t.Helper()
	for _, raw := range b.raw {
		for _, key := range raw.Keys(b.ctx, "*").Val() {
			if raw.PTTL(b.ctx, key).Val() > 0 {
				require.NoError(b.t, raw.Del(b.ctx, key).Err())
			}
		}
	}
}

func (b *bed) awaitEntries(want int) {
	b.t.Helper()
	for _, raw := range b.raw {
		b.await("the ledger has "+strconv.Itoa(want)+" entries", func() bool { return len(b.entries(raw, "")) == want })
	}
}

func (b *bed) listed(c *redlock.Client) (names []string) {
	b.t.Helper()
	held, err := c.List(b.ctx, "*")
	require.NoError(b.t, err)
	for _, info := range held {
		names = append(names, info.Name)
	}
	return names
}

// requireClosed checks that no path of the script grants x: the short form, a batch, and each operation.
func (b *bed) requireClosed(c *redlock.Client) {
	b.t.Helper()
	b.flush(c) // The short form is for a client that knows the master and its longest lease.
	b.requireRefused(c, "x")
	locks, err := c.TryEach(b.ctx, []string{"x", "free"})
	require.NoError(b.t, err)
	require.Nil(b.t, locks[0])
	b.free(locks[1])
	b.requireRefused(c, "x", redlock.WithLimit(1))
}

func TestAnEvictedLockIsStillHeld(t *testing.T) {
	t.Parallel()
	for kind, take := range map[string]func(*bed, *redlock.Client) *redlock.Lock{
		"alone":  func(b *bed, c *redlock.Client) *redlock.Lock { return b.take(c, "x", longLease) },
		"reader": func(b *bed, c *redlock.Client) *redlock.Lock { return b.take(c, "x", longLease, asReader) },
		"batch": func(b *bed, c *redlock.Client) *redlock.Lock {
			locks, err := c.TryEach(b.ctx, []string{"x", "y"}, longLease)
			require.NoError(b.t, err)
			b.free(locks[1])
			return locks[0]
		},
		"handed over": func(b *bed, c *redlock.Client) *redlock.Lock {
			text, err := b.take(c, "x", longLease).Handover(b.ctx)
			require.NoError(b.t, err)
			b.flush(c)
			b.evict()
			lock, err := c.Resume(b.ctx, text, longLease)
			require.NoError(b.t, err)
			return lock
		},
	} {
		t.Run(kind, func(t *testing.T) {
			b := anyBed(t, 1)
			c, rival := b.client(), b.client()
			b.flush(c)
			lock := take(b, c)
			b.evict()
			b.requireClosed(rival)
			if kind != "reader" {
				b.requireRefused(rival, "x", asReader)
			}
			require.Equal(t, []string{"x"}, b.listed(rival))
			require.InDelta(t, time.Hour, b.holders(rival, "x")[0].Left, float64(time.Minute))

			require.NoError(t, lock.Extend(b.ctx, time.Hour))
			require.Equal(t, 1, b.copies("x"), "other libraries see only the key")
			b.evict()
			b.free(lock)
			b.awaitEntries(0)
			require.GreaterOrEqual(t, b.cycle(rival, "x"), lock.Token())
			b.awaitEntries(0)
		})
	}
}

func TestEvictedSlotsAreStillTaken(t *testing.T) {
	b := anyBed(t, 1)
	c, limit := b.client(), redlock.WithLimit(3)
	locks := b.fill(c, "x", 3)
	b.evict()
	b.requireRefused(b.client(), "x", limit)
	require.Len(t, b.holders(c, "x"), 3)
	require.NoError(t, locks[2].Extend(b.ctx, time.Hour))
	b.evict()
	b.free(locks[1])
	require.Equal(t, 1, b.take(c, "x", limit).Slot())
	b.requireRefused(c, "x", limit)
}

func TestAnEvictedLeaderStillLeads(t *testing.T) {
	b := anyBed(t, 1)
	c, other := b.client(), b.client()
	require.NoError(t, election.Run(b.ctx, c, "x", "ann", func(_ context.Context, term fencing.Token) error {
		b.evict()
		b.requireHeld(other, "x")
		require.Equal(t, election.Leader{ID: "ann", Term: term}, <-election.Observe(b.ctx, other, "x"))
		return nil
	}))
	b.take(other, "x")
}

func TestEvictedLocksAreCopied(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 3).founded()
		holder, paths := b.breakable()
		b.take(holder, "plain", longLease)
		b.take(holder, "read", longLease, asReader)
		b.fill(holder, "slots", 2)
		b.flush(holder)
		paths.each((*link.Link).Sever) // The holder must not put its keys back itself.
		b.evict()
		b.roll()
		rival := b.client()
		b.requireHeld(rival, "plain")
		b.requireHeld(rival, "read")
		b.requireRefused(rival, "slots", redlock.WithLimit(2))
	})
}

func TestALockOutlastsARealEviction(t *testing.T) {
	b := realBed(t, 1)
	lock := b.acquire(b.client(), "x", longLease)
	b.everywhere("CONFIG", "SET", "maxmemory-policy", "volatile-lru")
	b.everywhere("CONFIG", "SET", "maxmemory", "1")
	b.awaitCopies("x", 0)
	b.everywhere("CONFIG", "SET", "maxmemory", "1gb")
	b.requireHeld(b.client(), "x")
	require.NoError(t, lock.Extend(b.ctx, time.Hour))
}

func TestAnotherValueInTheKeyBeatsOurEntry(t *testing.T) {
	b := anyBed(t, 1)
	c := b.client()
	for action, act := range map[string]func(*redlock.Lock) error{
		"extend":  func(lock *redlock.Lock) error { return lock.Extend(b.ctx, time.Hour) },
		"release": func(lock *redlock.Lock) error { return lock.Release(b.ctx) },
	} {
		for kind, option := range map[string]redlock.LockOption{"plain": longLease, "reader": asReader} {
			name := action + " " + kind
			lock := b.take(c, name, longLease, option)
			b.everywhere("SET", "lock:"+name, "theirs")
			b.requireRefused(c, name, option)
			require.ErrorIs(t, act(lock), redlock.ErrLost, name)
			b.awaitEntries(0)
			require.Equal(t, "theirs", b.raw[0].Get(b.ctx, "lock:"+name).Val(), name)
		}
	}
}

func TestReadersWhoseSetIsMissingKeepAWriterOut(t *testing.T) {
	b := anyBed(t, 1)
	c := b.client()
	b.take(c, "x", asReader, longLease)
	b.everywhere("DEL", readersKey)
	b.requireHeld(c, "x")
	// This one outlasts the first, so its release rewrites the entry from the set.
	b.cycle(c, "x", asReader, redlock.WithTTL(2*time.Hour))
	b.requireHeld(c, "x")
}

func TestReadersWhoseSetIsMissingAreCopied(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 3).founded()
		holder, paths := b.breakable()
		b.take(holder, "x", asReader, longLease)
		b.flush(holder)
		paths.each((*link.Link).Sever)
		b.everywhere("DEL", readersKey)
		b.roll()
		b.requireHeld(b.client(), "x")
	})
}

func TestAServerThatMayEvictAnyKeyIsRefused(t *testing.T) {
	b := blankBed(t, 1, "--maxmemory", "64mb", "--maxmemory-policy", "allkeys-lfu")
	c := b.client()
	_, err := c.TryAcquire(b.ctx, "x")
	require.ErrorIs(t, err, redlock.ErrNoQuorum)
	require.ErrorContains(t, err, "allkeys-lfu")
	require.ErrorContains(t, b.statuses(c)[0].Err, "allkeys-lfu")
	require.Zero(t, b.copies("x"))

	b.everywhere("CONFIG", "SET", "maxmemory", "0") // With no limit, the policy never applies.
	b.cycle(c, "x")
}

func TestAPolicyThatChangesUnderABusyClientIsNoticed(t *testing.T) {
	b := realBed(t, 1)
	c := b.client()
	b.cycle(c, "x")
	b.everywhere("CONFIG", "SET", "maxmemory", "64mb")
	b.everywhere("CONFIG", "SET", "maxmemory-policy", "allkeys-random")
	try := func() error { return c.Do(b.ctx, "x", nothing, redlock.WithWait(0)) }
	b.await("the policy is named", func() bool { return strings.Contains(fmt.Sprint(try()), "allkeys-random") })
	for range 3 {
		require.ErrorContains(t, try(), "allkeys-random")
	}
	b.everywhere("CONFIG", "SET", "maxmemory-policy", "volatile-random")
	b.cycle(c, "y")
}

func TestAFullServerRenewsAndReleasesEveryKindOfLock(t *testing.T) {
	b := realBed(t, 1)
	c := b.client()
	locks := append(b.fill(c, "slots", 2), b.take(c, "plain", longLease))
	locks = append(locks, b.take(c, "read", longLease, asReader), b.take(c, "read", longLease, asReader))
	b.everywhere("CONFIG", "SET", "maxmemory", "1")
	for _, lock := range locks {
		require.NoError(t, lock.Extend(b.ctx, 2*time.Hour), lock.Name())
	}
	for _, lock := range slices.Backward(locks) {
		b.free(lock)
	}
	b.awaitEntries(0)
	b.awaitOnlyState()
}

func TestEndedEntriesAreSweptAndThenNothingIsWritten(t *testing.T) {
	b := realBed(t, 1)
	idler := b.client()
	b.cycle(idler, "warm-up")
	sweeps := func() bool { return b.raw[0].HExists(b.ctx, stateKey, "sweep").Val() }
	b.await("the sweeping has ended", func() bool { return !sweeps() })

	// No call of a client has written these, so an idle one has to find them.
	b.plant("live", "rf1 id 1 host ", time.Hour)
	b.plant("x", script.Shared, time.Millisecond)
	b.addReaders("crashed", 3, time.Now())
	b.everywhere("EVAL", "for i = 1, 5000 do redis.call('HSET', KEYS[1], 'entry:lock:' .. i, '1 1 crashed') end return 1", 1, stateKey)
	b.awaitEntries(1)
	require.Equal(t, []string{"entry:lock:live"}, b.entries(b.raw[0], ""))
	b.erase("live")
	b.awaitOnlyState()

	b.await("the sweeping has ended", func() bool { return !sweeps() })
	changes := func() int { return b.info(0, "persistence", "rdb_changes_since_last_save:") }
	before, calls := changes(), b.scriptCalls()
	b.await("two heartbeats have come", func() bool { return b.scriptCalls() >= calls+2 })
	require.Equal(t, before, changes())
}

func TestAWriterClearsAwayTheSetOfReadersThatCrashed(t *testing.T) {
	b := anyBed(t, 1)
	c := b.client()
	b.flush(c)
	b.addReaders("crashed", 3, time.Now())
	b.plant("x", script.Shared, time.Millisecond)
	b.cycle(c, "x")
	b.awaitOnlyState()
}

func TestNotesOfForcedReleasesAndJobsAreCopied(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 3).founded()
		holder, paths := b.breakable()
		b.take(holder, "x", longLease)
		b.flush(holder)
		paths.each((*link.Link).Sever)
		operator := b.client()
		_, err := operator.ForceRelease(b.ctx, "x")
		require.NoError(t, err)
		require.True(t, b.once(operator, slot(1)))
		b.flush(operator)
		require.NoError(t, operator.Close())
		b.evict()

		// Twice, since a copy must list what it writes for the next copy.
		b.roll()
		b.roll()
		for _, raw := range b.raw {
			require.Len(t, b.entries(raw, forcedNotes), 1)
		}
		c := b.client()
		require.False(t, b.once(c, slot(1)))
		jobs, err := c.Jobs(b.ctx, "*")
		require.NoError(t, err)
		require.Len(t, jobs, 1)
	})
}

func TestALeaseThatWasCopiedBesideTheNoteOfItsForcedReleaseIsOver(t *testing.T) {
	b := anyBed(t, 1)
	c := b.client()
	note := func(name string) {
		field := "entry:lock:" + name + forcedNotes + b.raw[0].Get(b.ctx, "lock:"+name).Val()
		b.everywhere("HSET", stateKey, field, time.Now().Add(time.Hour).UnixMilli())
	}
	lock := b.take(c, "renewed", longLease)
	note("renewed")
	require.ErrorContains(t, lock.Extend(b.ctx, time.Hour), "released by force")

	text, err := b.take(c, "handed over", longLease).Handover(b.ctx)
	require.NoError(t, err)
	note("handed over")
	_, err = c.Resume(b.ctx, text)
	require.ErrorIs(t, err, redlock.ErrLost)
}

func TestARestoreGoesByTheNumberOfTheEntryInItsWay(t *testing.T) {
	for kind, option := range map[string]redlock.LockOption{"writer": redlock.WithLabel("later"), "reader": asReader} {
		t.Run(kind, func(t *testing.T) {
			bedtest.InVirtualTime(t, func(t *testing.T) {
				b, lease := virtualBed(t, 1).founded(), redlock.WithTTL(3*briefTTL)
				c, paths := b.breakable()
				previous := b.acquire(c, "x", lease)
				b.everywhere("SAVE")
				b.free(previous)
				lock := b.acquire(c, "x", lease, option)
				paths.each((*link.Link).Sever)
				b.restart(true)
				// This is what the holder of another name on the same counter does, if it is back first with a higher token.
				counter := script.CounterField(int(script.CounterOf("x")))
				b.everywhere("HINCRBY", stateKey, counter, 1000)
				paths.each((*link.Link).Heal)
				b.await("the later holder renews", func() bool {
					err := lock.Extend(b.ctx, 3*briefTTL)
					require.NotErrorIs(t, err, redlock.ErrLost)
					require.NotEqual(t, script.Blocked, b.raw[0].Get(b.ctx, "lock:x").Val())
					return err == nil
				})
				b.free(lock)
				b.awaitEntries(0)
			})
		})
	}
}

func TestAWaiterCostsOtherNamesNothing(t *testing.T) {
	b := realBed(t, 1)
	c := b.client()
	b.take(c, "busy", longLease)
	cycle := func() { b.cycle(c, "x") }
	alone := b.commandsOf(c, cycle)
	b.goAcquire(b.client(), "busy")
	b.awaitWaiters("busy", 1)
	b.await("a cycle costs what it did", func() bool { return b.commandsOf(c, cycle) <= alone })
}

// bytesIn is the size of the texts among the words of a command or a reply.
func bytesIn(words []any) (size int) {
	for _, word := range words {
		if text, is := word.(string); is {
			size += len(text)
		}
	}
	return size
}

func TestPagesAreBoundedInBytes(t *testing.T) {
	b := busyBed(t, 3)
	holder, paths := b.breakable()
	names := numbered(400)
	for i := range names {
		names[i] += strings.Repeat("n", redlock.MaxNameLength-len(names[i]))
	}
	_, err := holder.TryEach(b.ctx, names, longLease, redlock.WithLabel(strings.Repeat("l", 200)))
	require.NoError(t, err)
	b.flush(holder)
	paths.each((*link.Link).Sever)
	const jobs = 60
	b.everywhere("EVAL", `for i = 1, tonumber(ARGV[1]) do
		local key = 'lock:' .. i .. '__redfence__once'
		redis.call('HSET', key, 'ballot', 1, 'promised', 1, 'value', string.rep('v', 4000))
		redis.call('HSET', KEYS[1], 'job:' .. key, '')
	end return 1`, 1, stateKey, jobs)
	require.NoError(t, b.Masters[0].Restart(false))

	const most = 72 << 10 // a page, and the item that takes it past its size
	var records atomic.Int64
	c := clientOf(t, b.connect(b.Addrs(), afterEach(func(cmd *scriptCall) {
		assert.Less(t, bytesIn(cmd.Args()), most)
		assert.Less(t, bytesIn(cmd.reply), most)
		if isStep(cmd, "records") {
			records.Add(1)
		}
	})))
	require.NoError(t, c.Repair(b.ctx))
	require.EqualValues(t, 1+len(names)+jobs, b.raw[0].DBSize(b.ctx).Val())
	require.Positive(t, records.Swap(0))
	require.Equal(t, names, b.listed(c))
	require.Zero(t, records.Load(), "List has no use for the records of jobs")
}

func TestNothingScansTheUsersKeys(t *testing.T) {
	b := blankBed(t, 3)
	b.part(0).founded()
	c := b.client()
	b.acquire(c, "x", longLease)
	require.True(t, b.once(c, slot(1)))
	require.NoError(t, c.Resize(b.ctx, b.Addrs()))
	require.NoError(t, b.raw[0].FlushAll(b.ctx).Err())
	require.NoError(t, c.Repair(b.ctx))
	require.Equal(t, []string{"x"}, b.listed(c))
	_, listing := c.Jobs(b.ctx, "*")
	_, forcing := c.ForceRelease(b.ctx, "x")
	require.NoError(t, errors.Join(listing, forcing))
	for i := range b.raw {
		require.Zero(t, b.info(i, "commandstats", "cmdstat_scan:calls=")+b.info(i, "commandstats", "cmdstat_keys:calls="))
	}
}

func TestARoutedSentinelClientFoundsOneGroup(t *testing.T) {
	t.Parallel()
	b, pair := &bed{t: t, ctx: t.Context()}, bedtest.Sentinel(t)
	c := clientOf(t, []redis.UniversalClient{closing(t, redis.NewFailoverClusterClient(pair.Options()))})
	require.NoError(t, c.Repair(b.ctx))
	b.acquire(c, "x")
	require.ElementsMatch(t, []string{stateKey, "lock:x"}, b.connect([]string{pair.Master.Addr()})[0].Keys(b.ctx, "*").Val())
}
