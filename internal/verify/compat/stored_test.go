package compat

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/redlock"
)

// leaveBehind has the founder use a name, run two slots of a job and hold a lock,
// and then stops it. It returns a time until which that lock is valid.
func (f *fleet) leaveBehind(ttl time.Duration) (validUntil time.Time) {
	for range 3 {
		f.take(f.founder, "used", ttl)
		f.founder.release("used")
	}
	for slot := int64(1); slot <= 2; slot++ {
		f.requireRising("job", f.founder.once("job", slot))
	}
	f.take(f.founder, "held", ttl)
	validUntil = time.Now().Add(f.founder.validity("held"))
	for _, addr := range f.Addrs() { // a grant does not wait for the last master
		requireSoon(f.t, "every master to have the keys", func() bool { return stores(f.t, addr, "held", "job__redfence__once") })
	}
	f.founder.kill()
	return validUntil
}

// requireGoesOn checks that a client continues the tokens and the job of leaveBehind.
func (f *fleet) requireGoesOn(n *node) {
	f.t.Helper()
	f.take(n, "used", shortLease)
	n.release("used")
	for slot := int64(1); slot <= 2; slot++ {
		require.Zero(f.t, n.once("job", slot), "slot %d ran twice", slot)
	}
	f.requireRising("job", n.once("job", 3))
}

// restartAll has every master come back with all its data, which only a Recover may admit.
func (f *fleet) restartAll() {
	f.save()
	for _, master := range f.Masters {
		require.NoError(f.t, master.Restart(true))
	}
}

func TestAGroupOfEachReleaseOpens(t *testing.T) {
	t.Parallel()
	requireDrivers(t)
	// open checks a group that has kept its majority, and so its lock.
	open := func(t *testing.T, f *fleet) *node {
		n := f.join(current)
		f.requireGoesOn(n)
		require.ErrorIs(t, n.try("held"), redlock.ErrHeld)
		return n
	}
	cases := map[string]func(*testing.T, *fleet){
		"all-up": func(t *testing.T, f *fleet) {
			f.leaveBehind(longLease)
			n := open(t, f)
			require.Equal(t, f.Addrs(), n.members())
		},
		"one-down": func(t *testing.T, f *fleet) {
			f.leaveBehind(longLease)
			require.NoError(t, f.Masters[0].Kill())
			n := open(t, f)
			require.Equal(t, f.Addrs()[1:], n.members())
		},
		"one-restarted-empty": func(t *testing.T, f *fleet) {
			f.leaveBehind(longLease)
			require.NoError(t, f.Masters[0].Restart(false))
			n := open(t, f)
			n.repair()
			require.Equal(t, f.Addrs(), n.members())
			require.True(t, stores(t, f.Addrs()[0], "held", "job__redfence__once"))
		},
		"all-restarted-with-data": func(t *testing.T, f *fleet) {
			validUntil := f.leaveBehind(shortLease) // since a Recover waits out the longest lease
			f.restartAll()
			n := f.join(current)
			f.take(n, "held", shortLease)
			require.True(t, time.Now().After(validUntil), "two holders")
			f.requireGoesOn(n)
			n.awaitMembers(f.Addrs())
		},
	}
	together(t, slices.Sorted(maps.Keys(cases)), func(t *testing.T, name string) {
		together(t, releases, func(t *testing.T, founder build) { cases[name](t, newFleet(t, founder)) })
	})
}

// The first release knows nothing of seatings, so it admits a master and leaves its pin as it is.
func TestMembersThatTheFirstReleaseAdmittedWithAPinAndNoSeatOpen(t *testing.T) {
	t.Parallel()
	requireDrivers(t)
	f := newFleet(t, secondRelease)
	f.leaveBehind(shortLease)
	f.restartAll()
	dieIn(t, secondRelease, f.Addrs(), "pins", "repair", "")
	f.repairWith(firstRelease)
	for _, addr := range f.Addrs() {
		state := stateOf(t, addr)
		require.True(t, state.pinned() && state["member"] == "1", "%v", state)
	}

	// The members have lost nothing, so this needs no Recover, and no operator.
	n := f.join(current)
	require.EventuallyWithT(t, func(c *assert.CollectT) { require.NoError(c, n.try("free")) }, 2*shortLease, 100*time.Millisecond)
	f.requireGoesOn(n)
	n.repair()
	require.Equal(t, f.Addrs(), n.members())
}

// The first release copies a name's placeholder, and not the readers behind it.
func TestReadersAndSlotsThatTheFirstReleaseCopiedStillExclude(t *testing.T) {
	t.Parallel()
	requireDrivers(t)
	f := newFleet(t, secondRelease)
	f.holdEverything(f.founder)
	f.founder.kill()
	for _, master := range f.Masters {
		require.NoError(t, master.Restart(false))
		f.repairWith(firstRelease)
	}

	n := f.join(current)
	f.requireKeptOut(n, f.founder)
	_, shared, _, _ := f.founder.names()
	require.ErrorIs(t, n.try(shared), redlock.ErrHeld, "a reader that came and went has ended the others")
}
