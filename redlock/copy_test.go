package redlock_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/master"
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

func TestCloseFinishesACopyThatOutlastsItsUsualLimit(t *testing.T) {
	b := realBed(t, 3)
	b.everywhere("SET", "lock:x", "rf1 id 1 host ", "EX", 3600)
	require.NoError(t, b.Masters[0].Restart(false))
	var copying atomic.Bool
	c := clientOf(t, b.connect(b.Addrs(), beforeEach(func(cmd redis.Cmder) error {
		if isStep(cmd, "scan", "holders", "edit_holders", "counters") {
			copying.Store(true)
			time.Sleep(600 * time.Millisecond)
		}
		return nil
	})))
	b.cycle(c, "job")
	b.await("the copy begins", copying.Load)
	require.NoError(t, c.Close())
	require.Equal(t, "1", b.raw[0].HGet(b.ctx, stateKey, "member").Val())
	require.Equal(t, 3, b.copies("x"))
}

func TestCloseGivesUpACopyFromAFrozenMaster(t *testing.T) {
	b := realBed(t, 3)
	const wholeScan = 50 // calls
	b.part(1).everywhere("DEBUG", "POPULATE", 4000*wholeScan)
	require.NoError(t, b.Masters[0].Restart(false))
	freeze := sync.OnceFunc(func() { assert.NoError(t, b.Masters[2].Freeze()) })
	var scans atomic.Int64
	c := clientOf(t, b.connect(b.Addrs(), beforeEach(func(cmd redis.Cmder) error {
		if isStep(cmd, "scan") {
			freeze()
			scans.Add(1)
			time.Sleep(300 * time.Millisecond)
		}
		return nil
	})))
	b.cycle(c, "job")
	b.await("the copy begins", func() bool { return scans.Load() > 0 })
	require.NoError(t, c.Close())
	require.NoError(t, b.Masters[2].Resume())
	require.Less(t, scans.Load(), int64(wholeScan/2), "the scan of the other source went on")
}

func TestAScanPassesThousandsOfOtherKeysInEachCall(t *testing.T) {
	b := realBed(t, 1)
	const cached = 100_000
	b.everywhere("DEBUG", "POPULATE", cached)
	var scans atomic.Int64
	c := clientOf(t, b.connect(b.Addrs(), afterEach(func(cmd *scriptCall) {
		if isStep(cmd, "scan") {
			scans.Add(1)
		}
	})))
	_, err := c.List(b.ctx, "*")
	require.NoError(t, err)
	require.InDelta(t, cached/4000, scans.Load(), 2)
}

// cachedPerNode is enough keys that one call scans only a small part of a node.
const cachedPerNode = 100_000

// besideACache fills each node with other keys, and returns a client of founded groups.
func (k cluster) besideACache(see afterEach) *redlock.Client {
	for _, node := range k.primaries() {
		require.NoError(k.t, node.Do(k.ctx, "DEBUG", "POPULATE", cachedPerNode).Err())
	}
	nodes := closing(k.t, redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{k.addr}}))
	nodes.AddHook(see)
	c := clientOf(k.t, []redis.UniversalClient{nodes})
	require.NoError(k.t, c.Repair(k.ctx))
	return c
}

// needSharedScans skips a test on a server that scans only the slot of a pattern's hash tag.
func (k cluster) needSharedScans() {
	if _, cursor := k.primaries()[0].Scan(k.ctx, 0, "{1768}*", 1000).Val(); cursor == 0 {
		k.t.Skip("this server's groups need not share their scans")
	}
}

func (k cluster) takeAll(c *redlock.Client, names []string) {
	for _, name := range names {
		k.take(c, name, longLease)
	}
}

func (k cluster) listed(c *redlock.Client, pattern string) (names []string) {
	held, err := c.List(k.ctx, pattern)
	assert.NoError(k.t, err)
	for _, info := range held {
		names = append(names, info.Name)
	}
	return names
}

