package lane

import (
	"runtime"
	"sync"
	"time"

	"github.com/redfence/redfence/internal/engine/script"
)

// maxYields bounds how often a worker lets other goroutines add to a call.
const maxYields = 4

// Transport is the master at the end of a lane. Only Send may block.
type Transport interface {
	// Send makes a call, and waits for its end. The call has succeeded if the Failure has no error.
	Send(*Call) (Reply, Failure)
	// Down says why the master cannot be used.
	Down(error)
	// Overloaded says that the lane has become overloaded, or no longer is.
	Overloaded(bool)
}

// Lane runs a Machine. Its workers are the only goroutines that wait for the
// master, since a context does not end a read inside go-redis. There is one for
// each call in flight, and one idle worker stays.
type Lane struct {
	master    int
	transport Transport
	workers   *sync.WaitGroup
	wake      chan struct{} // for the idle worker
	stopped   chan struct{}

	mu      sync.Mutex
	machine *Machine
	// idle says that a worker waits on wake, and workerComing that one is on its way to look for a call.
	idle, workerComing bool
	overloaded         bool // as the transport was last told
	timer              *time.Timer
	armed              time.Time
	drained            chan struct{} // set by Close, until it is closed
	over               bool
}

// New returns the lane to the master with this index, which adds its goroutines to workers.
func New(master, mostCalls int, transport Transport, workers *sync.WaitGroup) *Lane {
	return &Lane{
		master: master, transport: transport, workers: workers, machine: NewMachine(master, mostCalls),
		wake: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
}

// Push queues operations. It never blocks, but may deliver a result before it returns.
func (l *Lane) Push(now time.Time, ops []script.Op) {
	l.mu.Lock()
	for _, op := range ops {
		l.machine.Push(now, op)
	}
	l.unlock(now)
}

// Watch has the master asked how it stands about once a second, from now on.
func (l *Lane) Watch() {
	now := time.Now()
	l.mu.Lock()
	l.machine.Watch(now)
	l.unlock(now)
}

// Close lets the lane send what it has, and returns a channel that is closed once it has.
func (l *Lane) Close() <-chan struct{} {
	drained := make(chan struct{})
	l.mu.Lock()
	l.machine.Close()
	l.drained = drained
	l.unlock(time.Now())
	return drained
}

// Stop follows Close. The lane then starts nothing more.
func (l *Lane) Stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.over = true
	close(l.stopped)
	if l.timer != nil {
		l.timer.Stop()
	}
}

// Pace returns how far away the master is, and how long it has kept the lane waiting.
func (l *Lane) Pace() (distance Distance, waited time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.machine.distance, l.machine.Waited(time.Now())
}

// Sheds is Machine.Sheds.
func (l *Lane) Sheds(deadline time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.machine.Sheds(time.Now(), deadline)
}

// unlock follows every event, and does what the machine now asks for.
func (l *Lane) unlock(now time.Time) {
	out := l.machine.Output()
	if !l.over {
		l.schedule(now)
	}
	if overloaded := l.machine.Overloaded(); overloaded != l.overloaded {
		l.overloaded = overloaded
		l.transport.Overloaded(overloaded)
	}
	l.mu.Unlock()
	if out.Down != nil {
		l.transport.Down(out.Down)
	}
	for _, outcome := range out.GivenUp {
		outcome.Op.Deliver(l.master, outcome.Result)
	}
}

func (l *Lane) schedule(now time.Time) {
	if !l.workerComing && l.machine.Due(now) {
		l.workerComing = true
		if l.idle {
			l.idle = false
			l.wake <- struct{}{}
		} else {
			l.workers.Go(l.work)
		}
	}
	// The timer is only ever moved to an earlier time, which a busy lane rarely needs.
	if at := l.machine.WakeAt(now); !at.IsZero() && (l.armed.IsZero() || at.Before(l.armed)) {
		l.armed = at
		if l.timer == nil {
			l.timer = time.AfterFunc(at.Sub(now), l.tick)
		} else {
			l.timer.Reset(at.Sub(now))
		}
	}
	if l.drained != nil && l.machine.Drained() {
		close(l.drained)
		l.drained = nil
	}
}

func (l *Lane) tick() {
	l.mu.Lock()
	now := time.Now()
	l.armed = time.Time{}
	if !l.over {
		l.machine.Tick(now)
	}
	l.unlock(now)
}

// work makes calls until there are none to make, and another worker is idle already.
func (l *Lane) work() {
	var last *Call
	for announced := true; ; {
		l.mu.Lock()
		if announced {
			l.gather()
			l.workerComing = false
		}
		if last != nil {
			l.machine.Recycle(last)
		}
		now := time.Now()
		last = nil
		if !l.over {
			last = l.machine.Next(now)
		}
		needless := last == nil && (l.idle || l.over)
		l.idle = l.idle || last == nil
		l.unlock(now)
		switch {
		case needless:
			return
		case last != nil:
			announced = l.send(last)
		default:
			select {
			case <-l.wake:
				announced = true
			case <-l.stopped:
				return
			}
		}
	}
}

// send makes a call, and delivers its results. It reports whether this worker is
// the one that looks for the next call, so that what those results lead to goes in it.
func (l *Lane) send(c *Call) (looksNext bool) {
	reply, failure := l.transport.Send(c)
	l.mu.Lock()
	now := time.Now()
	if failure.Err == nil {
		l.machine.Answered(now, c, reply)
	} else if !l.over {
		l.machine.Failed(now, c, failure)
	}
	looksNext = !l.workerComing
	l.workerComing = true
	l.unlock(now)
	if failure.Err == nil {
		c.Deliver(l.master, reply)
	}
	return looksNext
}

// gather lets the callers that one reply has woken add their operations, before
// a call to a distant master. Otherwise they would split over ever more calls.
func (l *Lane) gather() {
	m := l.machine
	for had, tries := 0, 0; tries < maxYields && m.backlog.len() > had && m.distance.window(2) > 1; tries++ {
		had = m.backlog.len()
		l.mu.Unlock()
		runtime.Gosched()
		l.mu.Lock()
	}
}
