package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/verify/promise"
)

// breach is two holds that have broken a promise between them.
type breach struct {
	promise        promise.Promise
	earlier, later *hold
	slot           int64 // of a job that ran twice
}

// start is when the first of the two was asked for. Nothing before that can have undone either.
func (b breach) start() time.Duration { return min(b.earlier.start, b.later.start) }

func (b breach) either(is func(*hold) bool) bool { return is(b.earlier) || is(b.later) }

// excused is the milestone under which an excused breach is counted.
func excused(excuse promise.Excuse) Milestone { return Milestone("excused: " + excuse) }

// breachLocked is the only way from a broken promise to a verdict.
func (w *world) breachLocked(b breach, check Check, format string, args ...any) {
	excuse, ok := w.circumstancesLocked(b).Excuse(b.promise)
	if !ok {
		w.violateLocked(cmp.Or(w.judge.blame, check), format, args...)
		return
	}
	w.logLocked("%s (%s)", fmt.Sprintf(format, args...), excused(excuse))
	w.result.Reached[excused(excuse)]++
}

// circumstancesLocked finds the excuses that were the case for b. No schedule shortens
// a pause or sets a client's clock, so the excuses for those are left out.
func (w *world) circumstancesLocked(b breach) promise.Circumstances {
	j := &w.judge
	// A jump ends only the keys that are there, and a lease that began after it is whole.
	leasesBegan := max(b.start(), w.now()-max(b.earlier.longest, b.later.longest))
	found := promise.Circumstances{
		promise.MasterClockJumped: b.promise == promise.OneHolder && j.forwardJump.since(leasesBegan),
		promise.ForceUntraced:     b.either(func(h *hold) bool { return j.forcedSince(h, 0) && !h.forceShownLocked() }),
	}
	for _, e := range j.epochsAfterOutage(b) {
		if !e.showsRecord(b.earlier.name, b.slot) {
			found[promise.RecordUntraced] = true
		}
		if j.despiteOutage {
			continue
		}
		// Every client has the right time, so tokens must rise even through a forced recovery.
		if e.forced && b.promise != promise.TokensRise {
			found[promise.RecoveryForced] = true
		}
		silent := func(h *hold) bool { return h.start <= e.at && !slices.Contains(e.heard, h.client) }
		if e.refounds && !e.groupShown && !e.groupRemembered && b.either(silent) {
			found[promise.GroupUntraced] = true
		}
		if !e.refounds && b.either(func(h *hold) bool { return silent(h) && h.longest > e.longest }) {
			found[promise.LeaseUntraced] = true
		}
	}
	return found
}

// epochsAfterOutage returns the epochs that can have forgotten one of b's holds.
// One that began beside a majority of members had no need to forget anything.
func (j *judge) epochsAfterOutage(b breach) []*epoch {
	return slices.DeleteFunc(slices.Clone(j.epochs), func(e *epoch) bool {
		return e == j.epochs[0] || e.at < b.start() || e.besideMajority || !j.outage.since(b.start())
	})
}
