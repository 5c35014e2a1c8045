package telemetry_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"

	"github.com/redfence/redfence/redlock"
)

func TestSpansAreChildrenOfTheCallersAndCoverTheirTime(t *testing.T) {
	r := newRig(t)
	ctx, request := r.tracers.Tracer("test").Start(t.Context(), "request")
	lock := acquire(ctx, t, r.client, "order:\xff")
	during := time.Now()
	require.NoError(t, lock.Extend(t.Context(), time.Minute))
	require.NoError(t, lock.Release(t.Context()))

	spans := r.spans.Ended()
	require.Len(t, spans, 2, "a good renewal has no span")
	for i, name := range []string{"redlock.acquire", "redlock.hold"} {
		require.Equal(t, name, spans[i].Name())
		require.Equal(t, request.SpanContext(), spans[i].Parent())
		require.Equal(t, codes.Unset, spans[i].Status().Code)
		require.Subset(t, spans[i].Attributes(), []attribute.KeyValue{
			attribute.String("redlock.name", "order:\uFFFD"),
			attribute.String("redlock.outcome", "ok"),
			attribute.Int64("redlock.token", int64(lock.Token())),
		})
	}
	require.WithinRange(t, during, spans[1].StartTime(), spans[1].EndTime())
}

func TestALossIsAnErrorAndARefusalIsNot(t *testing.T) {
	r := newRig(t)
	lock := acquire(t.Context(), t, r.client, "job")
	_, err := r.client.TryAcquire(t.Context(), "job")
	require.ErrorIs(t, err, redlock.ErrHeld)
	_, err = r.Client.ForceRelease(t.Context(), "job")
	require.NoError(t, err)
	loss := lock.Extend(t.Context(), time.Minute)
	require.ErrorIs(t, loss, redlock.ErrLost)

	var failures []string
	for _, span := range r.spans.Ended() {
		if span.Status().Code == codes.Error {
			failures = append(failures, span.Name())
			require.Equal(t, loss.Error(), span.Status().Description)
			require.Contains(t, span.Attributes(), attribute.String("error.type", "lost"))
		} else {
			attributes := attribute.NewSet(span.Attributes()...)
			require.False(t, attributes.HasValue("error.type"))
		}
	}
	require.Len(t, r.spans.Ended(), 4)
	require.ElementsMatch(t, []string{"redlock.hold", "redlock.renew"}, failures)
}
