package redlockotel

import (
	"context"
	"slices"
	"sync"
	"weak"

	"go.opentelemetry.io/otel/metric"

	"github.com/redfence/redfence/internal/quorum"
	"github.com/redfence/redfence/redlock"
)

// quorumMargins reports how near the clients are to having no majority. That
// cannot be read from the masters' states, which do not say who shares a group.
type quorumMargins struct {
	gauge metric.Int64ObservableGauge

	mu sync.Mutex
	// A client does not tell when it closes, so its view goes when it is collected.
	views []weak.Pointer[groupView]
}

// groupView is what one client last saw of its masters.
type groupView struct {
	mu    sync.Mutex
	votes map[string]bool
	// known is false while all masters are blank: the first lock will found such a group.
	known bool
}

func newQuorumMargins(meter metric.Meter) (*quorumMargins, error) {
	gauge, err := meter.Int64ObservableGauge("redlock.quorum.margin", metric.WithUnit("{master}"),
		metric.WithDescription("Voting masters beyond a majority, for the client that has fewest. Below 0 it gets no locks."))
	if err != nil {
		return nil, err
	}
	m := &quorumMargins{gauge: gauge}
	_, err = meter.RegisterCallback(m.observe, gauge)
	return m, err
}

// addClient returns a view that counts for as long as the caller keeps it.
func (m *quorumMargins) addClient() *groupView {
	view := &groupView{votes: map[string]bool{}}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.views = slices.DeleteFunc(m.views, func(old weak.Pointer[groupView]) bool { return old.Value() == nil })
	m.views = append(m.views, weak.Make(view))
	return view
}

func (m *quorumMargins) observe(_ context.Context, observer metric.Observer) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	var margins []int
	for _, pointer := range m.views {
		if view := pointer.Value(); view != nil {
			if margin, known := view.margin(); known {
				margins = append(margins, margin)
			}
		}
	}
	if len(margins) > 0 {
		observer.ObserveInt64(m.gauge, int64(slices.Min(margins)))
	}
	return nil
}

func (v *groupView) set(master string, state redlock.MasterState) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.votes[master] = state == redlock.Member
	v.known = v.known || state != redlock.CatchingUp
}

// margin counts the masters that have answered or failed, as all soon do.
func (v *groupView) margin() (margin int, known bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, votes := range v.votes {
		if votes {
			margin++
		}
	}
	return margin - quorum.Of(len(v.votes)).Majority(), v.known
}
