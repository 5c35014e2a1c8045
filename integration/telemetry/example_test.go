package telemetry_test

import (
	"context"
	"fmt"
	"log"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
	"github.com/redfence/redfence/redlockotel"
	"github.com/redfence/redfence/redlocktest"
)

func Example() {
	group := redlocktest.Start(3)
	defer group.Close()
	ctx, masters := context.Background(), group.Addrs
	spans := tracetest.NewSpanRecorder()
	tracers := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))

	telemetry, err := redlockotel.Instrument(redlockotel.WithTracerProvider(tracers))
	if err != nil {
		log.Fatal(err)
	}
	client, err := redlock.Dial(ctx, masters, telemetry)
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	if err := client.Do(ctx, "report", func(context.Context, fencing.Token) error { return nil }); err != nil {
		log.Fatal(err)
	}
	for _, span := range spans.Ended() {
		fmt.Println(span.Name())
	}
	// Output:
	// redlock.acquire
	// redlock.hold
}
