package chaos

import (
	"slices"
	"sync"
	"time"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/chaos/internal/worker"
)

// recorder collects a history from the script and from every worker.
type recorder struct {
	clock history.Clock

	mu      sync.Mutex
	history history.History
	latest  map[int64]int // where the job call with an ID is, or where its leases start
}

const untilTheEnd = time.Duration(1<<63 - 1)

func newRecorder() *recorder {
	return &recorder{clock: history.NewClock(), latest: map[int64]int{}}
}

func (r *recorder) with(use func(*history.History)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	use(&r.history)
}

func (r *recorder) note(message worker.Message) {
	r.with(func(h *history.History) {
		if leases := message.Leases; len(leases) > 0 {
			if at, known := r.latest[leases[0].ID]; known {
				copy(h.Leases[at:], leases)
			} else {
				r.latest[leases[0].ID], h.Leases = len(h.Leases), append(h.Leases, leases...)
			}
		}
		if job := message.Job; job != nil {
			if at, known := r.latest[job.ID]; known {
				h.Jobs[at] = *job
			} else {
				r.latest[job.ID], h.Jobs = len(h.Jobs), append(h.Jobs, *job)
			}
		}
		if message.Term != nil {
			h.Terms = append(h.Terms, *message.Term)
		}
		if message.Refusal != nil {
			h.Refusals = append(h.Refusals, *message.Refusal)
		}
		if message.Loss != nil {
			h.Losses = append(h.Losses, *message.Loss)
		}
		h.Accesses = append(h.Accesses, message.Accesses...)
	})
}

// since returns a function that reads the accesses recorded after this call.
func (r *recorder) since() func() []history.Access {
	var first int
	r.with(func(h *history.History) { first = len(h.Accesses) })
	return func() (accesses []history.Access) {
		r.with(func(h *history.History) { accesses = slices.Clip(h.Accesses[first:]) }) // entries never change
		return accesses
	}
}

// ungranted returns a function that counts the names that only readers, if any, were granted from a time on.
func (r *recorder) ungranted(names []string, from time.Duration) func() int {
	left, next := map[string]bool{}, 0
	for _, name := range names {
		left[name] = true
	}
	r.with(func(h *history.History) { next = len(h.Leases) })
	return func() int {
		r.with(func(h *history.History) {
			for ; next < len(h.Leases); next++ {
				if h.Leases[next].From >= from && h.Leases[next].Kind != history.Shared {
					delete(left, h.Leases[next].Name)
				}
			}
		})
		return len(left)
	}
}

// fault is a recorded fault. Its methods do nothing on nil.
type fault struct {
	recorder *recorder
	index    int
}

// begin records a fault that lasts from now, and has yet to land.
func (r *recorder) begin(kind history.FaultKind, target, label string) (f *fault) {
	r.with(func(h *history.History) {
		f = &fault{recorder: r, index: len(h.Faults)}
		h.Faults = append(h.Faults, history.Fault{Kind: kind, Target: target, Label: label, From: r.clock.Now(), Until: untilTheEnd})
	})
	return f
}

func (f *fault) change(change func(*history.Fault)) {
	if f != nil {
		f.recorder.with(func(h *history.History) { change(&h.Faults[f.index]) })
	}
}

func (f *fault) landed(did bool) { f.change(func(r *history.Fault) { r.Landed = did }) }

func (f *fault) imitated(how string) { f.change(func(r *history.Fault) { r.Imitation = how }) }

func (f *fault) keepsFrom(masters []string) { f.change(func(r *history.Fault) { r.Masters = masters }) }

func (f *fault) end() {
	f.change(func(r *history.Fault) { r.Until = min(r.Until, f.recorder.clock.Now()) })
}

// finish ends what is still open. Nothing records any more.
func (r *recorder) finish(end time.Duration) history.History {
	h := r.history
	h.End = end
	for i := range h.Faults {
		h.Faults[i].Until = min(h.Faults[i].Until, end)
	}
	for i := range h.Keys {
		h.Keys[i].Until = min(h.Keys[i].Until, end)
	}
	for i := range h.Leases {
		h.Leases[i].Until = min(h.Leases[i].Until, end)
	}
	return h
}
