package redlocktest_test

import (
	"fmt"
	"net"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
	"github.com/redfence/redfence/redlocktest"
)

func TestMain(m *testing.M) {
	logging.Disable()
	goleak.VerifyTestMain(m)
}

func states(t *testing.T, group *redlocktest.Group) []redlock.MasterState {
	t.Helper()
	statuses, err := group.NewClient().Status(t.Context())
	require.NoError(t, err)
	var states []redlock.MasterState
	for _, status := range statuses {
		states = append(states, status.State)
	}
	return states
}

func TestFaultsOnRealServers(t *testing.T) {
	bedtest.Slow(t)
	if _, err := testbed.ServerBinary(); err != nil {
		bedtest.Missing(t, err.Error())
	}
	group := redlocktest.New(t, 3)
	require.False(t, group.Embedded)
	checkFaults(t, group)
}

func TestFaultsWithNoServerInstalled(t *testing.T) {
	bedtest.Slow(t)
	t.Setenv("PATH", t.TempDir())
	t.Setenv("REDFENCE_REDIS_SERVER", "")
	group := redlocktest.New(t, 3)
	require.True(t, group.Embedded)
	checkFaults(t, group)
}

func checkFaults(t *testing.T, group *redlocktest.Group) {
	healthy := []redlock.MasterState{redlock.Member, redlock.Member, redlock.Member}
	require.Equal(t, healthy, states(t, group))

	group.Masters[0].Freeze()
	group.Masters[1].Kill()
	require.Equal(t, []redlock.MasterState{redlock.Failing, redlock.Failing, redlock.Member}, states(t, group))
	frozen, err := net.Dial("tcp", group.Addrs[0])
	require.NoError(t, err, "a frozen master still listens")
	require.NoError(t, frozen.Close())

	group.Masters[0].Resume()
	group.Masters[1].Restart()
	require.Equal(t, []redlock.MasterState{redlock.Member, redlock.CatchingUp, redlock.Member}, states(t, group))

	require.NoError(t, group.Client.Repair(t.Context()))
	require.Equal(t, healthy, states(t, group))
}

func TestNewClientAddsToTheGroupsOptions(t *testing.T) {
	group := redlocktest.New(t, 1, redlock.WithPrefix("app:"))
	_, err := group.Client.Acquire(t.Context(), "job")
	require.NoError(t, err)
	_, err = group.NewClient().TryAcquire(t.Context(), "job")
	require.ErrorIs(t, err, redlock.ErrHeld)
	_, err = group.NewClient(redlock.WithPrefix("other:")).TryAcquire(t.Context(), "job")
	require.NoError(t, err)
}

func TestOnlyALossOfDataMakesAFoundingWait(t *testing.T) {
	wait := func(group *redlocktest.Group) time.Duration {
		statuses, err := group.NewClient(redlock.WithPrefix("other:")).Status(t.Context())
		require.NoError(t, err)
		return statuses[0].CatchUp
	}
	group := redlocktest.New(t, 3)
	require.Zero(t, wait(group))
	group.Masters[2].Kill()
	require.Zero(t, wait(group))
	group.Masters[2].Restart()
	require.Positive(t, wait(group))

	group = redlocktest.New(t, 1)
	admin := redis.NewClient(&redis.Options{Addr: group.Addrs[0]})
	defer admin.Close()
	require.NoError(t, admin.FlushAll(t.Context()).Err())
	require.Positive(t, wait(group))
}

func TestTheEndOfATestClosesEverything(t *testing.T) {
	var group *redlocktest.Group
	var second *redlock.Client
	t.Run("leaves a mess", func(t *testing.T) {
		group = redlocktest.New(t, 3)
		second = group.NewClient()
		_, err := second.Acquire(t.Context(), "job")
		require.NoError(t, err)
		group.Masters[0].Freeze()
		group.Masters[1].Kill()
	})
	for _, client := range []*redlock.Client{group.Client, second} {
		_, err := client.TryAcquire(t.Context(), "job")
		require.ErrorIs(t, err, redlock.ErrClosed)
	}
	require.NotPanics(t, group.Close)
}

func TestMistakesPanicWithTheirCause(t *testing.T) {
	require.PanicsWithError(t, "redlocktest: start the masters: testbed: a group needs at least one master, not 0",
		func() { redlocktest.Start(0) })
	require.PanicsWithError(t, "redlocktest: start the client: redlock: an option is nil",
		func() { redlocktest.Start(1, nil) })

	group := redlocktest.Start(1)
	group.Masters[0].Kill()
	require.PanicsWithError(t, "redlocktest: freeze a master: testbed: the master is not running", group.Masters[0].Freeze)
	group.Close()
	require.PanicsWithError(t, "redlocktest: make a client: the group is closed", func() { group.NewClient() })
	require.PanicsWithError(t, "redlocktest: restart a master: testbed: the master is closed", group.Masters[0].Restart)
}

// doomed is a test that is expected to fail.
type doomed struct {
	testing.TB
	message chan string
}

func (d doomed) Fatal(args ...any) {
	d.message <- fmt.Sprint(args...)
	runtime.Goexit()
}

func TestAMistypedServerFailsTheTest(t *testing.T) {
	t.Setenv("REDFENCE_REDIS_SERVER", "no-such-server")
	test := doomed{TB: t, message: make(chan string, 1)}
	go func() {
		defer close(test.message)
		redlocktest.New(test, 1)
	}()
	require.Contains(t, <-test.message, "no-such-server")
}

func TestUsersDoNotCompileDocker(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(packages), "miniredis")
	require.NotRegexp(t, "testcontainers|moby|testify", string(packages))
}
