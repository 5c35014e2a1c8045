package measure

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redfence/redfence/benchmarks/internal/contender"
)

const (
	hotName = "hot"
	hotHold = 2 * time.Millisecond
)

// hot measures goroutines that all want one name.
func (t *trial) hot(ctx context.Context) (Figures, error) {
	turns := &turns{slots: max(t.limit, 1), hold: cmp.Or(t.hold, hotHold), taken: make([]int, t.goroutines)}
	lockers, err := t.openForGoroutines(ctx)
	if err != nil {
		return nil, err
	}
	var warming, cycles []cycle
	for client, locker := range lockers {
		own := "warm-" + strconv.Itoa(client)
		if err := prepare(ctx, locker, []string{hotName, own}); err != nil {
			return nil, err
		}
		warming = append(warming, t.distinct(locker, []string{own}))
		cycles = append(cycles, turns.cycle(client, func(ctx context.Context) (contender.Lock, error) {
			return t.acquire(ctx, locker, []string{hotName})
		}))
	}
	if err := t.warmUp(ctx, warming); err != nil {
		return nil, err
	}
	if err := t.breakMasters(); err != nil {
		return nil, err
	}
	turns.end = time.Now().Add(t.duration)
	f := t.drive(ctx, cycles, t.duration, t.patience()).figures(t.duration)
	if turns.overlaps > 0 {
		return nil, fmt.Errorf("more than %d held the name at once, %d times", turns.slots, turns.overlaps)
	}
	turns.addTo(f, t.duration)
	return f, nil
}

// turns records who had the name, and when.
type turns struct {
	slots int
	hold  time.Duration
	end   time.Time // later turns only empty the line, and are nobody's share

	mu          sync.Mutex
	holders     int
	overlaps    int
	last        int // the client that let go last
	letGo       time.Time
	taken       []int // by client
	retaken     int
	handoffs    []time.Duration
	longestWait time.Duration
	held        time.Duration // by all, before the end
}

func (r *turns) cycle(client int, acquire func(context.Context) (contender.Lock, error)) cycle {
	return func(ctx context.Context) error {
		asked := time.Now()
		lock, err := acquire(ctx)
		if err != nil {
			return err
		}
		if ctx.Err() == nil { // giving up may end a hold early
			entered := time.Now()
			r.enter(client, asked, entered)
			time.Sleep(r.hold)
			r.leave(client, entered, time.Now())
		}
		return lock.Release(ctx)
	}
}

func (r *turns) enter(client int, asked, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.holders++; r.holders > r.slots {
		r.overlaps++
	}
	r.longestWait = max(r.longestWait, now.Sub(asked))
	if now.After(r.end) {
		return
	}
	r.taken[client]++
	switch {
	case r.letGo.IsZero() || r.slots > 1: // whose slot this was is not known
	case r.last == client:
		r.retaken++
	default:
		r.handoffs = append(r.handoffs, now.Sub(r.letGo))
	}
}

func (r *turns) leave(client int, entered, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.holders--
	r.held += max(0, min(now.Sub(entered), r.end.Sub(entered)))
	r.last, r.letGo = client, now
}

func (r *turns) addTo(f Figures, length time.Duration) {
	if r.slots > 1 {
		f[Busy] = r.held.Seconds() / length.Seconds() / float64(r.slots)
	}
	if best := slices.Max(r.taken); best > 0 {
		f[LeastShare] = float64(slices.Min(r.taken)) / float64(best)
		f[LongestWait] = r.longestWait.Seconds()
	}
	if followed := r.retaken + len(r.handoffs); followed > 0 {
		f[Retaken] = float64(r.retaken) / float64(followed)
	}
	if len(r.handoffs) > 0 {
		slices.Sort(r.handoffs)
		f[Handoff] = quantile(r.handoffs, 0.5)
	}
}
