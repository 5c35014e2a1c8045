package simulation

import (
	"iter"
	"slices"
	"time"
)

// scheduler runs events in the order of a virtual clock. Only one event or
// process runs at a time, so a schedule depends on nothing but its seed.
type scheduler struct {
	now    time.Duration
	events []*event // the next is last
}

type event struct {
	at  time.Duration
	run func()
}

func (s *scheduler) after(delay time.Duration, run func()) *event {
	e := &event{at: s.now + max(delay, 0), run: run}
	// Most events are due soon, so the search starts at the near end.
	i := len(s.events)
	for i > 0 && s.events[i-1].at <= e.at {
		i--
	}
	s.events = slices.Insert(s.events, i, e)
	return e
}

func (s *scheduler) cancel(e *event) {
	if i := slices.Index(s.events, e); i >= 0 {
		s.events = slices.Delete(s.events, i, i+1)
	}
}

// drain returns when no event is left, and so every process has ended.
func (s *scheduler) drain() {
	for len(s.events) > 0 {
		last := len(s.events) - 1
		e := s.events[last]
		s.events, s.now = s.events[:last], e.at
		e.run()
	}
}

// process is a coroutine, which lets blocking code such as quorum.Repair run on the virtual clock.
type process struct {
	scheduler *scheduler
	park      func(struct{}) bool
	resume    func()
	alarm     *event
}

func (s *scheduler) spawn(body func(*process)) {
	p := &process{scheduler: s}
	next, _ := iter.Pull(func(yield func(struct{}) bool) {
		p.park = yield
		body(p)
	})
	p.resume = func() { next() } // a parked process always has an alarm, so it runs to its end
	s.after(0, p.resume)
}

func (p *process) sleep(d time.Duration) {
	p.alarm = p.scheduler.after(d, p.resume)
	p.park(struct{}{})
}

// wait is one interruptible sleep. Whatever comes after it has ended cannot disturb a later one.
type wait struct {
	process *process
	asleep  bool
	over    bool
}

func (w *wait) atMost(d time.Duration) {
	if !w.over {
		w.asleep = true
		w.process.sleep(d)
	}
	w.asleep, w.over = false, true
}

// endIn brings the end of the wait forward.
func (w *wait) endIn(d time.Duration) {
	p := w.process
	if d == 0 {
		w.over = true
	}
	if w.asleep && p.scheduler.now+d < p.alarm.at {
		p.scheduler.cancel(p.alarm)
		p.alarm = p.scheduler.after(d, p.resume)
	}
}
