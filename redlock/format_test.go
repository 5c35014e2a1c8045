package redlock_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
)

// fixture is what a release left on a single master. Its tokens are far ahead
// of the clock, so a client that ignored the stored counters would fall below them.
type fixture struct {
	Tokens   map[string]fencing.Token // the last that each name was given
	Handover string                   // of the lock "held"
	Strings  map[string]string
	Hashes   map[string]map[string]string
}

func (b *bed) load(path string) (f fixture) {
	text, err := os.ReadFile(path)
	require.NoError(b.t, err)
	require.NoError(b.t, json.Unmarshal(text, &f))
	for key, value := range f.Strings {
		b.everywhere("SET", key, value, "EX", 3600)
	}
	for key, fields := range f.Hashes {
		require.NoError(b.t, b.raw[0].HSet(b.ctx, key, fields).Err())
	}
	return f
}

func TestFormat1OpensWhole(t *testing.T) {
	for _, master := range []string{"still running", "restored from a snapshot"} {
		t.Run(master, func(t *testing.T) {
			t.Parallel()
			b := bedOf(t, bedtest.Any(t, 1))
			stored, c := b.load("testdata/format-1.json"), b.client()
			if master == "still running" {
				_, run, _ := strings.Cut(b.raw[0].Info(b.ctx, "server").Val(), "run_id:")
				b.everywhere("HSET", stateKey, "run", run[:40])
				require.True(t, b.isMember(0))
			}
			require.NoError(t, c.Repair(b.ctx))

			b.requireHeld(c, "held")
			info, err := c.Inspect(b.ctx, "held")
			require.NoError(t, err)
			require.Equal(t, "nightly report", info.Holder.Label)
			resumed, err := c.Resume(b.ctx, stored.Handover, redlock.WithTTL(time.Minute))
			require.NoError(t, err)
			require.Equal(t, stored.Tokens["held"], resumed.Token())
			require.NoError(t, resumed.Release(b.ctx))

			require.Len(t, stored.Tokens, 4)
			for name, last := range stored.Tokens {
				require.Greater(t, b.cycle(c, name), last, name)
			}
			require.False(t, b.once(c, slot(1)))
			require.False(t, b.once(c, slot(3)))
			require.True(t, b.once(c, slot(4)))
		})
	}
}
