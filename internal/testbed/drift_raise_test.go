package testbed_test

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
)

// The script compares counters as texts, so their lengths differ here.
func TestARaiseNeverLowersACounter(t *testing.T) {
	for _, addr := range []string{bedtest.Real(t, 1).Addrs()[0], bedtest.Start(t, testbed.Embedded, 1, testbed.Config{}).Addrs()[0]} {
		raw := redis.NewClient(&redis.Options{Addr: addr})
		defer raw.Close()
		require.NoError(t, raw.Do(t.Context(), inState(0, 99, 1, 100, 2, floor+1, 3, floor+2)...).Err())
		b := script.Batch{Number: 1}
		for counter, token := range []int64{100, 99, floor + 2, floor + 1, 5} {
			b.Raises = append(b.Raises, script.Counter{Index: counter, Value: token})
		}
		require.NoError(t, raw.Do(t.Context(), b.Encode(script.NewCaller(layout, "client", false)).BySource(new(""))...).Err())
		require.Equal(t, []any{"100", "100", "7000000000000002", "7000000000000002", "5"}, raw.HMGet(t.Context(), layout.State, "0", "1", "2", "3", "4").Val())
	}
}
