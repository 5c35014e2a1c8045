package telemetry_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.uber.org/goleak"

	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
	"github.com/redfence/redfence/redlockotel"
	"github.com/redfence/redfence/redlocktest"
)

func TestMain(m *testing.M) {
	logging.Disable()
	bedtest.Overlap(4)
	goleak.VerifyTestMain(m)
}

// rig is an instrumented client. The group's own client is its rival.
type rig struct {
	*redlocktest.Group
	t         *testing.T
	client    *redlock.Client
	telemetry redlock.Option
	reader    *sdkmetric.ManualReader
	spans     *tracetest.SpanRecorder
	tracers   *sdktrace.TracerProvider
}

func newRig(t *testing.T) *rig {
	r := newTelemetry(t)
	r.Group = redlocktest.New(t, 3)
	r.client = r.NewClient(r.telemetry)
	return r
}

// newTelemetry is a rig that has no masters until the test dials some.
func newTelemetry(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, reader: sdkmetric.NewManualReader(), spans: tracetest.NewSpanRecorder()}
	r.tracers = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(r.spans))
	telemetry, err := redlockotel.Instrument(
		redlockotel.WithTracerProvider(r.tracers),
		redlockotel.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.reader))))
	require.NoError(t, err)
	r.telemetry = telemetry
	return r
}

func (r *rig) dial(addrs ...string) {
	client, err := redlock.Dial(r.t.Context(), addrs, r.telemetry, bedtest.NewServers[redlock.Option]())
	require.NoError(r.t, err)
	r.t.Cleanup(func() { client.Close() })
	r.client = client
}

func acquire(ctx context.Context, t *testing.T, client *redlock.Client, name string) *redlock.Lock {
	t.Helper()
	lock, err := client.Acquire(ctx, name)
	require.NoError(t, err)
	return lock
}

// series maps "name label-values" to a value. A histogram has its count there,
// and its sum under the same key with " sum" after it.
type series map[string]float64

func (r *rig) collect() series {
	var collected metricdata.ResourceMetrics
	assert.NoError(r.t, r.reader.Collect(context.Background(), &collected))
	all := series{}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			all.add(m)
		}
	}
	return all
}

func (s series) add(m metricdata.Metrics) {
	key := func(labels attribute.Set) string {
		words := []string{m.Name}
		for _, label := range labels.ToSlice() {
			words = append(words, label.Value.AsString())
		}
		return strings.Join(words, " ")
	}
	var points []metricdata.DataPoint[int64]
	switch data := m.Data.(type) {
	case metricdata.Histogram[float64]:
		for _, point := range data.DataPoints {
			s[key(point.Attributes)], s[key(point.Attributes)+" sum"] = float64(point.Count), point.Sum
		}
	case metricdata.Gauge[float64]:
		for _, point := range data.DataPoints {
			s[key(point.Attributes)] = point.Value
		}
	case metricdata.Sum[int64]:
		points = data.DataPoints
	case metricdata.Gauge[int64]:
		points = data.DataPoints
	}
	for _, point := range points {
		s[key(point.Attributes)] = float64(point.Value)
	}
}

// await returns once every series in want has its value.
func (r *rig) await(want series) {
	r.t.Helper()
	require.EventuallyWithT(r.t, func(t *assert.CollectT) {
		assert.Subset(t, r.collect(), want)
	}, 20*time.Second, 10*time.Millisecond)
}
