package simulation

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/quorum"
)

const (
	surveyLimit = time.Second
	repairPause = 250 * time.Millisecond
	// maxStall is long enough for another client to do a whole repair meanwhile.
	maxStall = 3 * quorum.RoundLimit
	// epoch is the wall clock when a schedule starts, in Unix microseconds.
	epoch = 1_800_000_000_000_000
)

var errSilent = errors.New("no answer")

// notice starts a repair in the background, unless the client has one.
func (c *client) notice() {
	w := c.world
	if c.repairing || w.calm() {
		return
	}
	c.repairing = true
	w.spawn(func(p *process) {
		for !w.calm() {
			plan := c.repair(p, w.happens(w.force)).Plan
			if plan.Case == quorum.Whole {
				break
			}
			p.sleep(max(plan.Wait, min(repairPause, w.idle)))
		}
		c.repairing = false
	})
}

func (c *client) repair(p *process, force bool) quorum.Progress {
	masters := c.world.flaw.spoil(&repairer{client: c, process: p, force: force})
	return quorum.Repair(context.Background(), masters, len(c.world.masters), force)
}

// repairer is the quorum.Masters of one call of quorum.Repair.
type repairer struct {
	*client
	process *process
	force   bool

	earlier, latest []quorum.Status // the last two surveys, as the masters gave them
}

// call runs step on a master. A call that times out may still run.
func (r *repairer) call(index int, what string, delay time.Duration, step func(*master) error) error {
	w, m := r.world, r.world.masters[index]
	if w.happens(w.lost / 8) {
		return errSilent
	}
	err, answer := errSilent, &wait{process: r.process}
	w.after(delay+w.latency(w.slow/16), func() {
		result := errSilent
		if w.now >= m.upAt {
			result = step(m)
		}
		if w.trace != nil {
			w.log("m%d runs for c%d: %s: error=%v", index, r.index, what, result)
		}
		if !answer.over && !w.happens(w.lost/8) {
			err = result
			answer.endIn(w.latency(0))
		}
	})
	answer.atMost(quorum.RoundLimit)
	return err
}

// checked is a call that does nothing unless the master is still as ref says.
func (r *repairer) checked(ref quorum.Ref, what string, delay time.Duration, step func(*master)) error {
	return r.call(ref.Master, what, delay, func(m *master) error {
		if !m.matches(ref) {
			r.world.reach(StaleStep)
			return quorum.ErrMoved
		}
		step(m)
		return nil
	})
}

// stall is the delay of a step that writes, which is where being late can do harm.
func (r *repairer) stall(weight float64) time.Duration {
	// One client is spared, to overtake the others.
	if r.index == 0 || !r.world.happens(r.world.stall*weight) {
		return 0
	}
	return r.world.upTo(maxStall)
}

func (r *repairer) Survey(context.Context, quorum.Set) []quorum.Status {
	w := r.world
	statuses, pending := make([]quorum.Status, len(w.masters)), len(w.masters)
	answers := &wait{process: r.process}
	for i, m := range w.masters {
		statuses[i].Err = errSilent
		w.after(w.latency(w.slow/8), func() {
			if !answers.over && w.now >= m.upAt && !w.happens(w.lost) {
				statuses[i] = m.status()
			}
			if pending--; pending == 0 {
				answers.endIn(0)
			}
		})
	}
	answers.atMost(surveyLimit)
	if w.trace != nil {
		w.log("c%d surveys: %+v", r.index, statuses)
	}
	r.earlier, r.latest = r.latest, slices.Clone(statuses)
	r.process.sleep(w.latency(0) + r.stall(0.5))
	return statuses
}

func (r *repairer) Mark(_ context.Context, index int) (status quorum.Status) {
	nonce := r.newID()
	if err := r.call(index, "mark", r.stall(0.05), func(m *master) error {
		m.mark(nonce)
		status = m.status()
		return nil
	}); err != nil {
		status = quorum.Status{Err: err}
	}
	r.latest[index] = status
	return status
}

func (r *repairer) Admit(_ context.Context, target quorum.Ref, admission quorum.Admission) error {
	kind := r.kind(target, admission)
	if kind == Found || kind == Recover || kind == ForcedRecover {
		r.world.checker.restarts(r.seen(), r.force)
	}
	return r.checked(target, "admit: "+string(kind), r.stall(0.1), func(m *master) {
		r.world.reach(kind)
		m.admit(admission)
		r.world.afterAdmission()
	})
}

func (r *repairer) Scan(_ context.Context, source quorum.Ref, cursor string) (page quorum.Page, next string, err error) {
	name := 0
	if cursor != "" {
		name = nameOf(cursor)
	}
	if name+1 < r.world.names {
		next = keyOf(name + 1)
	}
	err = r.checked(source, "scan", 0, func(m *master) { page = m.page(name) })
	return page, next, err
}

func (r *repairer) Leases(_ context.Context, source quorum.Ref, keys []string) (leases []quorum.Lease, err error) {
	err = r.checked(source, "leases", r.stall(0.02), func(m *master) {
		for _, key := range keys {
			leases = append(leases, m.view(key))
		}
	})
	return leases, err
}

func (r *repairer) Counters(_ context.Context, source quorum.Ref) (counters []quorum.Counter, err error) {
	err = r.checked(source, "counters", 0, func(m *master) { counters = m.storedCounters() })
	return counters, err
}

func (r *repairer) Merge(_ context.Context, target quorum.Ref, page quorum.Page) error {
	delay := r.stall(0.05)
	if len(page.Leases) > 0 {
		delay = r.stall(2)
	}
	if r.world.flaw == LateCopy {
		return r.call(target.Master, "merge", delay, func(m *master) error { return mergeEvenIfLate(m, target, page) })
	}
	return r.checked(target, "merge", delay, func(m *master) { m.merge(page) })
}

func (r *repairer) Reserve(_ context.Context, target quorum.Ref) error {
	return r.call(target.Master, "reserve", 0, func(m *master) error {
		if !m.matches(target) {
			return quorum.ErrMoved
		}
		return m.reserve(r.index)
	})
}

func (r *repairer) Sleep(_ context.Context, d time.Duration) error {
	r.process.sleep(scale(d, 1/r.rate))
	return nil
}

func (r *repairer) Clock() int64 {
	clock := epoch + (r.world.now + r.skew).Microseconds()
	r.world.checker.readsClock(clock, r.force)
	return clock
}

func (r *repairer) seen() []quorum.Status { return slices.Concat(r.earlier, r.latest) }

// kind tells which case an admission belongs to.
func (r *repairer) kind(target quorum.Ref, admission quorum.Admission) Milestone {
	outsiders := 0
	for _, s := range r.latest {
		if s.Member && slices.Contains(s.Cohort, target.Nonce) {
			return Adopt
		}
		if s.Outsider() {
			outsiders++
		}
	}
	switch {
	case admission.Cohort == nil:
		return Rejoin
	case blank(r.seen()):
		return Found
	case outsiders < quorum.Size(len(r.latest)):
		return ForcedRecover
	default:
		return Recover
	}
}

// blank reports whether no master shows past membership.
func blank(statuses []quorum.Status) bool {
	return !slices.ContainsFunc(statuses, func(s quorum.Status) bool { return s.Past })
}
