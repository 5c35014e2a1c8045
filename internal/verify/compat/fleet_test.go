package compat

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
)

const (
	// shortLease is above a Rejoin's wait, so that a Recover has to wait longer.
	shortLease = 5 * time.Second
	longLease  = 10 * time.Minute
	patience   = time.Minute
)

// fleet is three masters, and the client that founded their group.
type fleet struct {
	*testbed.Group
	t       *testing.T
	founder *node
	tokens  map[string]fencing.Token // the latest of each name
}

// forEachFounder runs a case on a new fleet for each of the founders.
func forEachFounder(t *testing.T, founders []build, test func(*testing.T, *fleet)) {
	t.Parallel()
	requireDrivers(t)
	together(t, founders, func(t *testing.T, founder build) { test(t, newFleet(t, founder)) })
}

func newFleet(t *testing.T, founder build) *fleet {
	f := &fleet{Group: bedtest.Real(t, 3), t: t, tokens: map[string]fencing.Token{}}
	f.founder = f.join(founder)
	f.founder.repair()
	return f
}

// addServers puts blank servers at the end of the list of every client that joins later.
func (f *fleet) addServers(n int) {
	f.Group = &testbed.Group{Backend: f.Backend, Masters: slices.Concat(f.Masters, bedtest.Real(f.t, n).Masters)}
}

// save has every master write the snapshot that it may restart from.
func (f *fleet) save() {
	for _, admin := range bedtest.Clients(f.t, f.Group) {
		require.NoError(f.t, admin.Save(f.t.Context()).Err())
	}
}

// together runs a subtest for each case, all at once. They mostly wait, and
// t.Parallel would allow only a few at a time.
func together[Case ~string](t *testing.T, cases []Case, test func(*testing.T, Case)) {
	var running errgroup.Group
	for _, c := range cases {
		running.Go(func() error {
			t.Run(string(c), func(t *testing.T) { test(t, c) })
			return nil
		})
	}
	require.NoError(t, running.Wait())
}

func (f *fleet) join(b build) *node { return startNode(f.t, b, f.Addrs()) }

// repairWith has a new client repair the group, and leave.
func (f *fleet) repairWith(b build) {
	repairer := f.join(b)
	defer repairer.kill()
	repairer.repair()
}

func (f *fleet) requireRising(name string, token fencing.Token) {
	f.t.Helper()
	require.Greater(f.t, token, f.tokens[name], "the token of %s", name)
	f.tokens[name] = token
}

// take acquires a name, and checks its token against the earlier ones.
func (f *fleet) take(n *node, name string, ttl time.Duration) {
	f.t.Helper()
	f.requireRising(name, n.acquire(name, ttl))
}

// requireSoon polls on the test's goroutine, where a node may end the test.
func requireSoon(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waited %v for %s", patience, what)
	}
}
