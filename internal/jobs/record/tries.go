package record

import (
	"slices"
	"time"
)

const (
	// The pause before a due time is tried again doubles from the first to the last.
	firstPause = time.Second
	lastPause  = 5 * time.Minute
	// recentRuns is how many runs are kept, beside the last success and the last failure.
	recentRuns = 5
)

// Start records a try before it starts, so that a crash counts as one. It returns the run with its Tries.
func (r *Record) Start(run Run) Run {
	if o := r.owed(run.Due); o != nil {
		o.Tries++
		run.Tries = o.Tries
	} else if before := r.LastRun(func(other Run) bool { return other.Due == run.Due }); before != nil && before.IsFailure() {
		run.Tries = before.Tries + 1
	} else {
		run.Tries = 1
	}
	r.Runs = append(r.Runs, run)
	r.trimRuns()
	return run
}

func (r *Record) trimRuns() {
	success, failure := r.LastRun(Run.IsSuccess), r.LastRun(Run.IsFailure)
	var kept []Run
	for i := range r.Runs {
		if run := &r.Runs[i]; run == success || run == failure || len(r.Runs)-i <= recentRuns {
			kept = append(kept, *run)
		}
	}
	r.Runs = kept
}

// RunOf returns the run under the lock with this ID, or nil.
func (r *Record) RunOf(holder string) *Run {
	return r.LastRun(func(run Run) bool { return run.Holder == holder })
}

// Finish records the end of a run that Start returned. A time that has failed is given up
// if it has had so many tries, unless that is 0. A second call for one run changes nothing.
//
// It needs no lock. A success is true even if it is told late, and then spares the time another run.
func (r *Record) Finish(run Run, tries int, c Clock) (news News) {
	known := r.RunOf(run.Holder)
	wasOpen := known != nil && known.IsOpen()
	if known != nil && (wasOpen || known.Result == Unfinished || run.IsSuccess()) {
		*known = run
	}
	// An operator may have asked for the time again while it ran. That has no tries yet, and stands.
	o := r.owed(run.Due)
	isAskedAgain := o != nil && o.Asked != 0 && o.Tries == 0
	switch {
	case run.IsSuccess():
		if r.Done.add(run.Due); !isAskedAgain {
			r.settle(run.Due)
		}
	case o == nil || !wasOpen || o.Tries == 0:
	case run.Result == Interrupted:
		o.Tries--
	case tries > 0 && o.Tries >= tries:
		r.settle(run.Due)
		news.GivenUp++
	default:
		const doublings = 16 // enough to pass the last pause, and too few to overflow
		o.Ready = c.Now.Add(min(firstPause<<min(o.Tries-1, doublings), lastPause))
	}
	return news
}

// CloseCrashed ends the runs of earlier holders of the job's lock.
func (r *Record) CloseCrashed(holder string, tries int, c Clock, news *News) {
	for _, run := range slices.Clone(r.Runs) {
		if run.IsOpen() && run.Holder != holder {
			run.Result, run.Error = Unfinished, "its process died, or lost the job's lock"
			news.GivenUp += r.Finish(run, tries, c).GivenUp
			news.Crashed = append(news.Crashed, run)
		}
	}
}

// Withdraw takes back the start of a run whose function has not been called.
func (r *Record) Withdraw(holder string, wasDone bool) {
	run := r.RunOf(holder)
	if run == nil {
		return
	}
	// After a loss of data, another caller may have been given the same time.
	if wasDone && r.LastRun(func(other Run) bool {
		return other.Due == run.Due && other.Holder != holder && other.Start >= run.Start
	}) == nil {
		r.Done.remove(run.Due)
	}
	if o := r.owed(run.Due); o != nil && run.IsOpen() {
		o.Tries = max(0, o.Tries-1)
	}
	r.Runs = slices.DeleteFunc(r.Runs, func(other Run) bool { return other.Holder == holder })
}
