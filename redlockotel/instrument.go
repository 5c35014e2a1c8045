package redlockotel

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/redlock"
)

const scope = "github.com/redfence/redfence/redlockotel"

// Option configures Instrument.
type Option func(*providers)

type providers struct {
	tracers trace.TracerProvider
	meters  metric.MeterProvider
}

// WithTracerProvider sends spans to provider instead of the global one.
func WithTracerProvider(provider trace.TracerProvider) Option {
	return func(p *providers) { p.tracers = provider }
}

// WithMeterProvider sends metrics to provider instead of the global one.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return func(p *providers) { p.meters = provider }
}

// Instrument returns the option that makes a client report spans and metrics.
// Call it once and give the result to every client: it stays registered with
// the meter provider for as long as that lives.
//
// The span of a call ends before that call returns, so export in batches. A
// synchronous exporter would slow every acquire.
func Instrument(opts ...Option) (redlock.Option, error) {
	p := providers{tracers: otel.GetTracerProvider(), meters: otel.GetMeterProvider()}
	for _, apply := range opts {
		if apply == nil {
			return nil, errors.New("redlockotel: an option is nil")
		}
		apply(&p)
	}
	if p.tracers == nil || p.meters == nil {
		return nil, errors.New("redlockotel: a provider is nil")
	}
	meter, tracer := p.meters.Meter(scope), p.tracers.Tracer(scope)
	locks, locksErr := newLockMetrics(meter)
	masters, mastersErr := newMasterStates(meter)
	margins, marginsErr := newQuorumMargins(meter)
	loads, loadsErr := newLoads(meter)
	jobs, jobsErr := newJobMetrics(meter)
	work, workErr := newWorkMetrics(meter)
	if err := errors.Join(locksErr, mastersErr, marginsErr, loadsErr, jobsErr, workErr); err != nil {
		return nil, fmt.Errorf("redlockotel: %w", err)
	}
	hooks := engine.Option[redlock.Option](func(config *engine.Config) {
		config.OnClient = append(config.OnClient, loads.addClient)
		config.Observers = append(config.Observers, jobs.record, work.record)
	})
	return forEachClient(func() []redlock.Option {
		view := margins.addClient()
		return []redlock.Option{hooks, redlock.WithObserver(func(ctx context.Context, event redlock.Event) {
			if event.Kind == redlock.EventMaster {
				masters.set(view.set(event))
				return
			}
			result := outcomeOf(event)
			locks.record(ctx, event, result)
			recordSpan(ctx, tracer, event, result)
		})}
	}), nil
}

// forEachClient makes options anew for each client that it is given to. It
// is generic because the type that an option works on is private to redlock.
func forEachClient[O ~func(*Settings), Settings any](newOptions func() []O) O {
	return func(settings *Settings) {
		for _, apply := range newOptions() {
			apply(settings)
		}
	}
}
