package quorum

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAFoundingWaitsUntilAMajorityHasBeenMarkedLongEnough(t *testing.T) {
	const ripe = FoundingWait + time.Second
	for name, want := range map[string]struct {
		statuses   []Status
		newServers bool
		wait       time.Duration
		admitted   Set
	}{
		"all are fresh":            {statuses: []Status{marked("x", 0), marked("y", 0), marked("z", 0)}, wait: 3 * time.Second},
		"a minority has waited":    {statuses: []Status{marked("x", ripe), marked("y", time.Second), marked("z", 0)}, wait: 2 * time.Second},
		"a majority has waited":    {statuses: []Status{marked("x", ripe), marked("y", ripe), marked("z", 0)}, admitted: All(3)},
		"they are known to be new": {statuses: []Status{marked("x", 0), marked("y", 0), silent}, newServers: true, admitted: setOf(0, 1)},
	} {
		t.Run(name, func(t *testing.T) {
			memory := memoryOf(3)
			if want.newServers {
				memory.FoundingWait = 0
			}
			plan := next(memory, false, want.statuses...)
			assert.Equal(t, Found, plan.Case)
			assert.Equal(t, want.admitted, admitted(plan))
			assert.GreaterOrEqual(t, plan.Wait, want.wait)
			assert.Less(t, plan.Wait, want.wait+200*time.Millisecond)
		})
	}
}

func TestThePauseOfARecoverCoversEveryHolderAndAnOldPrimary(t *testing.T) {
	const lease = 30 * time.Second
	alone := rosterOf("a")
	for name, want := range map[string]struct {
		roster              Roster
		promoted            bool
		lease, limit, pause time.Duration
	}{
		"the longest lease":                {roster: alone, lease: lease, limit: time.Minute, pause: lease},
		"at least a vote's lifetime":       {roster: alone, lease: time.Millisecond, limit: time.Minute, pause: VoteLifetime},
		"at most the limit on silence":     {roster: alone, lease: time.Hour, limit: time.Minute, pause: time.Minute},
		"which a longer wait raises":       {roster: alone, lease: time.Hour, limit: 5 * time.Minute, pause: 5 * time.Minute},
		"a promotion adds to the lease":    {roster: alone, promoted: true, lease: lease, limit: time.Minute, pause: lease + OldPrimaryLifetime},
		"and to the limit":                 {roster: alone, promoted: true, lease: time.Hour, limit: time.Minute, pause: time.Minute + OldPrimaryLifetime},
		"also among several masters":       {roster: abc, promoted: true, lease: lease, limit: time.Minute, pause: lease + OldPrimaryLifetime},
		"a shortened wait caps everything": {roster: alone, promoted: true, lease: lease, limit: 10 * time.Second, pause: 10 * time.Second},
	} {
		n := len(want.roster.Seats)
		memory, statuses := memoryOf(n), []Status{withPast(restarted(member(want.roster, "a")), n, want.lease), silent, silent}
		memory.RecoveryWait, statuses[0].Promoted = want.limit, want.promoted
		assert.Equal(t, want.pause, NewSurvey(statuses[:n], memory).recoveryPause(), name)
	}
}
