package observe

import (
	"context"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/repair"
)

// surveyPause is the least time between the starts of two surveys.
const surveyPause = 100 * time.Millisecond

// survey is one search for the group, which the questions of all names share.
type survey struct {
	founded bool
	err     error
	done    chan struct{} // closed once the rest may be read
}

// isFounded reports whether the masters have a group. A lane that met blank
// masters would have the client found one, which merely looking must not do.
func (h *Hub) isFounded(ctx context.Context) (bool, error) {
	h.mu.Lock()
	h.founded = h.founded || h.rounds.Masters.Memory().Seats > 0
	if h.founded {
		h.mu.Unlock()
		return true, nil
	}
	if h.survey == nil {
		h.survey = &survey{done: make(chan struct{})}
		go h.run(h.survey)
	}
	s := h.survey
	h.mu.Unlock()
	select {
	case <-s.done:
		return s.founded, s.err
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func (h *Hub) run(s *survey) {
	masters, start := h.rounds.Masters, time.Now()
	found, reports := repair.Survey(h.ctx, masters, masters.Electorate().All(), false)
	if found.InOtherLayout() {
		s.err = repair.LayoutError(found)
	} else {
		answered := slices.ContainsFunc(reports, func(r master.Report) bool { return r.Err == nil })
		s.founded = masters.Memory().Seats > 0 || (answered && !masters.ChecksMembership())
	}
	if !s.founded && s.err == nil {
		// The error is not needed, since the observers notice by themselves that the client is closed.
		_ = h.rounds.Sleep(h.ctx, surveyPause-time.Since(start), nil)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.survey, h.founded = nil, h.founded || s.founded
	close(s.done)
}
