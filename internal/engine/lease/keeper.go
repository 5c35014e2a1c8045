package lease

import (
	"container/heap"
	"slices"
	"sync"
	"time"

	"github.com/redfence/redfence/internal/engine/event"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
)

const (
	// maxRenewals is how many renewals are gathered before they are sent.
	maxRenewals = 512
	// maxRenewalPause is the longest pause before a failed renewal is tried again.
	maxRenewalPause = 250 * time.Millisecond
	// timerSlack ends a context early enough for a timer that fires late.
	timerSlack = time.Millisecond
)

// Keeper renews and expires all leases of a group. Its one goroutine, the
// watchdog, only keeps time: it sends a renewal and looks later how that went.
type Keeper struct {
	id     string
	rounds *round.Asker
	events *event.Bus
	send   func(...*script.Release)
	// silenceLimit is as quorum.SilenceLimit gives it.
	silenceLimit time.Duration

	activity   *Activity
	rearm      chan struct{}
	hurry      chan struct{}
	stopped    chan struct{}
	unreleased sync.WaitGroup // the leases whose release has yet to be queued, and answered if a caller waits

	mu     sync.Mutex
	alarms alarms
	armed  time.Time // when the timer fires; zero if it is not set
}

// alarm is a lease's place in the keeper.
type alarm struct {
	due      time.Time
	position int // in the heap, plus one; 0 if it is not there
}

// NewKeeper starts a keeper for the client id, which queues releases with send.
func NewKeeper(id string, activity *Activity, rounds *round.Asker, events *event.Bus, send func(...*script.Release), silenceLimit time.Duration) *Keeper {
	k := &Keeper{
		id: id, activity: activity, rounds: rounds, events: events, send: send,
		silenceLimit: silenceLimit, rearm: make(chan struct{}, 1), hurry: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	go k.keepTime()
	return k
}

func (k *Keeper) leases() []*lease {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.alarms)
}

// Any reports whether a lease is live.
func (k *Keeper) Any() bool { return len(k.leases()) > 0 }

// letGo follows the end of a lease, once its release is queued, and answered if a caller waits.
func (k *Keeper) letGo() {
	k.activity.End()
	k.unreleased.Done()
}

// Stop gives up every lease, and returns once each release is queued, whoever
// ended it. The client is closed, so no new lease can begin.
func (k *Keeper) Stop() {
	<-k.stopped
	for _, l := range k.leases() {
		// The lease's Handle reports the loss.
		_ = l.lose(errAbandoned)
	}
	k.unreleased.Wait()
}

// OldestHold is how long the oldest of the live leases has been held, or 0.
func (k *Keeper) OldestHold() (oldest time.Duration) {
	now := time.Now()
	for _, l := range k.leases() {
		oldest = max(oldest, now.Sub(l.acquired))
	}
	return oldest
}

// RenewAll has every lease renewed now, whether or not it is due. A Recover keeps
// only the leases that it finds on the masters, and a holder whose key is gone
// for good should know at once. It takes no mutex.
func (k *Keeper) RenewAll() { round.Signal(k.hurry) }

func (k *Keeper) makeAllDue() {
	for _, l := range k.leases() {
		l.mu.Lock()
		l.urgent = true
		if l.ended == nil {
			if l.renewal != nil {
				l.renewal.Supersede()
			}
			l.renewal = nil
			k.set(l, time.Now())
		}
		l.mu.Unlock()
	}
}

// nextAlarm is when l is next renewed or, failing that, ends. The caller holds l.mu.
func (l *lease) nextAlarm() time.Time {
	last := l.lastAlarm()
	if l.deadline.After(l.silentAt()) {
		last = l.confirmAt()
	}
	switch {
	case l.urgent:
		return earlier(time.Now(), last)
	case l.fixed || l.atLimit():
		return last
	}
	due := l.deadline.Add(quorum.Drift(l.ttl) - l.ttl/3*2)
	// The time is rounded down to a grid, so that leases come due together and share a call.
	return earlier(due.Add(-time.Duration(due.UnixNano())%(l.ttl/64)), last)
}

func (l *lease) lastAlarm() time.Time { return earlier(l.deadline, l.silentAt()).Add(-timerSlack) }

func (k *Keeper) set(l *lease, due time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	l.due = due
	if l.position == 0 {
		heap.Push(&k.alarms, l)
	} else {
		heap.Fix(&k.alarms, l.position-1)
	}
	// Most leases are released long before the timer fires, so it is rarely moved.
	if k.armed.IsZero() || due.Before(k.armed) {
		k.armed = due
		round.Signal(k.rearm)
	}
}

