package record

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// call books a time as Once does, and returns its obstacle.
func (r *rig) call(due Time) Obstacle {
	obstacle := r.ObstacleTo(due, r.clock())
	if obstacle == None {
		r.holders++
		r.StartCall(Run{Due: due, Start: r.now, Holder: strconv.Itoa(r.holders)}, true, nil, r.clock())
		r.store()
	}
	return obstacle
}

func TestNoTimeGetsTwoCallersThoughOldOnesAreDropped(t *testing.T) {
	tooOld := 0
	for seed := range uint64(5) {
		random, r, taken := rand.New(rand.NewPCG(seed, 0)), &rig{t: t, now: at(1000)}, map[Time]bool{}
		for call := range 400 {
			due, later := at(call/2-random.IntN(2*Remembered)), 0
			for other := range taken {
				if other > due {
					later++
				}
			}
			obstacle := r.call(due)
			require.Equal(t, !taken[due] && later < Remembered, obstacle == None, "seed %d, call %d", seed, call)
			require.LessOrEqual(t, len(r.Done.Times), Remembered)
			if taken[due] = taken[due] || obstacle == None; !taken[due] {
				delete(taken, due)
				tooOld++
			}
		}
	}
	require.Positive(t, tooOld)
}

func TestForgettingFreesNoTimeThatWasDropped(t *testing.T) {
	r := &rig{t: t, now: at(1000)}
	for i := range Remembered + 2 {
		r.call(at(10 * i))
	}
	r.Forget(at(500), r.clock())
	require.Equal(t, TooOld, r.call(at(10)))
	require.Equal(t, None, r.call(at(11)), "it never ran")
	require.Equal(t, None, r.call(at(500)))
	require.NoError(t, r.Rerun(at(10), r.clock()))
	require.Equal(t, []Obstacle{None, TooOld, TooOld}, []Obstacle{r.call(at(10)), r.call(at(10)), r.call(at(0))})
}

func TestACallerObeysTheOperator(t *testing.T) {
	r := &rig{t: t, now: at(100)}
	r.call(at(10))
	r.Skip(at(20))
	r.SetPaused(true, r.clock())
	require.Equal(t, []Obstacle{Taken, Skipped, Paused}, []Obstacle{r.call(at(10)), r.call(at(20)), r.call(at(30))})
}

func TestATimeThatOnlyTheCallersClockTakesForThePresentIsRefused(t *testing.T) {
	r := &rig{t: t, now: epoch}
	r.call(epoch)
	for _, wrong := range []Time{epoch.Add(time.Hour), epoch.Add(-time.Hour)} {
		require.Equal(t, WrongClock, r.ObstacleTo(wrong, r.Clock(wrong, epoch)))
		require.Equal(t, None, r.ObstacleTo(wrong, r.Clock(epoch, epoch)), "a caller with a right clock may name any time")
		require.Equal(t, None, r.ObstacleTo(at(1), r.Clock(wrong, epoch)))
	}
	drifted := epoch.Add(5 * time.Minute)
	require.Equal(t, None, r.ObstacleTo(drifted, r.Clock(drifted, epoch)))
}

func TestAWithdrawalFreesOnlyItsOwnStart(t *testing.T) {
	r := &rig{t: t, now: epoch}
	r.call(epoch)
	r.Withdraw("1", true)
	require.Equal(t, None, r.call(epoch))
	r.Runs = append([]Run{{Due: epoch, Start: at(-1), Holder: "put back after a loss"}}, r.Runs...)
	r.Withdraw("put back after a loss", true)
	require.Equal(t, Taken, r.call(epoch))
}
