package rivals

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/benchmarks/internal/contender"
	"github.com/redfence/redfence/benchmarks/internal/measure"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/internal/testbed/testdb"
)

// started starts c's server ahead of the run, so that a missing one skips the test.
func started(t *testing.T, c contender.Contender) contender.Contender {
	if c.Serve == nil {
		return c
	}
	server, err := c.Serve(t.Context())
	if errors.Is(err, errNotInstalled) { // CI does without etcd and ZooKeeper
		t.Skip(err)
	} else if errors.Is(err, testdb.ErrNotInstalled) {
		bedtest.Missing(t, err.Error())
	}
	require.NoError(t, err)
	t.Cleanup(server.Close)
	assert.Regexp(t, `^\d+\.\d+`, server.Version)
	c.Serve, c.Open = nil, func(ctx context.Context, at contender.Site) (contender.Locker, error) {
		at.Addrs = []string{server.Addr}
		return server.Open(ctx, at)
	}
	return c
}

// The workload "hot" fails if two clients ever hold its name together.
func TestEveryRivalLocksAndExcludes(t *testing.T) {
	workloads := slices.DeleteFunc(measure.Workloads(), func(w measure.Workload) bool {
		return !slices.Contains([]string{"distinct-1", "hot", "multi-2", "election-stop"}, w.Name)
	})
	for _, c := range All() {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			addrs := bedtest.Real(t, 5).Addrs()
			run, err := measure.Plan{
				Workloads: workloads, Contenders: []contender.Contender{started(t, c)},
				Masters: addrs, Rounds: 1, Duration: 10 * time.Millisecond, Progress: io.Discard,
			}.Execute(t.Context())
			require.NoError(t, err)
			for _, result := range run.Results {
				assert.Empty(t, result.Error, result.Workload)
				assert.Positive(t, result.Figures[measure.Rate], result.Workload)
			}
		})
	}
}

func TestAServerThatExitsIsReportedAndRemoved(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("servers run under /bin/sh")
	}
	var data string
	_, err := serve(t.Context(), recipe{
		version: func(context.Context, string) (string, error) { return "", io.EOF },
		command: func(dir, _ string) ([]string, error) {
			data = dir
			return []string{"echo", "bad setting"}, os.WriteFile(filepath.Join(dir, "file"), nil, 0o600)
		},
	})
	require.ErrorContains(t, err, "bad setting")
	assert.NoDirExists(t, data)
}
