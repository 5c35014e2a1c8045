package redlockotel

import (
	"context"
	"maps"
	"slices"
	"sync"
	"weak"

	"go.opentelemetry.io/otel/metric"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/redlock"
)

// quorumMargins reports how near the clients are to having no majority. That
// cannot be read from the masters' states, which do not say who shares a group.
type quorumMargins struct {
	gauge metric.Int64ObservableGauge

	mu sync.Mutex
	// A client does not tell when it closes, so its view goes when it is collected.
	views []weak.Pointer[clientView]
}

// clientView is what one client last saw of its groups, of which a Cluster has several.
type clientView struct {
	mu     sync.Mutex
	groups map[string]*groupView
}

type groupView struct {
	last  map[string]redlock.Event // by master
	seats int
	// known is false while all masters are blank: the first lock will found such a group.
	known bool
}

func newQuorumMargins(meter metric.Meter) (*quorumMargins, error) {
	gauge, err := meter.Int64ObservableGauge("redlock.quorum.margin", metric.WithUnit("{master}"),
		metric.WithDescription("Voting masters beyond a majority of the seats, in the group that has fewest. Below 0 it grants no locks."))
	if err != nil {
		return nil, err
	}
	m := &quorumMargins{gauge: gauge}
	_, err = meter.RegisterCallback(m.observe, gauge)
	return m, err
}

// addClient returns a view that counts for as long as the caller keeps it.
func (m *quorumMargins) addClient() *clientView {
	view := &clientView{groups: map[string]*groupView{}}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.views = slices.DeleteFunc(m.views, func(old weak.Pointer[clientView]) bool { return old.Value() == nil })
	m.views = append(m.views, weak.Make(view))
	return view
}

func (m *quorumMargins) observe(_ context.Context, observer metric.Observer) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	var margins []int
	for _, pointer := range m.views {
		if view := pointer.Value(); view != nil {
			margins = append(margins, view.margins()...)
		}
	}
	if len(margins) > 0 {
		observer.ObserveInt64(m.gauge, int64(slices.Min(margins)))
	}
	return nil
}

// set returns the events that say how the masters stand. Those of a Cluster's
// unused group are kept back, or they would hide the state of the used ones.
func (v *clientView) set(event redlock.Event) []redlock.Event {
	v.mu.Lock()
	defer v.mu.Unlock()
	group := v.groups[event.Group]
	if group == nil {
		group = &groupView{last: map[string]redlock.Event{}}
		v.groups[event.Group] = group
	}
	group.last[event.Master], group.seats = event, event.Seats
	switch {
	case group.known:
	case event.State != redlock.CatchingUp:
		group.known = true
		return slices.Collect(maps.Values(group.last))
	case event.Group != "":
		return nil
	}
	return []redlock.Event{event}
}

func (v *clientView) margins() (margins []int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, group := range v.groups {
		votes := max(0, group.seats-len(group.last)) // those yet to answer or fail, as all soon do
		for _, event := range group.last {
			if event.State == redlock.Member {
				votes++
			}
		}
		if group.known {
			margins = append(margins, votes-quorum.Of(group.seats).Majority())
		}
	}
	return margins
}
