package measure

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/benchmarks/internal/contender"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/testbed"
)

// findServer says so if the machine has no Redis to start.
func findServer() error {
	_, err := testbed.ServerBinary()
	return err
}

// besideCache times List, a repair and a resize on masters that also have the
// workload's cache keys. The masters are its own, so that no other trial meets those keys.
func (t *trial) besideCache(ctx context.Context) (Figures, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	own, err := openMasters(ctx, nil)
	if err != nil {
		return nil, err
	}
	t.helpers = append(t.helpers, closerFunc(own.close))
	t.site.Addrs, t.admin = own.addrs, own.admin
	for _, server := range t.admin {
		if err := fillCache(ctx, server, t.cacheKeys); err != nil {
			return nil, fmt.Errorf("fill the cache: %w", err)
		}
	}
	if err := t.foundOnThree(ctx); err != nil {
		return nil, err
	}
	h := t.newHolding()
	f, err := h.acquire(ctx)
	if err != nil {
		return nil, err
	}
	operator := t.lockers[0].(contender.Operator)
	if f[ListTime], err = h.timeList(ctx, operator); err != nil {
		return nil, err
	}
	if f[RepairTime], err = h.timeRepair(ctx, operator); err != nil {
		return nil, err
	}
	start := time.Now()
	if err := operator.Resize(ctx, t.site.Addrs); err != nil {
		return nil, err
	}
	f[ResizeTime] = time.Since(start).Seconds()
	f[Lost], err = h.release(ctx)
	return f, err
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }

// fillCache writes n keys that have a TTL, in calls that are short enough for the client's timeout.
func fillCache(ctx context.Context, server *redis.Client, n int) error {
	const perCall = 20_000
	const fill = `for i = ARGV[1] + 0, ARGV[2] - 1 do redis.call('SET', 'cache:' .. i, i, 'EX', '3600') end return 0`
	for from := 0; from < n; from += perCall {
		if err := server.Eval(ctx, fill, nil, from, min(from+perCall, n)).Err(); err != nil {
			return err
		}
	}
	return nil
}

// timeList returns the median time of a List, which must show every held lock.
func (h *holding) timeList(ctx context.Context, operator contender.Operator) (seconds float64, err error) {
	times := make([]time.Duration, 15)
	for i := range times {
		start := time.Now()
		listed, err := operator.List(ctx)
		if err != nil {
			return 0, err
		}
		if listed != h.acquired {
			return 0, fmt.Errorf("the list has %d of %d held locks", listed, h.acquired)
		}
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	return quantile(times, 0.5), nil
}

// timeRepair takes the state and the locks from the first master, and leaves its cache. It
// returns how long the repair takes beyond its fixed wait, which would hide a slow copy in a ratio.
func (h *holding) timeRepair(ctx context.Context, operator contender.Operator) (seconds float64, err error) {
	keys := []string{h.prefix + reserved + "state"}
	for _, name := range h.names {
		keys = append(keys, h.prefix+name)
	}
	if err := h.admin[0].Del(ctx, keys...).Err(); err != nil {
		return 0, err
	}
	start := time.Now()
	err = operator.Repair(ctx)
	return (time.Since(start) - quorum.VoteLifetime).Seconds(), err
}
