package redlockotel

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
	"weak"

	"go.opentelemetry.io/otel/metric"

	"github.com/redfence/redfence/internal/engine"
)

// loads reports what the clients' callers are doing now. The histograms show a hold or a wait only once it has ended.
type loads struct {
	oldest  metric.Float64ObservableGauge
	waiters metric.Int64ObservableGauge

	mu      sync.Mutex
	clients []weak.Pointer[engine.Client]
}

func newLoads(meter metric.Meter) (*loads, error) {
	oldest, oldestErr := meter.Float64ObservableGauge("redlock.hold.oldest", metric.WithUnit("s"),
		metric.WithDescription("How long the oldest of the locks that are held now has been held."))
	waiters, waitersErr := meter.Int64ObservableGauge("redlock.waiters", metric.WithUnit("{call}"),
		metric.WithDescription("Calls that are waiting for a lock now."))
	if err := errors.Join(oldestErr, waitersErr); err != nil {
		return nil, err
	}
	l := &loads{oldest: oldest, waiters: waiters}
	_, err := meter.RegisterCallback(l.observe, oldest, waiters)
	return l, err
}

func (l *loads) addClient(client *engine.Client) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clients = slices.DeleteFunc(l.clients, func(old weak.Pointer[engine.Client]) bool { return old.Value() == nil })
	l.clients = append(l.clients, weak.Make(client))
}

func (l *loads) observe(_ context.Context, observer metric.Observer) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var oldest time.Duration
	var waiters int
	for _, pointer := range l.clients {
		if client := pointer.Value(); client != nil {
			load := client.Load()
			oldest, waiters = max(oldest, load.OldestHold), waiters+load.Waiters
		}
	}
	observer.ObserveFloat64(l.oldest, oldest.Seconds())
	observer.ObserveInt64(l.waiters, int64(waiters))
	return nil
}
