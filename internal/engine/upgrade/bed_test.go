package upgrade_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/link"
	"github.com/redfence/redfence/internal/engine/repair"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/upgrade"
	"github.com/redfence/redfence/internal/engine/view"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
)

const (
	// patience is below the minute for which a Recover of the fixtures' group would wait.
	patience = 20 * time.Second
	stateKey = "lock:__redfence__state"
	readers  = "lock:read__redfence__holders"
	// lastToken is the token that the fixture's name "free" was last given.
	lastToken = 7000000000000002
)

func TestMain(m *testing.M) {
	logging.Disable()
	slog.SetDefault(slog.New(slog.DiscardHandler))
	bedtest.Overlap(8)
	m.Run()
}

// bed is real masters with a state of format 1, and direct access to them.
type bed struct {
	*testbed.Group
	t   *testing.T
	ctx context.Context
	raw []redis.UniversalClient
}

func blankBed(t *testing.T, n int) *bed {
	t.Parallel()
	group := bedtest.Real(t, n)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return &bed{Group: group, t: t, ctx: ctx, raw: bedtest.Clients(t, group)}
}

// oldBed is n masters, of which the first three are a group that the second release left running. It holds "held",
// "leader", two slots of "pool" and two readers of "read", all for an hour, and has run the first minute of "job".
func oldBed(t *testing.T, n int) *bed {
	b := blankBed(t, n)
	text, err := os.ReadFile("../../../redlock/testdata/format-1-seats.json")
	require.NoError(t, err)
	var fixture struct {
		Written int64
		Masters []struct {
			Strings map[string]string
			Hashes  map[string]map[string]string
			Holders map[string]map[string]int64
		}
	}
	require.NoError(t, json.Unmarshal(text, &fixture))
	age := time.Now().UnixMilli() - fixture.Written
	for i, stored := range fixture.Masters[:3] {
		for key, value := range stored.Strings {
			b.do(i, "SET", key, value, "EX", 3600)
		}
		for key, fields := range stored.Hashes {
			require.NoError(t, b.raw[i].HSet(b.ctx, key, fields).Err())
		}
		for member, end := range stored.Holders[readers] {
			if end != 0 {
				end += age
			}
			b.do(i, "ZADD", readers, end, member)
		}
		b.do(i, "EXPIRE", readers, 3600)
		b.do(i, "HSET", stateKey, "run", b.info(i, "run_id"))
		b.do(i, "HSET", stateKey, "lineage", b.field(i, "nonce")+" "+b.info(i, "master_replid"))
	}
	return b
}

func (b *bed) do(master int, args ...any) {
	b.t.Helper()
	require.NoError(b.t, b.raw[master].Do(b.ctx, args...).Err())
}

func (b *bed) everywhere(args ...any) {
	b.t.Helper()
	for i := range b.raw {
		b.do(i, args...)
	}
}

