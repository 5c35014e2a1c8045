package redlockotel_test

import (
	"context"
	"log"

	"go.opentelemetry.io/otel"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
	"github.com/redfence/redfence/redlockotel"
	"github.com/redfence/redfence/redlocktest"
)

func ExampleInstrument() {
	group := redlocktest.Start(3)
	defer group.Close()
	ctx, masters := context.Background(), group.Addrs
	tracers := otel.GetTracerProvider() // or your SDK's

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
}
