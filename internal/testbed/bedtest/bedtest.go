// Package bedtest gives tests masters and clients that are closed when the test
// ends. A test that needs something this machine lacks is skipped with the
// reason, or fails if REDFENCE_REQUIRE_SERVERS=1. Under -short, every test that
// starts masters here is skipped, unless it runs in virtual time.
package bedtest

import (
	"errors"
	"os"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed"
)

// Real starts n server processes with the given extra arguments.
func Real(t testing.TB, n int, args ...string) *testbed.Group {
	t.Helper()
	return Start(t, testbed.Processes, n, testbed.Config{Args: args})
}

// Any starts n masters, real if possible and embedded otherwise.
func Any(t testing.TB, n int) *testbed.Group {
	t.Helper()
	backend := testbed.Local()
	t.Logf("masters: %s", backend.Name())
	return Start(t, backend, n, testbed.Config{})
}

// Start starts n masters on a back end of the caller's choice.
func Start(t testing.TB, b testbed.Backend, n int, cfg testbed.Config) *testbed.Group {
	t.Helper()
	Slow(t)
	group, err := testbed.Start(t.Context(), b, n, cfg)
	if errors.Is(err, testbed.ErrUnavailable) {
		Missing(t, err.Error())
	}
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, group.Close()) })
	return group
}

// Slow skips, under -short, a test that starts other programs or waits in real time.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves it out")
	}
}

// Long skips a test that takes much CPU, unless REDFENCE_LONG_TESTS=1, which CI and `make test` set.
func Long(t testing.TB) {
	t.Helper()
	if os.Getenv("REDFENCE_LONG_TESTS") != "1" {
		t.Skip("REDFENCE_LONG_TESTS=1 runs it")
	}
}

// Missing ends a test that cannot run on this machine.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("REDFENCE_REQUIRE_SERVERS") == "1" {
		t.Fatalf("REDFENCE_REQUIRE_SERVERS=1 forbids this skip: %s", reason)
	}
	t.Skip(reason)
}

// Clients returns a go-redis client for each master, as [Connect] makes it.
func Clients(t testing.TB, g *testbed.Group) []redis.UniversalClient {
	clients := make([]redis.UniversalClient, len(g.Masters))
	for i, addr := range g.Addrs() {
		clients[i] = Connect(t, g, addr)
	}
	return clients
}