func (k *Keeper) clear(l *lease) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if l.position != 0 {
		heap.Remove(&k.alarms, l.position-1)
	}
}

func (k *Keeper) keepTime() {
	defer close(k.stopped)
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
		case <-k.rearm:
		case <-k.hurry:
			k.makeAllDue()
		case <-k.rounds.Closed:
			return
		}
		for more := true; more; {
			var renewals []script.Op
			for more && len(renewals) < maxRenewals {
				l := k.nextDue(timer)
				more = l != nil
				if more {
					renewals = l.attend(renewals)
				}
			}
			if len(renewals) > 0 {
				k.rounds.Lanes.Send(renewals...)
			}
		}
	}
}

// nextDue returns a lease whose alarm is due. If there is none, it sets the timer.
func (k *Keeper) nextDue(timer *time.Timer) *lease {
	k.mu.Lock()
	defer k.mu.Unlock()
	now := time.Now()
	if len(k.alarms) > 0 && !k.alarms[0].due.After(now) {
		return k.alarms[0]
	}
	if !k.armed.After(now) {
		k.armed = time.Time{}
		if len(k.alarms) == 0 {
			return nil
		}
		k.armed = k.alarms[0].due
	}
	timer.Reset(k.armed.Sub(now))
	return nil
}

// attend ends l if its time is over. Otherwise it adds a renewal to renewals,
// if one is due and the last has no chance left.
func (l *lease) attend(renewals []script.Op) []script.Op {
	now, pause := time.Now(), min(l.ttl/20, maxRenewalPause)
	l.mu.Lock()
	last, expired := l.renewal, l.left(now) <= timerSlack
	l.mu.Unlock()
	var over bool
	var err error
	if last != nil {
		over, err = last.Outcome(now, pause)
		if !over && expired {
			err = last.Failure()
		}
	}
	if last == nil && expired && l.keeper.rounds.View.Paused() && !l.fixed {
		// No renewal was sent during the resize, so none has left the reason for the loss.
		held := l.keeper.rounds.QuorumError(l.keeper.rounds.View.Cause)
		l.mu.Lock()
		l.renewErr = held
		l.mu.Unlock()
	}
	l.mu.Lock()
	if err != nil && l.renewal == last {
		// A lane that is behind then has one renewal of each lease, however often that is begun anew.
		last.Supersede()
		l.renewal, l.renewErr = nil, err
		l.keeper.events.Post(l.first.parent, l.event(event.Renew, last.Op.Start, err))
	}
	expired = l.left(now) <= timerSlack
	switch {
	case expired || l.ended != nil:
	case !l.urgent && l.nextAlarm().After(now):
		l.renewal = nil
		// The lease has been extended meanwhile, so no renewal is due yet.
		l.keeper.set(l, l.nextAlarm())
	default:
		// Sealed masters refuse a renewal, and asking them again and again would slow the copy.
		if l.renewal == nil && !l.keeper.rounds.View.Paused() {
			ttl := l.ttl
			if left := l.deadline.Sub(now); l.fixed || l.atLimit() || left > ttl {
				// This renewal only puts the key back where it is missing, and keeps the deadline.
				ttl = left + quorum.Drift(left)
			}
			l.renewal = l.newExtension(ttl, now)
			renewals = append(renewals, &l.renewal.Op)
		}
		l.keeper.set(l, earlier(now.Add(pause), l.lastAlarm()))
	}
	l.mu.Unlock()
	if expired {
		// The lease's Handle reports the loss.
		_ = l.lose(nil)
	}
	return renewals
}

// alarms is a heap of leases by due time.
type alarms []*lease

func (a alarms) Len() int           { return len(a) }
func (a alarms) Less(i, j int) bool { return a[i].due.Before(a[j].due) }

func (a alarms) Swap(i, j int) {
	a[i], a[j] = a[j], a[i]
	a[i].position, a[j].position = i+1, j+1
}

func (a *alarms) Push(x any) {
	l := x.(*lease)
	*a = append(*a, l)
	l.position = len(*a)
}

func (a *alarms) Pop() any {
	last := len(*a) - 1
	l := (*a)[last]
	(*a)[last], *a, l.position = nil, (*a)[:last], 0
	return l
}
