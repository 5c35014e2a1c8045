package engine

import (
	"context"
	"sync"
	"time"

	"github.com/redfence/redfence/internal/engine/event"
	"github.com/redfence/redfence/internal/engine/view"
)

// outagePatience is how long a group may lack a majority before that is told.
// An ordinary restart or failover is over sooner, or has become a Recover.
const outagePatience = 10 * time.Second

// outages tells the log when a group stops granting and when it resumes, once each.
type outages struct {
	events *event.Bus
	shard  string
	// cause is why the group does not grant, or nil if that is no news.
	cause func() error

	mu sync.Mutex
	// since is when the group stopped granting, and zero while it grants.
	since time.Time
	timer *time.Timer
	// told is the last thing that was said of this outage, if anything.
	told event.Kind
	// resumesAt is when the Recover that was told of should be over.
	resumesAt time.Time
	groupID   string
}

func (o *outages) post(e event.Event) {
	e.Group = o.shard
	o.events.Post(context.Background(), e)
}

// changed follows news of a master.
func (o *outages) changed(change view.Change) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.events == nil {
		return
	}
	if !change.Grants {
		if o.since.IsZero() {
			o.since, o.timer = time.Now(), time.AfterFunc(outagePatience, o.check)
		}
		return
	}
	if o.groupID != "" && o.groupID != change.Group {
		o.post(event.Event{Kind: event.Flush, Start: time.Now()})
	}
	if o.told != "" {
		o.post(event.Event{Kind: event.Resumption, Start: o.since})
	}
	o.groupID = change.Group
	o.reset()
}

func (o *outages) reset() {
	if !o.since.IsZero() {
		o.timer.Stop()
	}
	o.since, o.told = time.Time{}, ""
}

// recovering says that masters have begun to wait out a Recover.
func (o *outages) recovering(cause string, wait time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.since.IsZero() {
		return
	}
	o.resumesAt = time.Now().Add(wait)
	if o.told != event.Pause {
		o.told = event.Pause
		o.post(event.Event{Kind: event.Pause, Start: time.Now(), Detail: cause, Wait: wait})
	}
}

// check tells of an outage that has lasted, or looks again later.
func (o *outages) check() {
	cause := o.cause()
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.since.IsZero() || o.told == event.Outage:
	case cause == nil || time.Since(o.since) < outagePatience || time.Since(o.resumesAt) < outagePatience:
		o.timer.Reset(outagePatience)
	default:
		o.told = event.Outage
		o.post(event.Event{Kind: event.Outage, Start: o.since, Err: cause})
	}
}

// stop follows the last news of any master.
func (o *outages) stop() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.reset()
	o.events = nil
}
