package compat

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
)

func TestBothHoldAndWaitAndTokensRiseAcrossThem(t *testing.T) {
	t.Parallel()
	forEachFounder(t, func(t *testing.T, f *fleet) {
		f.requireTurns(f.founder, f.join(f.founder.build.other()))
	})
}

// requireTurns passes a name back and forth, each time to a client that waits for it.
func (f *fleet) requireTurns(holder, waiter *node) {
	const name = "turns"
	f.take(holder, name, longLease)
	for range 4 {
		require.ErrorIs(f.t, waiter.try(name), redlock.ErrHeld)
		granted := waiter.begin("acquire", name, int64(longLease))
		requireSoon(f.t, "the holder to see the waiter", func() bool { return holder.waiters(name) == 1 })
		holder.extend(name, longLease)
		holder.release(name)
		token, err := granted()
		require.NoError(f.t, err)
		f.requireRising(name, fencing.Token(token))
		holder, waiter = waiter, holder
	}
	holder.release(name)
}

func TestOnceSlotsAreShared(t *testing.T) {
	forEachFounder(t, func(t *testing.T, f *fleet) {
		f.requireSharedSlots(f.founder, f.join(f.founder.build.other()))
	})
}

func (f *fleet) requireSharedSlots(first, second *node) {
	const name = "slots"
	for slot := int64(1); slot <= 4; slot++ {
		f.requireRising(name, first.once(name, slot))
		require.Zero(f.t, second.once(name, slot), "slot %d ran twice", slot)
		require.Zero(f.t, second.once(name, 1), "the first slot ran again")
		first, second = second, first
	}
}

func TestASlotThatBothAskForRunsOnce(t *testing.T) {
	forEachFounder(t, func(t *testing.T, f *fleet) {
		other := f.join(f.founder.build.other())
		for slot := int64(1); slot <= 20; slot++ {
			ours := f.founder.begin("once", "job", slot)
			theirs := other.once("job", slot)
			token, err := ours()
			require.NoError(t, err)
			require.NotEqual(t, token == 0, theirs == 0, "slot %d ran with tokens %d and %d", slot, token, theirs)
		}
	})
}

func TestReadersAndSlotsAreShared(t *testing.T) {
	forEachFounder(t, func(t *testing.T, f *fleet) {
		other := f.join(f.founder.build.other())
		f.holdEverything(f.founder)
		f.requireKeptOut(other, f.founder)
		f.requireHandOver(f.founder, other)
	})
}

func TestAWaitingWriterHoldsBackTheReadersOfTheOther(t *testing.T) {
	forEachFounder(t, func(t *testing.T, f *fleet) {
		reader, writer := f.founder, f.join(f.founder.build.other())
		reader.read("x")
		granted := writer.begin("acquire", "x", int64(longLease))
		requireSoon(t, "the waiting writer to hold readers back", func() bool {
			err := reader.ask("try-read", "x#later")
			if err == nil {
				reader.release("x#later")
			}
			return errors.Is(err, redlock.ErrHeld)
		})
		reader.release("x")
		_, err := granted()
		require.NoError(t, err)
		require.ErrorIs(t, reader.ask("try-read", "x"), redlock.ErrHeld)
	})
}
