package measure

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"
)

// delayed starts a proxy that adds delay to each round trip to addr, half of it
// in each direction. It counts whole milliseconds, and an odd one goes to the reply.
func delayed(addr string, delay time.Duration) (*toxiproxy.Proxy, error) {
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	proxy := toxiproxy.NewProxy(server, "delay", "127.0.0.1:0", addr)
	total := delay.Milliseconds()
	for stream, latency := range map[string]int64{"upstream": total / 2, "downstream": total - total/2} {
		if latency == 0 {
			continue
		}
		toxic := fmt.Sprintf(`{"type": "latency", "stream": %q, "attributes": {"latency": %d}}`, stream, latency)
		if _, err := proxy.Toxics.AddToxicJson(strings.NewReader(toxic)); err != nil {
			return nil, err
		}
	}
	return proxy, proxy.Start()
}

// roundTrip is the median PING in seconds. Through a proxy it has the proxy's
// own cost in it, which the stated delay has not.
func roundTrip(ctx context.Context, addr string) (float64, error) {
	client := redis.NewClient(&redis.Options{Addr: addr})
	defer client.Close()
	trips := make([]time.Duration, 11) // the median leaves out the first, with its handshake
	for i := range trips {
		start := time.Now()
		if err := client.Ping(ctx).Err(); err != nil {
			return 0, fmt.Errorf("time a round trip: %w", err)
		}
		trips[i] = time.Since(start)
	}
	slices.Sort(trips)
	return quantile(trips, 0.5), nil
}
