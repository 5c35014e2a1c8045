package testbed_test

import (
	"context"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/internal/testbed/container"
)

const patience, tick = 30 * time.Second, 5 * time.Millisecond

var backends = []testbed.Backend{testbed.Processes, testbed.Embedded, container.Backend}

// requireBackend ends a test whose back end is missing, or would pull an image.
func requireBackend(t *testing.T, b testbed.Backend) {
	t.Helper()
	var err error
	switch b {
	case testbed.Processes:
		_, err = testbed.ServerBinary()
	case container.Backend:
		err = container.Available(t.Context())
	}
	if err != nil {
		bedtest.Missing(t, err.Error())
	}
}

// startOne returns a master and a client that never retries a dial.
func startOne(t *testing.T, b testbed.Backend, cfg testbed.Config) (testbed.Master, *redis.Client) {
	t.Helper()
	m := bedtest.Start(t, b, 1, cfg).Masters[0]
	c := redis.NewClient(&redis.Options{Addr: m.Addr(), DialerRetries: 1, ReadTimeout: patience})
	t.Cleanup(func() { c.Close() })
	return m, c
}

func runID(t *testing.T, c *redis.Client) string {
	t.Helper()
	id, err := c.Eval(t.Context(), `return string.match(redis.call('INFO', 'server'), 'run_id:(%x+)')`, nil).Text()
	require.NoError(t, err)
	require.Len(t, id, 40)
	require.Contains(t, c.Info(t.Context(), "server").Val(), "run_id:"+id)
	return id
}

