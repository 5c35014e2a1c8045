package repair

import (
	"context"
	"sync"
	"time"
)

// copyWatch tells Stop of the copies that run under a context.
type copyWatch struct {
	mu       sync.Mutex
	copying  bool
	copiedAt time.Time // when a copy last succeeded
}

type copyWatchKey struct{}

// attach returns a context whose copies, one at a time, report to w.
func (w *copyWatch) attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, copyWatchKey{}, w)
}

// watched runs a copy, and reports it to the watch of ctx if there is one.
func watched(ctx context.Context, run func() error) error {
	w, attached := ctx.Value(copyWatchKey{}).(*copyWatch)
	if !attached {
		return run()
	}
	w.mu.Lock()
	w.copying = true
	w.mu.Unlock()
	err := run()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.copying = false
	if err == nil {
		w.copiedAt = time.Now()
	}
	return err
}

// patience is how long Stop should wait before it asks again, and not positive
// if it should give up. A copy that has succeeded needs time for its admissions.
func (w *copyWatch) patience() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.copying {
		return minPause
	}
	return time.Until(w.copiedAt.Add(closeLimit))
}
