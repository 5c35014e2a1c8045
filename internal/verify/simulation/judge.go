package simulation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/verify/promise"
)

// Check names something that schedules are checked for. doc.go explains the general ones.
type Check string

// The checks of every schedule.
const (
	OneHolder     Check = "P1"
	TokensRise    Check = "P2"
	Fenced        Check = "P3"
	TokensSurvive Check = "P5"
	SlotRunsOnce  Check = "once"
	SlotFinishes  Check = "ensure"
	TermsRise     Check = "terms"
	Heals         Check = "heals"
	NamesFree     Check = "names-free"
	LockKept      Check = "lock-kept"
)

// The checks of single scenarios.
const (
	FastestMajority  Check = "P4"
	RecoverWaits     Check = "recover-waits"
	RecoverKeeps     Check = "recover-keeps-locks"
	ResizeSafe       Check = "G2"
	ResizeKeepsLocks Check = "G2-keeps-locks"
	ResizeFinishes   Check = "G2-finishes"
	ShutdownWaits    Check = "shutdown-waits"
	Succession       Check = "succession"
	ReadersShare     Check = "readers-share"
	SlotsUsed        Check = "slots-used"
	CloseReleases    Check = "close-releases"
	SplitFailover    Check = "G1-split-failover"
	WrongAddress     Check = "G1-wrong-address"
	SeatPinned       Check = "G1-pinned"
	ListsDiffer      Check = "G1"
	FailoverAndBack  Check = "failover-and-back"
	NoSecondFounding Check = "G3"
	RestartNoticed   Check = "G4-notices"
	RepairKeepsLocks Check = "G4-keeps-locks"
	RepairRevivesNo  Check = "G4-revives-none"
	RepairFinishes   Check = "G4-finishes"
	DropSurvived     Check = "silent-drop"
	WakeUpsResume    Check = "dead-subscription"
	FailoverFollowed Check = "readonly"
	LossReported     Check = "loss-reported"
	CauseNamed       Check = "cause-named"
	NothingStranded  Check = "nothing-stranded"
	FewRounds        Check = "few-rounds"
	ForceUnsticks    Check = "force-recovers"
	ObserverHarmless Check = "slow-observer"
	OverloadKeeps    Check = "overload-keeps-locks"
	OverloadWorks    Check = "overload-goodput"
	OverloadNamed    Check = "overload-named"
	NarrowKeeps      Check = "narrow-keeps-locks"
	SentOnce         Check = "sent-once"
	PausesGrow       Check = "pauses-grow"
)

// Violation is a check that failed while its conditions held.
type Violation struct {
	Check  Check
	At     time.Duration
	Detail string
}

func (v Violation) String() string { return fmt.Sprintf("%s at %v: %s", v.Check, v.At, v.Detail) }

// period is when something was last the case.
type period struct {
	ongoing, ever bool
	last          time.Duration
}

func (p *period) touch(at time.Duration) { p.ever, p.last = true, max(p.last, at) }

func (p *period) set(now time.Duration, ongoing bool) {
	if p.ongoing || ongoing {
		p.touch(now)
	}
	p.ongoing = ongoing
}

func (p *period) since(start time.Duration) bool { return p.ongoing || (p.ever && p.last >= start) }

// judge sees what callers are told, and the faults from which excuses.go establishes what excuses a breach.
type judge struct {
	holds     map[string][]*hold
	runs      map[int64]*hold  // of Once, by slot
	succeeded map[int64]bool   // the slots of Ensure whose function has
	finished  map[int64]finish // those for which a call has said so
	guard     fencing.Memory
	marks     map[string]fencing.Token // the highest token that each resource has served

	founded     bool
	outage      period // non-members are a majority of some client's list, or a recovery is forced
	forcing     int
	resizing    bool                // lists do not show who votes, so the scenario says when there is an outage
	absent      map[*master]*period // it is no member
	displaced   map[string]bool     // the addresses whose seats a wrong list has given to another server
	forwardJump period
	epochs      []*epoch
	forced      map[string][]*period // calls of ForceRelease
	forcedOut   map[string][]ousting // when a master obeyed one

	// blame replaces the check of a broken P1, P2 or Once, in a scenario about a further promise.
	blame Check
	// despiteOutage says that the scenario leaves a trace of the group and of its longest lease.
	// The judge then does not take the masters' word that there is none, since the code under test wrote it.
	despiteOutage bool
}

