package redlockotel

import (
	"context"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/redfence/redfence/redlock"
)

var stateLabels = map[redlock.MasterState]string{
	redlock.Member:     "member",
	redlock.CatchingUp: "catching_up",
	redlock.Failing:    "failing",
}

// masterStates remembers each master's last state, because a client reports
// only changes and every export needs a value.
type masterStates struct {
	gauge metric.Int64ObservableGauge

	mu     sync.Mutex
	states map[string]redlock.MasterState
}

func newMasterStates(meter metric.Meter) (*masterStates, error) {
	gauge, err := meter.Int64ObservableGauge("redlock.master.state",
		metric.WithDescription("1 for the state in which a master was last seen, and 0 for the others."))
	if err != nil {
		return nil, err
	}
	m := &masterStates{gauge: gauge, states: map[string]redlock.MasterState{}}
	_, err = meter.RegisterCallback(m.observe, gauge)
	return m, err
}

func (m *masterStates) set(master string, state redlock.MasterState) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.states[master] = state
}

func (m *masterStates) observe(_ context.Context, observer metric.Observer) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for master, current := range m.states {
		for state, label := range stateLabels {
			var value int64
			if state == current {
				value = 1
			}
			observer.ObserveInt64(m.gauge, value,
				metric.WithAttributes(attribute.String("redlock.master", master), attribute.String("redlock.state", label)))
		}
	}
	return nil
}
