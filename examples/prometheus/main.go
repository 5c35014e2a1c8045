// Prometheus serves a client's metrics on 127.0.0.1 while two workers take turns
// with a lock. It prints one scrape and ends, unless it is given a port:
//
//	go run ./examples/prometheus -port 2112
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/examples/internal/demo"
	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
	"github.com/redfence/redfence/redlockotel"
)

var port = flag.Int("port", 0, "serve /metrics on this port of 127.0.0.1 until interrupted")

// dial returns a client, and the handler that serves its metrics.
func dial(ctx context.Context, masters []string) (*redlock.Client, http.Handler, error) {
	registry := prometheus.NewRegistry()
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return nil, nil, err
	}
	meters := sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter))
	telemetry, err := redlockotel.Instrument(redlockotel.WithMeterProvider(meters))
	if err != nil {
		return nil, nil, err
	}
	client, err := redlock.Dial(ctx, masters, telemetry)
	return client, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), err
}

// work has two workers hold one lock ten times each.
func work(ctx context.Context, client *redlock.Client) error {
	var workers errgroup.Group
	workers.SetLimit(2)
	for range 20 {
		workers.Go(func() error {
			return client.Do(ctx, "example:metrics", func(context.Context, fencing.Token) error {
				time.Sleep(10 * time.Millisecond)
				return nil
			}, redlock.WithWait(10*time.Second))
		})
	}
	return workers.Wait()
}

func scrape(url string, out io.Writer) error {
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(out, response.Body)
	return err
}

func run(ctx context.Context, masters []string, out io.Writer) error {
	client, metrics, err := dial(ctx, masters)
	if err != nil {
		return err
	}
	defer client.Close()

	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	go func() { _ = server.Serve(listener) }() // until Close
	url := fmt.Sprintf("http://%s/metrics", listener.Addr())

	if *port == 0 {
		return errors.Join(work(ctx, client), scrape(url, out))
	}
	fmt.Fprintln(out, "serving", url)
	for ctx.Err() == nil {
		if err := work(ctx, client); err != nil && ctx.Err() == nil {
			fmt.Fprintln(out, err) // and go on, since an outage is what the metrics are for
		}
	}
	return nil
}

func main() {
	flag.Parse()
	demo.Main(run)
}