// finish is the call that ran a slot of Ensure, and when it returned.
type finish struct {
	*hold
	at time.Duration
}

func newJudge() judge {
	return judge{
		holds: map[string][]*hold{}, runs: map[int64]*hold{}, marks: map[string]fencing.Token{},
		succeeded: map[int64]bool{}, finished: map[int64]finish{},
		displaced: map[string]bool{},
		absent:    map[*master]*period{}, forced: map[string][]*period{}, forcedOut: map[string][]ousting{},
	}
}

// blame counts a second holder, a token out of order or a repeated slot against check.
func (w *world) blame(check Check) { w.locked(func() { w.judge.blame = check }) }

// blameDespiteOutage is blame, in a scenario whose clients can always know of the group and its leases.
func (w *world) blameDespiteOutage(check Check) {
	w.locked(func() { w.judge.blame, w.judge.despiteOutage = check, true })
}

func (w *world) expect(check Check, met bool, format string, args ...any) {
	if !met {
		w.locked(func() { w.violateLocked(check, format, args...) })
	}
}

func (w *world) violateLocked(check Check, format string, args ...any) {
	v := Violation{Check: check, At: w.now(), Detail: fmt.Sprintf(format, args...)}
	w.logLocked("VIOLATION of %s: %s", v.Check, v.Detail)
	w.result.Violations = append(w.result.Violations, v)
}

func (w *world) violated() (found bool) {
	w.locked(func() { found = len(w.result.Violations) > 0 })
	return found
}

func majority(n int) int { return n/2 + 1 }

func outsidersLocked(list []*master) (count int) {
	for _, m := range list {
		if !m.memberLocked() {
			count++
		}
	}
	return count
}

// countMembersLocked follows every change of a membership or of a list.
func (w *world) countMembersLocked() {
	j := &w.judge
	lost := func(list []*master) bool { return outsidersLocked(list) >= majority(len(list)) }
	j.founded = j.founded || len(w.group)-outsidersLocked(w.group) >= majority(len(w.group))
	outage := lost(w.group) || slices.ContainsFunc(w.clients, func(c *client) bool { return !c.closed && lost(c.mastersLocked()) })
	if !j.resizing {
		j.outage.set(w.now(), (j.founded && outage) || j.forcing > 0)
	}
	for _, m := range w.masters {
		if j.absent[m] == nil {
			j.absent[m] = &period{}
		}
		j.absent[m].set(w.now(), !m.memberLocked())
	}
}

// exposed reports whether something has happened since h was asked for that may cost it its lock.
// That is no excuse for a second holder.
func (j *judge) exposed(h *hold) bool {
	return (j.outage.since(h.start) && !j.despiteOutage) || j.forwardJump.since(h.start) ||
		slices.ContainsFunc(j.forced[h.name], func(p *period) bool { return p.since(h.start) })
}

// granted judges a new hold. A renewal leaves no gap, so it needs a check only after a forced release.
func (w *world) granted(h *hold) {
	j := &w.judge
	w.locked(func() {
		earlier := j.holds[h.resource()]
		h.won, h.longest = w.now(), max(h.longest, h.lease.ttl)
		h.client.longest = max(h.client.longest, h.lease.ttl)
		j.holds[h.resource()] = append(earlier, h)
		w.logLocked("%s holds %q", h, h.resource())
		w.result.Reached[h.what]++
		if h.slot >= max(h.lease.limit, 1) {
			w.violateLocked(OneHolder, "%s has slot %d of %d", h, h.slot, h.lease.limit)
		} else if h.slot > 0 {
			w.result.Reached["further slot"]++
		}
		for _, other := range earlier {
			w.checkTokensLocked(other, h)
		}
	})
	w.checkOverlaps(h)
}

// checkOverlaps compares h with every other hold of its resource.
func (w *world) checkOverlaps(h *hold) {
	var all []*hold
	w.locked(func() { all = w.judge.holds[h.resource()] })
	// The clock stands still while this goroutine runs.
	for _, other := range all {
		if other != h && other.valid() && h.valid() {
			w.locked(func() { w.checkOverlapLocked(other, h) })
		}
	}
}

