package redlockotel

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/redfence/redfence/redlock"
)

var spanNames = map[redlock.EventKind]string{
	redlock.EventAcquire: "redlock.acquire",
	redlock.EventRenew:   "redlock.renew",
	redlock.EventRelease: "redlock.hold",
	redlock.EventLoss:    "redlock.hold",
}

func recordSpan(ctx context.Context, tracer trace.Tracer, event redlock.Event, result outcome) {
	name, known := spanNames[event.Kind]
	// A long hold would bury its trace in renewals that went well.
	if !known || (event.Kind == redlock.EventRenew && result == succeeded) {
		return
	}
	_, span := tracer.Start(ctx, name, trace.WithTimestamp(event.Start))
	defer span.End(trace.WithTimestamp(event.Start.Add(event.Duration)))
	if !span.IsRecording() {
		return
	}
	span.SetAttributes(attribute.String("redlock.name", exportable(event.Name)), result.attribute())
	if event.Token != 0 {
		span.SetAttributes(attribute.Int64("redlock.token", int64(event.Token)))
	}
	if event.Rounds != 0 {
		span.SetAttributes(attribute.Int("redlock.rounds", event.Rounds))
	}
	// Being refused a lock that another holds is the lock working.
	if result != succeeded && result != held {
		span.SetAttributes(attribute.String("error.type", string(result)))
		span.SetStatus(codes.Error, exportable(event.Err.Error()))
	}
}

// exportable keeps a name of arbitrary bytes from failing a whole OTLP batch.
func exportable(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