func listening(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func TestContract(t *testing.T) {
	t.Parallel()
	clauses := map[string]func(*testing.T, testbed.Backend){
		"masters are independent":         mastersAreIndependent,
		"keys expire in real time":        keysExpire,
		"restart keeps only what's saved": restartKeepsWhatWasSaved,
		"append-only keeps every write":   appendOnlyKeepsWrites,
		"freeze holds commands back":      freezeHoldsCommands,
		"a frozen master can be ended":    frozenMasterCanBeEnded,
		"a password is asked for":         passwordIsAskedFor,
		"a bad argument is refused":       badArgumentIsRefused,
	}
	for _, b := range backends {
		for name, clause := range clauses {
			t.Run(b.Name()+"/"+name, func(t *testing.T) {
				t.Parallel()
				requireBackend(t, b)
				clause(t, b)
			})
		}
	}
}

func mastersAreIndependent(t *testing.T, b testbed.Backend) {
	group := bedtest.Start(t, b, 2, testbed.Config{})
	require.Equal(t, b.Name(), group.Backend)
	for i, c := range bedtest.Clients(t, group) {
		require.True(t, strings.HasPrefix(group.Addrs()[i], "127.0.0.1:"))
		require.True(t, c.SetNX(t.Context(), "k", i, 0).Val())
	}
}

func keysExpire(t *testing.T, b testbed.Backend) {
	_, c := startOne(t, b, testbed.Config{})
	const ttl = 100 * time.Millisecond
	began := time.Now()
	require.NoError(t, c.Set(t.Context(), "k", 1, ttl).Err())
	require.Eventually(t, func() bool {
		return c.Eval(t.Context(), `return redis.call('EXISTS', KEYS[1])`, []string{"k"}).Val() == int64(0)
	}, patience, tick)
	require.GreaterOrEqual(t, time.Since(began), ttl-time.Millisecond)
}

func restartKeepsWhatWasSaved(t *testing.T, b testbed.Backend) {
	m, c := startOne(t, b, testbed.Config{})
	ctx, addr, first := t.Context(), m.Addr(), runID(t, c)
	require.NoError(t, c.Set(ctx, "string", "old", time.Hour).Err())
	require.NoError(t, c.HSet(ctx, "hash", "f", "v").Err())
	require.NoError(t, c.RPush(ctx, "list", "a", "b").Err())
	require.NoError(t, c.SAdd(ctx, "set", "a").Err())
	require.NoError(t, c.ZAdd(ctx, "zset", redis.Z{Score: 2, Member: "a"}).Err())
	require.NoError(t, c.Save(ctx).Err())
	require.NoError(t, c.Set(ctx, "string", "new", 0).Err())
	require.NoError(t, c.ZIncrBy(ctx, "zset", 1, "a").Err())

	require.NoError(t, m.Kill())
	require.NoError(t, m.Kill())
	require.Error(t, c.Ping(ctx).Err())
	require.ErrorIs(t, m.Freeze(), testbed.ErrNotRunning)

	require.NoError(t, m.Restart(true))
	second := runID(t, c)
	require.NotEqual(t, first, second)
	require.Equal(t, "old", c.Get(ctx, "string").Val())
	require.InDelta(t, time.Hour, c.PTTL(ctx, "string").Val(), float64(5*time.Minute))
	require.Equal(t, "v", c.HGet(ctx, "hash", "f").Val())
	require.Equal(t, []string{"a", "b"}, c.LRange(ctx, "list", 0, -1).Val())
	require.Equal(t, []string{"a"}, c.SMembers(ctx, "set").Val())
	require.Equal(t, 2.0, c.ZScore(ctx, "zset", "a").Val())

	require.NoError(t, m.Restart(false))
	require.NotEqual(t, second, runID(t, c))
	require.ErrorIs(t, c.Get(ctx, "string").Err(), redis.Nil)
	require.Equal(t, addr, m.Addr())
}

func appendOnlyKeepsWrites(t *testing.T, b testbed.Backend) {
	m, c := startOne(t, b, testbed.Config{Args: []string{"--appendonly", "yes", "--appendfsync", "always"}})
	require.NoError(t, c.Set(t.Context(), "k", "v", 0).Err())
	require.NoError(t, m.Restart(true))
	require.Equal(t, "v", c.Get(t.Context(), "k").Val())
}

// sendUnanswered sends a command to a frozen master and sees no reply come.
func sendUnanswered(t *testing.T, m testbed.Master, command string) {
	t.Helper()
	conn, err := net.Dial("tcp", m.Addr())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = conn.Write([]byte(command))
	require.NoError(t, err)
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
	_, err = conn.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
}

const incrK = "*2\r\n$4\r\nINCR\r\n$1\r\nk\r\n"

func freezeHoldsCommands(t *testing.T, b testbed.Backend) {
	m, c := startOne(t, b, testbed.Config{})
	require.NoError(t, m.Freeze())
	require.NoError(t, m.Freeze())
	sendUnanswered(t, m, incrK)
	require.NoError(t, m.Resume())
	require.NoError(t, m.Resume())
	require.Eventually(t, func() bool { return c.Get(t.Context(), "k").Val() == "1" }, patience, tick)
}

func frozenMasterCanBeEnded(t *testing.T, b testbed.Backend) {
	m, c := startOne(t, b, testbed.Config{Args: []string{"--appendonly", "yes"}})
	require.NoError(t, m.Freeze())
	sendUnanswered(t, m, incrK)
	require.NoError(t, m.Restart(true))
	require.ErrorIs(t, c.Get(t.Context(), "k").Err(), redis.Nil)
	require.NoError(t, m.Freeze())
	require.NoError(t, m.Close())
	require.NoError(t, m.Close())
	require.Eventually(t, func() bool { return !listening(m.Addr()) }, patience, tick)
	require.ErrorIs(t, m.Restart(false), testbed.ErrClosed)
}

func passwordIsAskedFor(t *testing.T, b testbed.Backend) {
	m, stranger := startOne(t, b, testbed.Config{Args: []string{"--requirepass", "two words"}})
	require.ErrorContains(t, stranger.Get(t.Context(), "k").Err(), "NOAUTH")
	c := redis.NewClient(&redis.Options{Addr: m.Addr(), Password: "two words"})
	defer c.Close()
	require.NoError(t, c.Ping(t.Context()).Err())
}

func badArgumentIsRefused(t *testing.T, b testbed.Backend) {
	_, err := testbed.Start(t.Context(), b, 1, testbed.Config{Args: []string{"--requirepas", "hunter2"}})
	require.Error(t, err)
	require.Regexp(t, "Bad directive|Unresolved Configuration|takes only", err.Error())
	require.NotContains(t, err.Error(), "hunter2")
}

func TestClockJumpExpiresKeysAndOutlastsRestart(t *testing.T) {
	for _, b := range []testbed.Backend{testbed.Processes, testbed.Embedded} {
		t.Run(b.Name(), func(t *testing.T) {
			m, c := startOne(t, b, testbed.Config{FakeClock: true})
			skew := func() float64 { return time.Until(c.Time(t.Context()).Val()).Minutes() }
			require.NoError(t, c.Set(t.Context(), "k", 1, 10*time.Minute).Err())
			require.NoError(t, m.(testbed.ClockJumper).JumpClock(time.Hour))
			require.ErrorIs(t, c.Get(t.Context(), "k").Err(), redis.Nil)
			require.InDelta(t, 60, skew(), 1)
			require.NoError(t, m.(testbed.ClockJumper).JumpClock(-3*time.Hour))
			require.NoError(t, m.Restart(false))
			require.InDelta(t, -120, skew(), 1)

			plain, _ := startOne(t, b, testbed.Config{})
			require.ErrorContains(t, plain.(testbed.ClockJumper).JumpClock(time.Hour), "FakeClock")
		})
	}
}

func TestStartRefusesAnEndedContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := testbed.Start(ctx, testbed.Local(), 2, testbed.Config{})
	require.ErrorIs(t, err, context.Canceled)
}
