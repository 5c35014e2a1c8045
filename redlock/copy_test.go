package redlock_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/redlock"
)

// afterEach is a go-redis hook that sees the reply of every script before the client does.
type afterEach func(cmd *scriptCall)

// scriptCall is a script that has been answered. Its reply may be changed in place.
type scriptCall struct {
	redis.Cmder
	reply []any
}

func (afterEach) DialHook(next redis.DialHook) redis.DialHook { return next }

func (afterEach) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (see afterEach) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		if script, ok := cmd.(interface{ Val() any }); ok && err == nil {
			if reply, ok := script.Val().([]any); ok {
				see(&scriptCall{cmd, reply})
			}
		}
		return err
	}
}

func TestCloseGivesUpACopyFromAFrozenMaster(t *testing.T) {
	b := realBed(t, 3)
	const wholeLedger = 50 // calls
	b.part(1).everywhere("EVAL", "for i = 1, tonumber(ARGV[1]) do redis.call('HSET', KEYS[1], 'entry:lock:' .. i, ARGV[2] .. ' 1 holder') end return 1",
		1, stateKey, 1000*wholeLedger, time.Now().Add(time.Hour).UnixMilli())
	require.NoError(t, b.Masters[0].Restart(false))
	freeze := sync.OnceFunc(func() { assert.NoError(t, b.Masters[2].Freeze()) })
	var pages atomic.Int64
	c := clientOf(t, b.connect(b.Addrs(), beforeEach(func(cmd redis.Cmder) error {
		if isStep(cmd, "entries") {
			freeze()
			pages.Add(1)
			time.Sleep(300 * time.Millisecond)
		}
		return nil
	})))
	b.cycle(c, "job")
	b.await("the copy begins", func() bool { return pages.Load() > 0 })
	require.NoError(t, c.Close())
	require.NoError(t, b.Masters[2].Resume())
	require.Less(t, pages.Load(), int64(wholeLedger/2), "the other source was still read")
}

const readersKey = "lock:x__redfence__holders"

// addReaders puts readers of x, whose leases all end at one time, beside those that it has.
func (b *bed) addReaders(stem string, count int, end time.Time) {
	b.everywhere("EVAL", "for i = 1, tonumber(ARGV[2]) do redis.call('ZADD', KEYS[1], ARGV[3], 'rrf1 ' .. ARGV[1] .. i .. ' 1 host ') end return 1",
		1, readersKey, stem, count, end.UnixMilli())
}

func TestACopyPagesReadersAndMissesNoneThatStay(t *testing.T) {
	b := realBed(t, 3)
	const readers = 10_000
	holder, paths := b.breakable()
	b.take(holder, "x", asReader, longLease)
	b.flush(holder)
	paths[0].Sever() // so that it does not repair the master
	end := time.Now().Add(4 * patience)
	b.addReaders("stays", readers, end)
	b.addReaders("leaves", 70, end.Add(-time.Second))
	require.NoError(t, b.Masters[0].Restart(false))

	// Between two pages, readers that were read leave or renew, which shifts the rank of all others.
	sources := b.part(1, 2)
	var firstPages sync.WaitGroup
	firstPages.Add(2)
	shift := sync.OnceFunc(func() {
		sources.everywhere("ZREMRANGEBYSCORE", readersKey, 1, end.UnixMilli()-1)
		// That includes the reader at which the page ended.
		sources.everywhere("EVAL", "for _, reader in ipairs(redis.call('ZRANGE', KEYS[1], 0, 999)) do redis.call('ZINCRBY', KEYS[1], 1000, reader) end return 1",
			1, readersKey)
	})
	var pages atomic.Int64
	c := clientOf(t, b.connect(b.Addrs(), afterEach(func(cmd *scriptCall) {
		assert.Less(t, len(cmd.reply), 2100, "a reply has two fields for each reader")
		if isStep(cmd, "holders") && len(cmd.reply) > 250 && pages.Add(1) <= 2 {
			firstPages.Done()
			firstPages.Wait()
			shift()
		}
	})))
	require.NoError(t, c.Repair(b.ctx))
	want, got := b.raw[1].ZRange(b.ctx, readersKey, 0, -1).Val(), b.raw[0].ZRange(b.ctx, readersKey, 0, -1).Val()
	slices.Sort(want)
	slices.Sort(got)
	require.Len(t, want, readers+1)
	require.True(t, slices.Equal(want, got), "the copy has %d readers of %d", len(got), len(want))
}

func TestReadersAreCountedWithinABudget(t *testing.T) {
	b := anyBed(t, 1)
	var inspections atomic.Int64
	c := clientOf(t, b.connect(b.Addrs(), afterEach(func(cmd *scriptCall) {
		if isStep(cmd, "inspect") {
			inspections.Add(1)
		}
	})))
	b.take(c, "x", asReader, longLease)
	b.addReaders("live", 1234, time.Now().Add(4*patience))
	b.addReaders("ended", 77, time.Now().Add(-time.Minute))
	for i := range 300 {
		b.take(c, fmt.Sprint("y", i), asReader, longLease)
	}
	held, err := c.List(b.ctx, "*")
	require.NoError(t, err)
	require.Len(t, held, 301)
	require.Equal(t, 1235, held[0].Readers)
	require.Equal(t, 1, held[300].Readers)
	require.Greater(t, inspections.Load(), int64(1), "counting is charged to the budget")
}

func TestEndedReadersAreClearedAThousandAtATime(t *testing.T) {
	b := realBed(t, 1)
	c := b.client()
	b.take(c, "x", asReader, longLease)
	b.addReaders("ended", 5000, time.Now().Add(-time.Minute))
	b.take(c, "x", asReader, longLease)
	require.EqualValues(t, 4000, b.raw[0].ZCount(b.ctx, readersKey, "1", fmt.Sprint(time.Now().UnixMilli())).Val())
}

func TestAKeyWithTooManyHoldersToSearchStaysBlocked(t *testing.T) {
	b := realBed(t, 1)
	c := b.client()
	var readers []*redlock.Lock
	for range 4 {
		readers = append(readers, b.take(c, "x", asReader, longLease))
	}
	end := time.Now().Add(4 * patience)
	b.addReaders("many", 2000, end)
	b.everywhere("ZADD", readersKey, end.UnixMilli()+1, "wrf1 writer 1 host ")
	b.plant("x", script.Blocked, time.Hour)
	valueAfter := func(reader *redlock.Lock) string {
		b.free(reader)
		return b.raw[0].Get(b.ctx, "lock:x").Val()
	}
	require.Equal(t, script.Blocked, valueAfter(readers[0]))
	b.everywhere("ZREMRANGEBYSCORE", readersKey, end.UnixMilli(), end.UnixMilli())
	require.Equal(t, script.Blocked, valueAfter(readers[1]))
	b.everywhere("ZREM", readersKey, "wrf1 writer 1 host ")
	require.Equal(t, script.Shared, valueAfter(readers[2]))
}
