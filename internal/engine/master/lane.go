package master

import (
	"runtime"
	"sync"
	"time"
)

const (
	// A failing master is probed after a quarter of the time that it has been
	// failing, but no sooner than minProbePause.
	minProbePause = 5 * time.Millisecond
	// heartbeat is the longest that a client goes without asking a master how it stands.
	heartbeat = time.Second
	// maxWorkers bounds the goroutines that a frozen master can hold.
	maxWorkers = 48
	maxYields  = 4
)

// lane is the path to one master. Requests that arrive together go out in one
// call, and a distant master has several calls in flight; two that have the
// same claim never are. Only its workers wait inside go-redis, where a context
// does not end a read.
//
// After a call fails or stalls, the lane sends empty calls until one succeeds,
// so that no claim goes to a dead master.
type lane struct {
	group  *Group
	index  int
	server *server
	wake   chan struct{} // for the parked worker
	steps  chan struct{} // bounds the calls that go around the lane

	mu       sync.Mutex
	backlog  backlog
	known    [counterCount]int64 // the master's counters are at least these
	distance distance
	calls    []*call // in flight and not stalled, oldest first
	spare    []*call
	workers  int
	starting bool // a worker is on its way to look for work
	parked   bool
	timer    *time.Timer
	armed    time.Time
	closing  bool
	drained  chan struct{}

	lastNumber   int64
	givenUp      int64 // the calls up to this one must not run, and the master has yet to be told
	refusing     bool  // writes
	lastStart    time.Time
	lastHeard    time.Time // how it stands, or that it does not answer; zero until the client watches
	failingSince time.Time
	nextProbe    time.Time
}

func newLane(group *Group, index int, server *server) *lane {
	l := &lane{
		group: group, index: index, server: server,
		wake: make(chan struct{}, 1), steps: make(chan struct{}, maxSteps), drained: make(chan struct{}),
	}
	l.backlog.master = index
	return l
}

// push queues operations, and answers those that will not be sent.
func (l *lane) push(ops []Op) {
	type answered struct {
		op     Op
		result result
	}
	unsent := make([]answered, 0, 1)
	l.mu.Lock()
	for _, op := range ops {
		if release, ok := op.(*Release); ok && release.Token != 0 {
			l.backlog.raise(release.Claim.counter, release.Token)
		}
		switch {
		case l.closing:
			unsent = append(unsent, answered{op, result{err: errClosed}})
		case needless(op, l.index):
			unsent = append(unsent, answered{op, result{unsent: true}})
		case !l.backlog.push(op):
			unsent = append(unsent, answered{op, result{err: errBacklog}})
		}
	}
	if !l.starting {
		l.schedule(time.Now())
	}
	l.mu.Unlock()
	for _, a := range unsent {
		a.op.deliver(l.index, a.result)
	}
}

// watch starts the heartbeat.
func (l *lane) watch() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lastHeard.IsZero() {
		l.lastHeard = time.Now()
		l.schedule(l.lastHeard)
	}
}

// nextCall is when the next call may start, if one is wanted. The caller holds mu.
func (l *lane) nextCall() (at time.Time, wanted bool) {
	window := l.distance.window(l.server.mostCalls())
	if !l.failingSince.IsZero() {
		window = 1
	}
	switch {
	case len(l.calls) >= window:
		return at, false
	case !l.backlog.ready():
		return l.lastHeard.Add(heartbeat), len(l.calls) == 0 && !l.lastHeard.IsZero() && !l.closing
	case !l.failingSince.IsZero() && !l.closing:
		return l.nextProbe, true
	case len(l.calls) > window/2:
		return l.lastStart.Add(l.distance.spacing(window)), true
	default:
		return at, true
	}
}

// schedule has a worker start the next call if it is due, and sets the timer
// for what is not. The caller holds mu.
func (l *lane) schedule(now time.Time) {
	if l.group.ctx.Err() != nil {
		return
	}
	if len(l.calls) > 0 {
		l.arm(l.calls[0].stallsAt, now)
	}
	switch at, wanted := l.nextCall(); {
	case !wanted || l.starting:
	case at.After(now):
		l.arm(at, now)
	case l.parked:
		l.parked, l.starting = false, true
		l.wake <- struct{}{}
	case l.workers < maxWorkers:
		l.workers, l.starting = l.workers+1, true
		l.group.workers.Go(l.work)
	}
	if l.closing && l.drained != nil && len(l.calls) == 0 && !l.backlog.ready() {
		close(l.drained)
		l.drained = nil
	}
}

// arm only moves the timer forward in time, which a busy lane rarely needs.
func (l *lane) arm(at, now time.Time) {
	if !l.armed.IsZero() && !at.Before(l.armed) {
		return
	}
	if l.armed = at; l.timer == nil {
		l.timer = time.AfterFunc(at.Sub(now), l.tick)
	} else {
		l.timer.Reset(at.Sub(now))
	}
}

// stalled is false once the group has stopped, when calls are left in the list. The caller holds mu.
func (l *lane) stalled(now time.Time) bool {
	return len(l.calls) > 0 && !now.Before(l.calls[0].stallsAt) && l.group.ctx.Err() == nil
}

func (l *lane) tick() {
	l.mu.Lock()
	now := time.Now()
	l.armed = time.Time{}
	stalled, probing := l.stalled(now), !l.failingSince.IsZero()
	l.mu.Unlock()
	if stalled {
		l.server.heal(l.group.ctx, ErrSilent)
		if probing {
			l.group.view.failed(l.index, ErrSilent)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stalled(now) {
		l.abandonCalls(now)
	}
	l.schedule(time.Now())
}

// work makes calls until there are none to make. One idle worker stays.
func (l *lane) work() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.gather(); l.group.ctx.Err() == nil; {
		now := time.Now()
		if at, wanted := l.nextCall(); wanted && !at.After(now) {
			if c := l.begin(now); c != nil {
				l.schedule(now)
				l.mu.Unlock()
				l.run(c)
				l.mu.Lock()
				l.spare = append(l.spare, c)
			}
			continue
		}
		l.schedule(now)
		if l.parked || l.starting {
			break
		}
		l.parked = true
		l.mu.Unlock()
		select {
		case <-l.wake:
		case <-l.group.ctx.Done():
		}
		l.mu.Lock()
		l.gather()
	}
	l.workers--
}

// gather lets the callers that one reply has woken add their requests, before a
// call to a distant master. Otherwise they would split over ever more calls.
// The caller holds mu, and has set starting.
func (l *lane) gather() {
	for had, tries := 0, 0; tries < maxYields && l.backlog.len() > had && l.distance.window(2) > 1; tries++ {
		had = l.backlog.len()
		l.mu.Unlock()
		runtime.Gosched()
		l.mu.Lock()
	}
	l.starting = false
}

// close lets the lane send what it has, and returns a channel that is closed once it has.
func (l *lane) close() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	drained := l.drained
	l.closing = true
	l.schedule(time.Now())
	return drained
}

func (l *lane) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
	}
}

// callAge is how long the master has kept the lane waiting.
func (l *lane) callAge() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case !l.failingSince.IsZero():
		return time.Since(l.failingSince)
	case len(l.calls) > 0:
		return time.Since(l.calls[0].start)
	default:
		return 0
	}
}

func (l *lane) measured() distance {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.distance
}
