package election_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/redfence/redfence/election"
	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/internal/testbed/link"
	"github.com/redfence/redfence/redlock"
)

const (
	patience   = 20 * time.Second
	shortLease = 2 * time.Second
)

func TestMain(m *testing.M) {
	logging.Disable()
	bedtest.Overlap(4)
	goleak.VerifyTestMain(m)
}

func masters(t *testing.T) []string {
	t.Parallel()
	return bedtest.Any(t, 3).Addrs()
}

// node is a process with paths of its own to the masters.
type node struct {
	*redlock.Client
	paths []*link.Link
	stop  context.CancelFunc
	terms chan term
	done  chan error
}

// term is a call of lead, which returns what is sent on finish.
type term struct {
	ctx    context.Context
	number fencing.Token
	finish chan error
}

func connect(t *testing.T, addrs []string) *node {
	n := &node{terms: make(chan term), done: make(chan error, 1)}
	var near []string
	for _, addr := range addrs {
		path, err := link.New(addr)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, path.Close()) })
		n.paths, near = append(n.paths, path), append(near, path.Addr())
	}
	var err error
	n.Client, err = redlock.Dial(t.Context(), near, bedtest.NewServers[redlock.Option]())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, n.Close()) })
	require.NoError(t, n.Repair(t.Context()))
	return n
}

func campaign(t *testing.T, addrs []string, id string, opts ...redlock.LockOption) *node {
	n := connect(t, addrs)
	ctx, stop := context.WithCancel(t.Context())
	n.stop = stop
	go func() {
		n.done <- election.Run(ctx, n.Client, "relay", id, func(ctx context.Context, number fencing.Token) error {
			finish := make(chan error)
			for terms := n.terms; ; terms = nil {
				select {
				case terms <- term{ctx, number, finish}:
				case err := <-finish:
					return err
				case <-t.Context().Done():
					return nil
				}
			}
		}, opts...)
	}()
	return n
}

func (n *node) eachPath(do func(*link.Link)) {
	for _, path := range n.paths {
		do(path)
	}
}

func (n *node) awaitStandby(t *testing.T) {
	require.Eventually(t, func() bool {
		info, err := n.Inspect(t.Context(), "relay")
		return err == nil && info.Waiters == 1
	}, patience, 5*time.Millisecond)
}

func next[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		require.Fail(t, "nothing came")
	}
	return value
}

func silent[T any](t *testing.T, from <-chan T, d time.Duration) {
	t.Helper()
	select {
	case value := <-from:
		require.Fail(t, "something came", "%v", value)
	case <-time.After(d):
	}
}

func TestALeaderThatIsStoppedKeepsItsLeaseUntilItReturns(t *testing.T) {
	addrs := masters(t)
	a := campaign(t, addrs, "a", redlock.WithTTL(shortLease))
	first := next(t, a.terms)
	b := campaign(t, addrs, "b")
	a.stop()
	next(t, first.ctx.Done())
	silent(t, b.terms, shortLease+shortLease/4)
	first.finish <- nil
	require.ErrorIs(t, next(t, a.done), context.Canceled)
	require.Greater(t, next(t, b.terms).number, first.number)

	info, err := a.Inspect(t.Context(), "relay")
	require.NoError(t, err)
	require.Equal(t, "b", info.Holder.Label)
	require.InDelta(t, 8, info.Left.Seconds(), 2.1, "the default lease")
}

func TestRunReturnsWhatALeaderReturns(t *testing.T) {
	a := campaign(t, masters(t), "a")
	failure := fmt.Errorf("some other lock: %w", redlock.ErrLost)
	next(t, a.terms).finish <- failure
	require.Equal(t, failure, next(t, a.done))
}

func TestALeaderCampaignsAgainAfterTheMastersWereAway(t *testing.T) {
	a := campaign(t, masters(t), "a", redlock.WithTTL(shortLease))
	first := next(t, a.terms)
	a.eachPath((*link.Link).Cut)
	next(t, first.ctx.Done())
	require.ErrorIs(t, context.Cause(first.ctx), redlock.ErrLost)
	first.finish <- errors.New("the work was cut short")
	silent(t, a.terms, time.Second)
	a.eachPath((*link.Link).Heal)
	second := next(t, a.terms)
	require.Greater(t, second.number, first.number)

	require.NoError(t, a.Close())
	second.finish <- nil
	require.ErrorIs(t, next(t, a.done), redlock.ErrClosed)
}

