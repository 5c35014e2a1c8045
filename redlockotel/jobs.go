package redlockotel

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/redfence/redfence/internal/engine/event"
)

const (
	// maxJobs bounds the series of a program that makes up a job's name for each piece of work.
	maxJobs = 500
	// otherJobs is the name under which the rest are counted.
	otherJobs = "(other)"
)

var jobOutcomes = [...]string{"ok", "failed", "given_up"}

// jobMetrics reports the runs of each job in this process.
type jobMetrics struct {
	runs             metric.Int64ObservableCounter
	lastSuccess, due metric.Int64ObservableGauge

	mu   sync.Mutex
	jobs map[string]jobCounts
}

type jobCounts struct {
	succeeded, failed, givenUp int64
	lastSuccess, due           time.Time
}

func newJobMetrics(meter metric.Meter) (*jobMetrics, error) {
	runs, runsErr := meter.Int64ObservableCounter("redlock.job.runs", metric.WithUnit("{run}"),
		metric.WithDescription("Runs of a job that have ended, and due times that were given up."))
	lastSuccess, successErr := meter.Int64ObservableGauge("redlock.job.last_success", metric.WithUnit("s"),
		metric.WithDescription("When a job last succeeded in this process, in Unix time."))
	due, dueErr := meter.Int64ObservableGauge("redlock.job.due", metric.WithUnit("s"),
		metric.WithDescription("The earliest due time of a scheduled job that has yet to succeed, in Unix time."))
	if err := errors.Join(runsErr, successErr, dueErr); err != nil {
		return nil, err
	}
	m := &jobMetrics{runs: runs, lastSuccess: lastSuccess, due: due, jobs: map[string]jobCounts{}}
	_, err := meter.RegisterCallback(m.observe, runs, lastSuccess, due)
	return m, err
}

func (m *jobMetrics) record(_ context.Context, e event.Event) {
	if e.Kind != event.JobSuccess && e.Kind != event.JobFailure && e.Kind != event.JobGivenUp && e.Kind != event.JobDue {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	name := exportable(e.Name)
	if _, known := m.jobs[name]; !known && len(m.jobs) >= maxJobs {
		name = otherJobs
	}
	counts := m.jobs[name]
	switch e.Kind {
	case event.JobSuccess:
		counts.succeeded, counts.lastSuccess = counts.succeeded+1, e.Start.Add(e.Duration)
	case event.JobFailure:
		counts.failed++
	case event.JobGivenUp:
		counts.givenUp += int64(e.Count)
	default:
		counts.due = e.Due
	}
	m.jobs[name] = counts
}

func (m *jobMetrics) observe(_ context.Context, observer metric.Observer) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, counts := range m.jobs {
		job := attribute.String("redlock.job", name)
		for result, count := range [...]int64{counts.succeeded, counts.failed, counts.givenUp} {
			observer.ObserveInt64(m.runs, count, metric.WithAttributes(job, outcome(jobOutcomes[result]).attribute()))
		}
		if !counts.lastSuccess.IsZero() {
			observer.ObserveInt64(m.lastSuccess, counts.lastSuccess.Unix(), metric.WithAttributes(job))
		}
		if !counts.due.IsZero() {
			observer.ObserveInt64(m.due, counts.due.Unix(), metric.WithAttributes(job))
		}
	}
	return nil
}
