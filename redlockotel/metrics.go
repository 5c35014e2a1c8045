package redlockotel

import (
	"context"
	"errors"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/redfence/redfence/redlock"
)

// The default buckets suit milliseconds. These reach from a round trip on one
// machine to a job of an hour, in seconds.
var buckets = []float64{.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 3600}

type lockMetrics struct {
	acquire, acquireFree, hold, renew metric.Float64Histogram
	held                              metric.Int64UpDownCounter
	losses                            [len(lossReasons)]atomic.Int64
}

func newLockMetrics(meter metric.Meter) (*lockMetrics, error) {
	duration := func(name, description string) (metric.Float64Histogram, error) {
		return meter.Float64Histogram(name,
			metric.WithDescription(description), metric.WithUnit("s"), metric.WithExplicitBucketBoundaries(buckets...))
	}
	var m lockMetrics
	var errs [6]error
	m.acquire, errs[0] = duration("redlock.acquire.duration", "Time spent waiting for a lock.")
	m.acquireFree, errs[1] = duration("redlock.acquire.free.duration", "Time taken to win a lock without waiting for another holder.")
	m.hold, errs[2] = duration("redlock.hold.duration", "Time from the grant of a lock to its release or loss.")
	m.renew, errs[3] = duration("redlock.renew.duration", "Time taken to renew or extend a lease.")
	m.held, errs[4] = meter.Int64UpDownCounter("redlock.held",
		metric.WithDescription("Locks that are held now."), metric.WithUnit("{lock}"))
	// An alert on a rise would miss the first loss if a series began with it, so all are always reported.
	_, errs[5] = meter.Int64ObservableCounter("redlock.losses",
		metric.WithDescription("Locks that were lost while they were held."), metric.WithUnit("{lock}"),
		metric.WithInt64Callback(func(_ context.Context, observer metric.Int64Observer) error {
			for i, reason := range lossReasons {
				observer.Observe(m.losses[i].Load(), metric.WithAttributes(attribute.String("redlock.reason", reason.name)))
			}
			return nil
		}))
	return &m, errors.Join(errs[:]...)
}

func (m *lockMetrics) record(ctx context.Context, event redlock.Event, result outcome) {
	seconds, labels := event.Duration.Seconds(), metric.WithAttributes(result.attribute())
	switch event.Kind {
	case redlock.EventAcquire:
		m.acquire.Record(ctx, seconds, labels)
		if result == succeeded {
			m.held.Add(ctx, 1)
		}
		if result == succeeded && !event.Queued {
			m.acquireFree.Record(ctx, seconds)
		}
	case redlock.EventRenew:
		m.renew.Record(ctx, seconds, labels)
	case redlock.EventRelease, redlock.EventLoss:
		m.hold.Record(ctx, seconds, labels)
		m.held.Add(ctx, -1)
		if result == lost {
			m.losses[reasonOf(event.Err)].Add(1)
		}
	}
}
