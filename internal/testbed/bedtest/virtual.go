package bedtest

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/link"
)

// InVirtualTime runs test in a synctest bubble, where a wait for a lease or a repair costs no time.
func InVirtualTime(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		// A closed go-redis client has goroutines that sleep before they end, and the bubble must outlast them.
		t.Cleanup(func() { time.Sleep(time.Minute) })
		test(t)
	})
}

// Virtual starts n embedded masters on a network of their own, for a test under [InVirtualTime].
// Only [Clients], [Connect] and [Link] reach them. Nothing takes time there unless the test says so,
// and two foundings in one instant begin at the same token.
func Virtual(t testing.TB, n int) *testbed.Group {
	t.Helper()
	network := &testbed.Network{}
	group, err := testbed.Start(t.Context(), network, n, testbed.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, group.Close()) })
	group.Network = network
	return group
}

// Connect returns a go-redis client for an address on the group's network. On loopback it has the default options.
func Connect(t testing.TB, g *testbed.Group, addr string) *redis.Client {
	options := &redis.Options{Addr: addr}
	if g.Network != nil {
		options.Dialer = g.Network.DialContext
		// Otherwise go-redis asks the real resolver about the address.
		options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
		// A full pool waits on a timer that all bubbles share, which is fatal.
		options.PoolSize = 64
	}
	client := redis.NewClient(options)
	t.Cleanup(func() { _ = client.Close() }) // the test may have closed it
	return client
}

// Link returns a link to an address on the group's network.
func Link(t testing.TB, g *testbed.Group, addr string) *link.Link {
	t.Helper()
	start := link.New
	if g.Network != nil {
		start = func(target string) (*link.Link, error) {
			listener, err := g.Network.Listen(g.Network.NewAddr())
			if err != nil {
				return nil, err
			}
			return link.Between(listener, g.Network, target), nil
		}
	}
	l, err := start(addr)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, l.Close()) })
	return l
}