func (w *world) checkOverlapLocked(earlier, later *hold) {
	if earlier.won > later.won {
		earlier, later = later, earlier
	}
	b := breach{promise: promise.OneHolder, earlier: earlier, later: later}
	switch {
	case earlier.lease.shared && later.lease.shared:
		w.result.Reached["readers together"]++
	case b.either(func(h *hold) bool { return w.judge.forcedSince(h, w.now()-h.longest) }):
		w.result.Reached["a forced holder uses up its lease"]++
	default:
		w.breachLocked(b, OneHolder, "%s holds %q while %s does", later, later.name, earlier)
	}
}

func (h *hold) hasOwnToken() bool { return !h.resumed && !h.lease.shared }

func (w *world) checkTokensLocked(earlier, h *hold) {
	j := &w.judge
	concurrent := earlier.won >= h.start
	if !h.hasOwnToken() || !earlier.hasOwnToken() || h.token > earlier.token || (h.token < earlier.token && concurrent) {
		return
	}
	// All clients share one wall clock, so the condition of P5 always holds.
	check := TokensRise
	if j.outage.since(min(h.start, earlier.start)) {
		check = TokensSurvive
	}
	w.breachLocked(breach{promise: promise.TokensRise, earlier: earlier, later: h}, check, "%s got %q after %s", h, h.name, earlier)
}

func (w *world) ran(h *hold, slot int64) {
	w.locked(func() {
		j := &w.judge
		w.logLocked("%s runs slot %d", h, slot)
		if earlier := j.runs[slot]; earlier != nil {
			b := breach{promise: promise.JobsRunOnce, earlier: earlier, later: h, slot: slot}
			w.breachLocked(b, SlotRunsOnce, "%s runs slot %d of %q, as %s did", h, slot, h.name, earlier)
		}
		j.runs[slot] = h
	})
}

// starts judges a run of Ensure. One whose lock is the older may start late, beside the run that finishes.
func (w *world) starts(h *hold, slot int64) {
	w.locked(func() {
		w.logLocked("%s runs slot %d", h, slot)
		if done, ok := w.judge.finished[slot]; ok && h.token > done.token {
			b := breach{promise: promise.JobsRunOnce, earlier: done.hold, later: h, slot: slot}
			w.breachLocked(b, SlotFinishes, "%s runs slot %d, which %s finished at %v", h, slot, done.hold, done.at)
		}
	})
}

// ensured judges a call of Ensure that says that the slot is done. h is nil if it did not run.
func (w *world) ensured(h *hold, slot int64) {
	w.locked(func() {
		if !w.judge.succeeded[slot] {
			w.violateLocked(SlotFinishes, "slot %d counts as done, though no run has succeeded", slot)
		}
		if h != nil {
			w.judge.finished[slot] = finish{hold: h, at: w.now()}
		}
	})
}

// write uses the guarded resource of h's name, whether or not h is still valid.
func (w *world) write(h *hold) {
	if h.lease.shared {
		return
	}
	j, resource := &w.judge, h.resource()
	err := j.guard.Do(context.Background(), resource, h.token, func(context.Context) error {
		w.locked(func() {
			if h.token < j.marks[resource] {
				w.violateLocked(Fenced, "%s wrote to %q after token %d", h, resource, j.marks[resource])
			}
			j.marks[resource] = h.token
		})
		return nil
	})
	if err != nil {
		w.reach("stale write refused")
	}
}

// checkKept is called as a holder finishes. It must still have a renewed lock
// if a majority were members, and within its reach, all along.
func (w *world) checkKept(h *hold) {
	if h.lease.fixed || h.lease.ttl < second || h.valid() {
		return
	}
	w.locked(func() {
		sound := 0
		for _, l := range h.client.links {
			if !l.trouble.since(h.start-aftermath) && !l.master.trouble.since(h.start-aftermath) && !w.judge.absent[l.master].since(h.start) {
				sound++
			}
		}
		if sound >= majority(len(h.client.links)) && !h.client.closed && !w.judge.resizing && !w.judge.exposed(h) {
			w.violateLocked(cmp.Or(w.judge.blame, LockKept), "%s lost %q with %d sound masters", h, h.name, sound)
		}
	})
}
