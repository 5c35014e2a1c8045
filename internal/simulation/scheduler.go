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
	// Coroutines are used again, since under -race each new one costs memory for good.
	spare []*process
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
	scheduler    *scheduler
	park         func(struct{}) bool
	body         func(*process)
	resume, stop func()
	alarm        *event
}

func (s *scheduler) spawn(body func(*process)) {
	if len(s.spare) == 0 {
		s.spare = append(s.spare, s.newProcess())
	}
	last := len(s.spare) - 1
	p := s.spare[last]
	s.spare, p.body = s.spare[:last], body
	s.after(0, p.resume)
}

func (s *scheduler) newProcess() *process {
	p := &process{scheduler: s}
	next, stop := iter.Pull(func(yield func(struct{}) bool) {
		for p.park = yield; ; {
			p.body(p)
			s.spare = append(s.spare, p)
			if !yield(struct{}{}) {
				return
			}
		}
	})
	p.resume, p.stop = func() { next() }, stop
	return p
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
