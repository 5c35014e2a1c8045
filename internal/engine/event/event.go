// Package event takes what a client does to its observers. Users' code runs on
// the caller's goroutine or on this package's, and never on one that keeps time
// or talks to a master.
package event

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxQueued bounds the renewals and changes of health that wait for a stuck
	// observer. Losses are bounded by the locks that are held, and never dropped.
	maxQueued = 1 << 16
	// patience is how long anyone waits for an observer's other work.
	patience = 100 * time.Millisecond
)

// Kind says what an Event is about.
type Kind string

// The kinds, which package redlock documents.
const (
	Acquire Kind = "acquire"
	Renew   Kind = "renew"
	Release Kind = "release"
	Loss    Kind = "loss"
	Master  Kind = "master"
)

// The kinds that only the log and the module's own observers get.
const (
	// Pause says that a Recover has begun for the cause in Detail, and will take Wait.
	Pause Kind = "pause"
	// Outage says that too few masters have voted for a while, and that no Recover is about to end that.
	Outage Kind = "outage"
	// Resumption ends a Pause or an Outage.
	Resumption Kind = "resumption"
	// Flush says that the group that the client knew is gone, and that a new one has been founded.
	Flush Kind = "flush"
	// JobSuccess says that a run has succeeded, and JobDue that Due is the earliest time that has yet to.
	JobSuccess Kind = "job success"
	JobDue     Kind = "job due"
	// JobFailure says that the try numbered Count of a job's Due time has failed with the text in Detail, and perhaps a Stack.
	JobFailure Kind = "job failure"
	// JobGivenUp says that Count due times of a job will never succeed, and JobSuperseded that a later one runs in their place.
	JobGivenUp    Kind = "job given up"
	JobSuperseded Kind = "job superseded"
	// JobSkipped says that a caller's Due time was not run, for the reason in Detail.
	JobSkipped Kind = "job skipped"
	// JobClock says, in Detail, that this machine and the masters disagree on the time.
	JobClock Kind = "job clock"
	// JobUnheard says that a job was changed while no instance was waiting for it.
	JobUnheard Kind = "job unheard"
	// JobBegun says that a job's schedule had no record, so that only the times after Due will run.
	JobBegun Kind = "job begun"
	// JobBlocked says that Err keeps a scheduled job from running.
	JobBlocked Kind = "job blocked"
	// WorkBegun says that this process takes part in an election or a set of partitions, which has Count parts.
	WorkBegun Kind = "work begun"
	// WorkOwned says that it runs the function for Count more of the parts, or fewer if that is negative.
	WorkOwned Kind = "work owned"
	// WorkEnded says that it takes part no longer, with Err if a failure is the reason.
	WorkEnded Kind = "work ended"
	// PartitionFailure says that the function for the partition numbered Count has ended by itself, perhaps with
	// Err and a Stack, and is called again after Wait.
	PartitionFailure Kind = "partition failure"
	// PartitionsDisputed says, in Err, that other instances have another number of partitions.
	PartitionsDisputed Kind = "partitions disputed"
)

// Event is something that a client did or saw.
type Event struct {
	Kind     Kind
	Start    time.Time
	Duration time.Duration
	Err      error

	Name   string
	Token  int64
	Rounds int
	Queued bool

	Master string
	Group  string
	Seats  int
	Blind  bool
	// New says that the group has yet to be founded, so that a master is expected not to vote.
	New bool

	Detail string
	Stack  string
	Wait   time.Duration
	Due    time.Time
	Count  int
}

// IsOfLock reports whether the kind is about one lock.
func (k Kind) IsOfLock() bool { return k == Acquire || k == Renew || k == Release || k == Loss }

// Bus delivers a client's one stream of events.
type Bus struct {
	observe    func(context.Context, Event)
	ofLocks    bool
	lastHealth atomic.Pointer[Pending]

	mu    sync.Mutex
	queue []*Pending
	idle  chan struct{} // nil unless the goroutine runs; closed when it ends
}

// NewBus returns a bus that calls observe. Without ofLocks it drops the events of single locks, which then cost nothing.
func NewBus(observe func(context.Context, Event), ofLocks bool) *Bus {
	return &Bus{observe: observe, ofLocks: ofLocks}
}

func (b *Bus) drops(kind Kind) bool { return !b.ofLocks && kind.IsOfLock() }

// Now reads the clock only if someone observes locks.
func (b *Bus) Now() time.Time {
	if !b.ofLocks {
		return time.Time{}
	}
	return time.Now()
}

// Report delivers an event of the caller's own call.
func (b *Bus) Report(ctx context.Context, e Event) {
	if b.drops(e.Kind) {
		return
	}
	e.Duration = time.Since(e.Start)
	// What the call learnt of the masters comes first, if the observer keeps up.
	if health := b.lastHealth.Load(); health != nil {
		select {
		case <-health.done:
		case <-time.After(time.Until(health.event.Start.Add(patience))):
		}
		b.lastHealth.CompareAndSwap(health, nil)
	}
	b.observe(ctx, e)
}

// Pending is an event that waits for the bus's goroutine.
type Pending struct {
	bus   *Bus
	ctx   context.Context
	event Event
	taken atomic.Bool
	done  chan struct{}
}

// Deliver returns once the observers have had the event, and delivers it if no one has begun to.
func (p *Pending) Deliver() {
	if p != nil {
		p.take()
		<-p.done
	}
}

func (p *Pending) take() {
	if !p.taken.Swap(true) {
		defer close(p.done)
		p.bus.observe(p.ctx, p.event)
	}
}

// Post queues an event, and never blocks. It returns nil if no one will get it.
func (b *Bus) Post(ctx context.Context, e Event) *Pending {
	if b.drops(e.Kind) {
		return nil
	}
	e.Duration = time.Since(e.Start)
	p := &Pending{bus: b, ctx: ctx, event: e, done: make(chan struct{})}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queue) >= maxQueued && e.Kind != Loss {
		return nil
	}
	b.queue = append(b.queue, p)
	if e.Kind == Master {
		b.lastHealth.Store(p)
	}
	if b.idle == nil {
		b.idle = make(chan struct{})
		go b.run()
	}
	return p
}

func (b *Bus) run() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.queue) > 0 {
		next := b.queue[0]
		b.queue[0], b.queue = nil, b.queue[1:]
		b.mu.Unlock()
		next.take()
		b.mu.Lock()
	}
	close(b.idle)
	b.idle, b.queue = nil, nil
}

// Flush waits up to limit for what is queued.
func (b *Bus) Flush(limit time.Duration) {
	b.mu.Lock()
	idle := b.idle
	b.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-time.After(limit):
		}
	}
}
