package main

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/partition"
	"github.com/redfence/redfence/redlock"
)

const (
	idleInstances, idlePartitions = 50, 1024
	idleLease                     = 10 * time.Second
	// idleWindow is the time in which each member lists the others once, so that this cost is counted too.
	idleWindow = time.Minute
)

// BenchmarkIdlePartitions compares what a master does for 1,024 partitions on 50 idle instances with what
// it does when the same clients merely hold 1,024 locks. It takes over two minutes, so give it -benchtime 1x.
func BenchmarkIdlePartitions(b *testing.B) {
	addrs := bedtest.Real(b, 1).Addrs()
	master := redis.NewClient(&redis.Options{Addr: addrs[0]})
	defer master.Close()
	clients := make([]*redlock.Client, idleInstances)
	for i := range clients {
		client, err := redlock.Dial(b.Context(), addrs, bedtest.NewServers[redlock.Option]())
		require.NoError(b, err)
		defer client.Close()
		clients[i] = client
	}
	for b.Loop() {
		locks, partitions := costOfLocks(b, master, clients), costOfPartitions(b, master, clients)
		b.ReportMetric(partitions.commands/locks.commands, "commands/renewals-alone")
		b.ReportMetric(partitions.cpu/locks.cpu, "cpu/renewals-alone")
		b.ReportMetric(100*partitions.cpu/idleWindow.Seconds(), "%core")
	}
}

// idleCost is a master's commands, with those inside scripts, and its seconds of CPU.
type idleCost struct{ commands, cpu float64 }

func measureIdle(b *testing.B, master *redis.Client) idleCost {
	read := func() idleCost {
		info := master.InfoMap(b.Context())
		require.NoError(b, info.Err())
		number := func(section, field string) float64 {
			value, err := strconv.ParseFloat(info.Item(section, field), 64)
			require.NoError(b, err)
			return value
		}
		return idleCost{
			commands: number("Stats", "total_commands_processed"),
			cpu:      number("CPU", "used_cpu_sys") + number("CPU", "used_cpu_user"),
		}
	}
	// What follows a join is over within a third of a lease.
	time.Sleep(idleLease / 3)
	before := read()
	time.Sleep(idleWindow)
	after := read()
	return idleCost{after.commands - before.commands, after.cpu - before.cpu}
}

// costOfLocks has each client take its locks together, so that their renewals share calls as well as they can.
func costOfLocks(b *testing.B, master *redis.Client, clients []*redlock.Client) idleCost {
	var held []*redlock.Lock
	for i, client := range clients {
		var names []string
		for p := i; p < idlePartitions; p += len(clients) {
			names = append(names, "plain/"+strconv.Itoa(p))
		}
		require.NoError(b, client.Repair(b.Context()))
		locks, err := client.TryEach(b.Context(), names, redlock.WithTTL(idleLease))
		require.NoError(b, err)
		require.NotContains(b, locks, (*redlock.Lock)(nil))
		held = append(held, locks...)
	}
	cost := measureIdle(b, master)
	require.NoError(b, redlock.ReleaseAll(b.Context(), held...))
	return cost
}

func costOfPartitions(b *testing.B, master *redis.Client, clients []*redlock.Client) idleCost {
	ctx, stop := context.WithCancel(b.Context())
	var instances sync.WaitGroup
	defer instances.Wait()
	defer stop()
	var starts atomic.Int64
	shares, began := make([]atomic.Int64, len(clients)), time.Now()
	for i, client := range clients {
		instances.Go(func() {
			_ = partition.Run(ctx, client, "idle", idlePartitions, func(ctx context.Context, _ int, _ fencing.Token) error {
				starts.Add(1)
				shares[i].Add(1)
				defer shares[i].Add(-1)
				<-ctx.Done()
				return nil
			})
		})
	}
	require.Eventually(b, func() bool {
		var total int64
		for i := range shares {
			share := shares[i].Load()
			if extra := share - idlePartitions/idleInstances; extra != 0 && extra != 1 {
				return false
			}
			total += share
		}
		return total == idlePartitions
	}, time.Minute, 10*time.Millisecond)
	b.ReportMetric(time.Since(began).Seconds(), "s-until-even")
	settled := starts.Load()
	cost := measureIdle(b, master)
	require.Equal(b, settled, starts.Load(), "partitions moved in an idle group")
	return cost
}
