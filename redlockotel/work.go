package redlockotel

import (
	"context"
	"errors"
	"maps"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/redfence/redfence/internal/engine/event"
)

// maxWorks bounds the series of a program that makes up an election's name for each piece of work.
const maxWorks = 500

// workMetrics reports this process's part in each election and each set of partitions.
// Only the sum over all instances shows whether a part has no owner.
type workMetrics struct {
	parts, owned metric.Int64ObservableGauge

	mu    sync.Mutex
	works map[string]workCounts
}

type workCounts struct{ calls, parts, owned int }

func newWorkMetrics(meter metric.Meter) (*workMetrics, error) {
	parts, partsErr := meter.Int64ObservableGauge("redlock.work.parts", metric.WithUnit("{part}"),
		metric.WithDescription("Owners that an election or a set of partitions needs, on all instances together."))
	owned, ownedErr := meter.Int64ObservableGauge("redlock.work.owned", metric.WithUnit("{part}"),
		metric.WithDescription("Parts of an election or a set of partitions whose function runs in this process."))
	if err := errors.Join(partsErr, ownedErr); err != nil {
		return nil, err
	}
	m := &workMetrics{parts: parts, owned: owned, works: map[string]workCounts{}}
	_, err := meter.RegisterCallback(m.observe, parts, owned)
	return m, err
}

func (m *workMetrics) record(_ context.Context, e event.Event) {
	if e.Kind != event.WorkBegun && e.Kind != event.WorkOwned && e.Kind != event.WorkEnded {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	name := exportable(e.Name)
	counts, known := m.works[name]
	if !known && (e.Kind != event.WorkBegun || !m.makeRoom()) {
		return
	}
	switch e.Kind {
	case event.WorkBegun:
		counts.calls, counts.parts = counts.calls+1, e.Count
	case event.WorkOwned:
		counts.owned += e.Count
	default:
		// Work that a failure has ended still needs its owners, which is what the alert is for.
		if counts.calls--; counts.calls == 0 && e.Err == nil {
			counts.parts = 0
		}
	}
	m.works[name] = counts
}

// makeRoom reports whether one more name fits, if need be in place of those that have ended.
func (m *workMetrics) makeRoom() bool {
	if len(m.works) >= maxWorks {
		maps.DeleteFunc(m.works, func(_ string, counts workCounts) bool { return counts.calls <= 0 })
	}
	return len(m.works) < maxWorks
}

func (m *workMetrics) observe(_ context.Context, observer metric.Observer) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, counts := range m.works {
		work := metric.WithAttributes(attribute.String("redlock.work", name))
		observer.ObserveInt64(m.parts, int64(counts.parts), work)
		observer.ObserveInt64(m.owned, int64(counts.owned), work)
	}
	return nil
}
