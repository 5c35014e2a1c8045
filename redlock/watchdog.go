package redlock

import (
	"container/heap"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/redfence/redfence/internal/master"
	"github.com/redfence/redfence/internal/quorum"
)

const (
	// maxRenewals bounds one round of renewals, so that acquires are not stuck behind it.
	maxRenewals = 2048
	// maxRenewalPause is the longest pause before a failed renewal is tried again.
	maxRenewalPause = 250 * time.Millisecond
	// timerSlack ends a context early enough for a timer that fires late.
	timerSlack = time.Millisecond
)

// watchdog renews and expires all holds of a client, with two goroutines: one
// keeps time, and never waits for a master; the other sends the renewals.
type watchdog struct {
	client   *Client
	rearm    chan struct{}
	work     chan struct{}
	routines sync.WaitGroup

	mu      sync.Mutex // taken after a hold's
	alarms  alarms
	armed   time.Time // when the timer fires; zero if it is not set
	pending []*hold   // due for renewal, each at most once
}

// alarm is a hold's place in the watchdog.
type alarm struct {
	due      time.Time
	position int // in the heap, plus one; 0 if it is not there
	renewing bool
}

func newWatchdog(c *Client) *watchdog {
	return &watchdog{client: c, rearm: make(chan struct{}, 1), work: make(chan struct{}, 1)}
}

func (w *watchdog) start() {
	w.routines.Go(w.keepTime)
	w.routines.Go(w.renew)
}

// stop gives up every hold. The client is closed, so no new one can begin.
func (w *watchdog) stop() {
	w.routines.Wait()
	w.mu.Lock()
	holds := slices.Clone(w.alarms)
	w.mu.Unlock()
	for _, h := range holds {
		_ = h.lose(errAbandoned) // its Lock reports it
	}
}

// nextAlarm is when h is next renewed or, failing that, ends. The caller holds h.mu.
func (h *hold) nextAlarm() time.Time {
	if h.fixed || h.atLimit() {
		return h.lastAlarm()
	}
	due := h.deadline.Add(quorum.Drift(h.ttl) - h.ttl/3*2)
	// Rounded down to a grid, so that holds come due together and share a call.
	return earlier(due.Add(-time.Duration(due.UnixNano())%(h.ttl/64)), h.lastAlarm())
}

func (h *hold) lastAlarm() time.Time { return h.deadline.Add(-timerSlack) }

func (w *watchdog) set(h *hold, due time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	h.due = due
	if h.position == 0 {
		heap.Push(&w.alarms, h)
	} else {
		heap.Fix(&w.alarms, h.position-1)
	}
	// Most holds are released long before the timer fires, so it is rarely moved.
	if w.armed.IsZero() || due.Before(w.armed) {
		w.armed = due
		signal(w.rearm)
	}
}

func (w *watchdog) clear(h *hold) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if h.position != 0 {
		heap.Remove(&w.alarms, h.position-1)
	}
}

func (w *watchdog) keepTime() {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
		case <-w.rearm:
		case <-w.client.closed:
			return
		}
		for h := w.nextDue(timer); h != nil; h = w.nextDue(timer) {
			w.ring(h)
		}
		signal(w.work)
	}
}

// nextDue returns a hold whose alarm is due. If there is none, it sets the timer.
func (w *watchdog) nextDue(timer *time.Timer) *hold {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	if len(w.alarms) > 0 && !w.alarms[0].due.After(now) {
		return w.alarms[0]
	}
	if !w.armed.After(now) {
		w.armed = time.Time{}
		if len(w.alarms) == 0 {
			return nil
		}
		w.armed = w.alarms[0].due
	}
	timer.Reset(w.armed.Sub(now))
	return nil
}

// ring ends h if its lease is over, or else queues it for renewal.
func (w *watchdog) ring(h *hold) {
	h.mu.Lock()
	now := time.Now()
	over := !now.Before(h.lastAlarm())
	switch {
	case over || h.ended != nil:
	case h.nextAlarm().After(now):
		w.set(h, h.nextAlarm()) // it was extended meanwhile
	default:
		w.set(h, h.lastAlarm())
		w.mu.Lock()
		if !h.renewing {
			h.renewing, w.pending = true, append(w.pending, h)
		}
		w.mu.Unlock()
	}
	h.mu.Unlock()
	if over {
		_ = h.lose(nil) // its Lock reports it
	}
}

func (w *watchdog) renew() {
	for {
		select {
		case <-w.work:
		case <-w.client.closed:
			return
		}
		for holds := w.takePending(); len(holds) > 0 && !w.client.isClosed(); holds = w.takePending() {
			w.renewTogether(holds)
		}
	}
}

func (w *watchdog) takePending() []*hold {
	w.mu.Lock()
	defer w.mu.Unlock()
	count := min(len(w.pending), maxRenewals)
	holds := slices.Clone(w.pending[:count])
	clear(w.pending[:count])
	w.pending = w.pending[count:]
	for _, h := range holds {
		h.renewing = false
	}
	return holds
}

func (w *watchdog) renewTogether(holds []*hold) {
	extensions := make([]*poll, 0, len(holds))
	requests := make([]*master.Request, 0, len(holds))
	for _, h := range holds {
		if _, ended := h.check(); ended == nil {
			extension := h.newExtension(h.ttl)
			extensions, requests = append(extensions, extension), append(requests, &extension.request)
		}
	}
	w.client.masters.Send(requests...)
	for _, extension := range extensions {
		if extension.awaitExtension(context.Background()) != nil {
			w.retry(extension.hold)
		}
	}
}

func (w *watchdog) retry(h *hold) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ended == nil {
		w.set(h, earlier(time.Now().Add(min(h.ttl/20, maxRenewalPause)), h.lastAlarm()))
	}
}

// alarms is a heap of holds by due time.
type alarms []*hold

func (a alarms) Len() int           { return len(a) }
func (a alarms) Less(i, j int) bool { return a[i].due.Before(a[j].due) }

func (a alarms) Swap(i, j int) {
	a[i], a[j] = a[j], a[i]
	a[i].position, a[j].position = i+1, j+1
}

func (a *alarms) Push(x any) {
	h := x.(*hold)
	*a = append(*a, h)
	h.position = len(*a)
}

func (a *alarms) Pop() any {
	last := len(*a) - 1
	h := (*a)[last]
	(*a)[last], *a, h.position = nil, (*a)[:last], 0
	return h
}
