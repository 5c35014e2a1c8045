package partition_test

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/partition"
	"github.com/redfence/redfence/redlock"
)

func TestMain(m *testing.M) {
	logging.Disable()
	m.Run()
}

type work = func(context.Context, int, fencing.Token) error

func untilStopped(ctx context.Context, _ int, _ fencing.Token) error {
	<-ctx.Done()
	return ctx.Err()
}

// onOneMaster runs test in virtual time.
func onOneMaster(t *testing.T, test func(*testing.T, *testbed.Group)) {
	t.Helper()
	bedtest.InVirtualTime(t, func(t *testing.T) { test(t, bedtest.Virtual(t, 1)) })
}

// node is a process with a client and a log of its own.
type node struct {
	*redlock.Client
	cancel context.CancelFunc
	done   chan struct{}
	err    error // of Run, once done is closed

	mu      sync.Mutex
	log     strings.Builder
	running int
	calls   int
}

func connect(t *testing.T, g *testbed.Group) *node {
	t.Helper()
	n := &node{done: make(chan struct{})}
	var err error
	n.Client, err = redlock.New(bedtest.Clients(t, g),
		bedtest.NewServers[redlock.Option](), redlock.WithLogger(slog.New(slog.NewTextHandler(n, nil))))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, n.Close()) })
	require.NoError(t, n.Repair(t.Context()))
	return n
}

func start(t *testing.T, g *testbed.Group, name string, partitions int, fn work, opts ...redlock.LockOption) *node {
	t.Helper()
	n := connect(t, g)
	var ctx context.Context
	ctx, n.cancel = context.WithCancel(t.Context())
	go func() {
		defer close(n.done)
		n.err = partition.Run(ctx, n.Client, name, partitions, func(ctx context.Context, p int, token fencing.Token) error {
			n.locked(func() { n.running, n.calls = n.running+1, n.calls+1 })
			defer n.locked(func() { n.running-- })
			return fn(ctx, p, token)
		}, opts...)
	}()
	t.Cleanup(func() { <-n.done })
	return n
}

func (n *node) locked(do func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	do()
}

func (n *node) Write(line []byte) (written int, err error) {
	n.locked(func() { written, err = n.log.Write(line) })
	return written, err
}

func (n *node) logged() (text string) {
	n.locked(func() { text = n.log.String() })
	return text
}

func (n *node) called() (calls int) {
	n.locked(func() { calls = n.calls })
	return calls
}

func (n *node) stop() error {
	n.cancel()
	<-n.done
	return n.err
}

// awaitRunning waits until so many functions run on the node.
func (n *node) awaitRunning(t *testing.T, want int, limit time.Duration) {
	t.Helper()
	require.Eventually(t, func() (met bool) {
		n.locked(func() { met = n.running == want })
		return met
	}, limit, 10*time.Millisecond, "the node does not have %d partitions", want)
}