func TestACandidateThatWasCutOffIsBackInLine(t *testing.T) {
	addrs := masters(t)
	a := campaign(t, addrs, "a")
	first := next(t, a.terms)
	b := campaign(t, addrs, "b", redlock.WithTTL(shortLease))
	a.awaitStandby(t)
	b.eachPath((*link.Link).Cut)
	silent(t, b.terms, 2*shortLease)
	b.eachPath((*link.Link).Heal)
	a.awaitStandby(t)
	silent(t, b.terms, 100*time.Millisecond)
	first.finish <- nil
	require.NoError(t, next(t, b.terms).ctx.Err())
}

func TestAnObserverSeesEachLeaderAndItsEnd(t *testing.T) {
	addrs := masters(t)
	observer := connect(t, addrs)
	leaders := election.Observe(t.Context(), observer.Client, "relay")
	require.Zero(t, next(t, leaders))

	a := campaign(t, addrs, "pod a=1~2")
	first := next(t, a.terms)
	require.Equal(t, election.Leader{ID: "pod a=1~2", Term: first.number}, next(t, leaders))
	first.finish <- nil
	require.Zero(t, next(t, leaders))

	b := campaign(t, addrs, "b", redlock.WithTTL(shortLease))
	second := election.Leader{ID: "b", Term: next(t, b.terms).number}
	require.Equal(t, second, next(t, leaders))
	ctx, cancel := context.WithCancel(t.Context())
	late := election.Observe(ctx, a.Client, "relay")
	require.Equal(t, second, next(t, late))
	cancel()
	_, open := <-late
	require.False(t, open)
	b.eachPath((*link.Link).Sever)
	require.Zero(t, next(t, leaders), "a crash is announced by no one")

	require.NoError(t, observer.Close())
	_, open = <-leaders
	require.False(t, open)
}

func TestObserversAreToldOfAChangeAndNeverGoBack(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 1)
	raw, ctx := bedtest.Clients(t, group)[0], t.Context()
	channel := raw.Subscribe(ctx, "lock:__redfence__wake:@relay")
	defer channel.Close()
	_, err := channel.Receive(ctx)
	require.NoError(t, err)
	a := campaign(t, group.Addrs(), "a")
	first := next(t, a.terms)
	next(t, channel.Channel())
	stale := raw.Get(ctx, "lock:relay").Val()
	first.finish <- nil
	next(t, channel.Channel())

	second := next(t, campaign(t, group.Addrs(), "b").terms)
	leaders := election.Observe(ctx, a.Client, "relay")
	require.Equal(t, second.number, next(t, leaders).Term)
	require.NoError(t, raw.Set(ctx, "lock:relay", stale, time.Hour).Err())
	require.Zero(t, next(t, leaders))
}

func TestRunRefusesWhatMakesNoSense(t *testing.T) {
	c := connect(t, masters(t)).Client
	lead := func(context.Context, fencing.Token) error { return nil }
	require.ErrorContains(t, election.Run(t.Context(), c, "relay", "a", lead, redlock.Shared()), "one leader")
	require.ErrorContains(t, election.Run(t.Context(), c, "relay", "a", lead, redlock.WithLimit(2)), "one leader")
	require.ErrorContains(t, election.Run(t.Context(), c, "relay", "", lead), "id is empty")
	require.ErrorContains(t, election.Run(t.Context(), c, "", "a", lead), "name is empty")
	require.ErrorContains(t, election.Run(t.Context(), c, "relay", "a", nil), "nil")
}

func TestAStandbyStopsWhenTheLockAroundItIsLost(t *testing.T) {
	addrs := masters(t)
	leader, standby := campaign(t, addrs, "a"), connect(t, addrs)
	first := next(t, leader.terms)
	ctx, lose := context.WithCancelCause(t.Context())
	go func() {
		standby.done <- election.Run(ctx, standby.Client, "relay", "b", func(context.Context, fencing.Token) error { return nil })
	}()
	standby.awaitStandby(t)
	lose(redlock.ErrLost)
	require.ErrorIs(t, next(t, standby.done), context.Canceled)
	first.finish <- nil
}