func (b *bed) info(master int, label string) string {
	_, rest, _ := strings.Cut(b.raw[master].Info(b.ctx).Val(), label+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

func (b *bed) field(master int, name string) string {
	return b.raw[master].HGet(b.ctx, stateKey, name).Val()
}

// client lists the given masters, or all if none is given.
func (b *bed) client(masters []int, opts ...redlock.Option) *redlock.Client {
	addrs := b.Addrs()
	if masters != nil {
		addrs = nil
		for _, i := range masters {
			addrs = append(addrs, b.Masters[i].Addr())
		}
	}
	return b.dial(addrs, opts...)
}

func (b *bed) dial(addrs []string, opts ...redlock.Option) *redlock.Client {
	c, err := redlock.Dial(b.ctx, addrs, opts...)
	require.NoError(b.t, err)
	b.t.Cleanup(func() { require.NoError(b.t, c.Close()) })
	return c
}

// upgraded returns a client that has upgraded every master.
func (b *bed) upgraded() *redlock.Client {
	c := b.client(nil)
	require.NoError(b.t, c.Repair(b.ctx))
	return c
}

// unchanged returns a function that checks that none of the masters has been written to since this call.
func (b *bed) unchanged(masters ...int) (check func()) {
	writes := func() (counts []string) {
		for _, i := range masters {
			counts = append(counts, b.info(i, "rdb_changes_since_last_save"))
		}
		return counts
	}
	before := writes()
	return func() {
		b.t.Helper()
		require.Equal(b.t, before, writes(), "the counts of writes")
	}
}

// refused asks for a free name with a client that it then closes, and returns why that got no quorum.
func (b *bed) refused(c *redlock.Client) error {
	b.t.Helper()
	_, err := c.TryAcquire(b.ctx, "free")
	require.ErrorIs(b.t, err, redlock.ErrNoQuorum)
	require.NoError(b.t, c.Close())
	return err
}

func (b *bed) requireHeld(c *redlock.Client, name string, opts ...redlock.LockOption) {
	b.t.Helper()
	_, err := c.TryAcquire(b.ctx, name, opts...)
	require.ErrorIs(b.t, err, redlock.ErrHeld, name)
}

func (b *bed) cycle(c *redlock.Client, name string, opts ...redlock.LockOption) int64 {
	b.t.Helper()
	lock, err := c.Acquire(b.ctx, name, opts...)
	require.NoError(b.t, err)
	require.NoError(b.t, lock.Release(b.ctx))
	return int64(lock.Token())
}

// evict deletes every key that has a TTL, as a full cache would.
func (b *bed) evict(master int) {
	b.do(master, "CONFIG", "SET", "maxmemory-policy", "volatile-ttl")
	b.do(master, "CONFIG", "SET", "maxmemory", "1")
	b.await("the keys are evicted", func() bool { return strings.Contains(b.info(master, "db0"), "expires=0") })
	b.do(master, "CONFIG", "SET", "maxmemory", "0")
}

// requireWhole checks that all that oldBed stored is kept, even when its keys are evicted.
func (b *bed) requireWhole(c *redlock.Client) {
	b.t.Helper()
	for i := range b.raw {
		b.evict(i)
	}
	for _, name := range []string{"held", "leader", "read"} {
		b.requireHeld(c, name)
	}
	for name, count := range map[string]int{"read": 2, "pool": 2} {
		holders, err := c.Holders(b.ctx, name)
		require.NoError(b.t, err)
		require.Len(b.t, holders, count, name)
	}
	jobs, err := c.Jobs(b.ctx, "*")
	require.NoError(b.t, err)
	require.Len(b.t, jobs, 1)
	require.Greater(b.t, b.cycle(c, "free"), int64(lastToken))
}

func (b *bed) await(what string, condition func() bool) {
	b.t.Helper()
	for ; !condition(); time.Sleep(5 * time.Millisecond) {
		require.NoError(b.t, b.ctx.Err(), "gave up waiting until %s", what)
	}
}

// step makes one step of the upgrade, as a client would that then stops.
func (b *bed) step(master int, name string, args ...string) (reply []string, err error) {
	caller := script.NewCaller(script.NewLayout("lock:"), "", true)
	command := script.Step{Of: upgrade.Steps(), Name: name, Args: args}.Encode(caller)
	reply, err = b.raw[master].Do(b.ctx, command.BySource(new(""))...).StringSlice()
	return reply[min(2, len(reply)):], err
}

// mustStep runs a step on the first master.
func (b *bed) mustStep(name string, args ...string) []string {
	b.t.Helper()
	reply, err := b.step(0, name, args...)
	require.NoError(b.t, err)
	return reply
}

// spare returns the address of a server of the test's own, which is frozen so that no replica gets its data.
func (b *bed) spare() string {
	server := bedtest.Real(b.t, 1).Masters[0]
	require.NoError(b.t, server.Freeze())
	return server.Addr()
}

// runUnasked runs the upgrade as a repair in the background does, and returns why it left each master.
func (b *bed) runUnasked(checksMembership bool) map[int]error {
	masters := link.Open(b.raw, b.Addrs(), link.Config{
		Layout: script.NewLayout("lock:"), ClientID: "unasked", OnDamage: func() {},
		Config: view.Config{Membership: checksMembership, Shown: b.Addrs(), OnHealth: func(string, view.Health) {}, OnChange: func(view.Change) {}},
	})
	defer masters.Wait()
	defer masters.Drain()
	survey, _ := repair.Survey(b.ctx, masters.Membership, masters.View.Electorate().All(), true)
	return upgrade.Run(b.ctx, masters.Membership, survey, false, false)
}
