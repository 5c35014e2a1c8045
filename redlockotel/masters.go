package redlockotel

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/redfence/redfence/redlock"
)

// states go from best to worst.
var states = []redlock.MasterState{redlock.Member, redlock.Spare, redlock.CatchingUp, redlock.Failing}

// masterStates remembers each master's last event, because a client reports
// only changes and every export needs a value.
type masterStates struct {
	state, unseen metric.Int64ObservableGauge

	mu   sync.Mutex
	last map[string]map[string]redlock.Event // by master and group
}

func newMasterStates(meter metric.Meter) (*masterStates, error) {
	state, stateErr := meter.Int64ObservableGauge("redlock.master.state",
		metric.WithDescription("1 for the state in which a master was last seen, and 0 for the others."))
	unseen, unseenErr := meter.Int64ObservableGauge("redlock.master.restarts_unseen",
		metric.WithDescription("1 if a master's restart or failover can go unseen and give a lock two holders."))
	if err := errors.Join(stateErr, unseenErr); err != nil {
		return nil, err
	}
	m := &masterStates{state: state, unseen: unseen, last: map[string]map[string]redlock.Event{}}
	_, err := meter.RegisterCallback(m.observe, state, unseen)
	return m, err
}

func (m *masterStates) set(events []redlock.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, event := range events {
		if m.last[event.Master] == nil {
			m.last[event.Master] = map[string]redlock.Event{}
		}
		m.last[event.Master][event.Group] = event
	}
}

// observe reports a Cluster as the worst of its groups.
func (m *masterStates) observe(_ context.Context, observer metric.Observer) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, groups := range m.last {
		worst, unseen := 0, false
		for _, event := range groups {
			worst, unseen = max(worst, slices.Index(states, event.State)), unseen || event.RestartsUnseen
		}
		master := attribute.String("redlock.master", name)
		observer.ObserveInt64(m.unseen, oneIf(unseen), metric.WithAttributes(master))
		for i, state := range states {
			label := attribute.String("redlock.state", strings.ReplaceAll(string(state), " ", "_"))
			observer.ObserveInt64(m.state, oneIf(i == worst), metric.WithAttributes(master, label))
		}
	}
	return nil
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
