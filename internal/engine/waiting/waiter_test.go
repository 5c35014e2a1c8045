package waiting

import (
	"context"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/link"
	"github.com/redfence/redfence/internal/engine/listen"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/lockopt"
)

type plainHost struct{}

func (plainHost) NewID(stem string) string                   { return stem + ".1" }
func (plainHost) FoundingSince(time.Time) bool               { return false }
func (plainHost) ListenForTurns(listen.Listener) func()      { return func() {} }
func (plainHost) Grants() bool                               { return true }
func (plainHost) Origin() string                             { return "" }
func (plainHost) Ending(ctx context.Context) <-chan struct{} { return ctx.Done() }
func (plainHost) AwaitRepair(context.Context) bool           { return false }

// newWaiter is first in its place. Its attempts are only prepared, so the master is never called.
func newWaiter() *waiter {
	unused := struct{ redis.UniversalClient }{}
	masters := link.Open([]redis.UniversalClient{unused}, []string{"unused"}, link.Config{Layout: script.NewLayout("")})
	q := NewQueue(round.NewAsker(masters, nil, nil, nil), plainHost{})
	want := q.newWant("x", lockopt.Options{TTL: time.Minute})
	return q.append(q.newPlace(&want, &tickets{}), &want)
}

func TestAWaiterNamesItsPlaceOnlyOnceTheMastersMayHaveIt(t *testing.T) {
	w := newWaiter()
	attemptAfter := func(reason error) script.Acquire {
		w.place.learn(reason)
		return w.newAttempt().Op
	}

	require.Nil(t, attemptAfter(round.ErrNoQuorum).Place, "a caller that was shed must cost no more than a new one")

	inLine := attemptAfter(round.ErrHeld)
	require.Same(t, w.place.claim, inLine.Place)
	require.Equal(t, w.ticket, inLine.Ticket)

	lapsing := attemptAfter(round.ErrNoQuorum)
	require.Same(t, w.place.claim, lapsing.Place, "its own place would be ahead of it")
	require.Zero(t, lapsing.Ticket)
}

func TestAWaiterThatIsRefusedSleepsOnlyInLine(t *testing.T) {
	w, held := newWaiter(), &round.Refusal{}
	w.place.learn(held)
	require.ErrorIs(t, w.beginAttempt(), round.ErrHeld)
	w.place.learn(round.ErrNoQuorum) // from another caller, who joins at this moment
	w.newAttempt()
	require.Zero(t, w.endAttempt(held, true, time.Millisecond))

	w.newAttempt()
	require.Equal(t, heartbeat, w.endAttempt(held, true, time.Millisecond))
}