func TestTheGroupsOfAClusterShareTheirScans(t *testing.T) {
	k := newCluster(t)
	var scans atomic.Int64
	c := k.besideACache(func(cmd *scriptCall) {
		if isStep(cmd, "scan") {
			scans.Add(1)
		}
	})
	names := append(numbered(40), "x}sku:1")
	k.takeAll(c, names)
	// Each group makes one call of its own, and some may just miss a node's first pass.
	const pass = 3 * (cachedPerNode/4000 + 1)
	const most = int64(master.ShardCount + 2*pass)

	scans.Store(0)
	require.Equal(t, names, k.listed(c, "*"))
	require.LessOrEqual(t, scans.Load(), most)
	require.Equal(t, names[:40], k.listed(c, "sku:*"))

	// The groups lose their standing as they do in a failover, and keep their keys.
	require.NoError(t, c.Close())
	for _, state := range k.keys("*__redfence__state") {
		require.NoError(t, k.admin.HSet(k.ctx, state, "run", "another", "lineage", "another", "ttl", 1).Err())
	}
	nodes := closing(t, redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{k.addr}}))
	nodes.AddHook(afterEach(func(cmd *scriptCall) {
		if isStep(cmd, "scan") {
			scans.Add(1)
		}
	}))
	scans.Store(0)
	require.NoError(t, clientOf(t, []redis.UniversalClient{nodes}).Repair(k.ctx))
	require.Positive(t, scans.Load())
	require.LessOrEqual(t, scans.Load(), most+pass, "their waits end at slightly different times")
}

func TestAGroupDoesNotJoinAScanThatHasBegun(t *testing.T) {
	k := newCluster(t)
	var own, ended atomic.Int64
	resume := make(chan struct{})
	c := k.besideACache(func(cmd *scriptCall) {
		if isStep(cmd, "described") {
			own.Add(1)
		} else if isStep(cmd, "names") && cmd.reply[2] == "0" {
			ended.Add(1)
			<-resume
		}
	})
	k.needSharedScans()
	var lists sync.WaitGroup
	lists.Go(func() { k.listed(c, "*") })
	k.await("each node's scan has passed every key", func() bool { return ended.Load() == 3 })
	names := numbered(20)
	k.takeAll(c, names)
	own.Store(0)
	lists.Go(func() { assert.Equal(t, names, k.listed(c, "*")) })
	k.await("every group has asked", func() bool { return own.Load() >= int64(master.ShardCount) })
	time.Sleep(50 * time.Millisecond) // lets the last one join
	close(resume)
	lists.Wait()
}

func TestAGroupDoesNotUseTheScanOfAnotherNode(t *testing.T) {
	t.Parallel()
	// A step is answered as after a slot's move: by another server, which lacks the keys.
	for step, firstKey := range map[string]int{"names": 4, "describe": 2} {
		t.Run(step, func(t *testing.T) {
			k := newCluster(t)
			c := k.besideACache(func(cmd *scriptCall) {
				if !isStep(cmd, step) {
					return
				}
				cmd.reply[0] = "another" + cmd.reply[0].(string)
				for i, field := range cmd.reply[firstKey:] {
					cmd.reply[firstKey+i] = strings.Replace(field.(string), "sku:", "gone:", 1)
				}
			})
			names := numbered(20)
			k.takeAll(c, names)
			require.Equal(t, names, k.listed(c, "*"))
		})
	}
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
	b.addReaders("leaves", 100, end.Add(-time.Second))
	require.NoError(t, b.Masters[0].Restart(false))

	// Between two pages, readers that were read leave or renew, which shifts the rank of all others.
	sources := b.part(1, 2)
	var firstPages sync.WaitGroup
	firstPages.Add(2)
	shift := sync.OnceFunc(func() {
		sources.everywhere("ZREMRANGEBYSCORE", readersKey, 1, end.UnixMilli()-1)
		sources.addReaders("stays", 50, end.Add(time.Second))
	})
	var pages atomic.Int64
	c := clientOf(t, b.connect(b.Addrs(), afterEach(func(cmd *scriptCall) {
		assert.Less(t, len(cmd.reply), 2100, "a reply has two fields for each reader")
		if isStep(cmd, "holders") && len(cmd.reply) > 1000 && pages.Add(1) <= 2 {
			firstPages.Done()
			firstPages.Wait()
			shift()
		}
	})))
	require.NoError(t, c.Repair(b.ctx))
	want, got := b.raw[1].ZRange(b.ctx, readersKey, 1, -1).Val(), b.raw[0].ZRange(b.ctx, readersKey, 1, -1).Val()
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
	b.everywhere("SET", "lock:x", script.Blocked, "KEEPTTL")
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
