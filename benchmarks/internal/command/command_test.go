package command

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/benchmarks/internal/contender"
	"github.com/redfence/redfence/benchmarks/internal/measure"
	"github.com/redfence/redfence/internal/testbed/bedtest"
)

type outcome struct {
	status              int
	dir, stdout, stderr string
}

func briefly(ctx context.Context, t *testing.T, extra []contender.Contender, args ...string) outcome {
	var stdout, stderr strings.Builder
	dir := t.TempDir()
	args = append([]string{"--rounds=1", "--duration=5ms", "--out", dir}, args...)
	status := Run(ctx, args, append(contender.Builtin(), extra...), &stdout, &stderr)
	return outcome{status, dir, stdout.String(), stderr.String()}
}

func (o outcome) file(t *testing.T, name string) string {
	data, err := os.ReadFile(filepath.Join(o.dir, name))
	require.NoError(t, err)
	return string(data)
}

func TestRunWritesEveryReportAndSkipsAMissingServer(t *testing.T) {
	bedtest.Real(t, 1) // or skip
	missing := contender.Contender{Name: "missing", Serve: func(context.Context) (*contender.Server, error) {
		return nil, errors.New("not installed")
	}}
	profile := filepath.Join(t.TempDir(), "cpu.prof")
	o := briefly(t.Context(), t, []contender.Contender{missing},
		"--workloads", "Distinct-256, multi-2,", "--contenders", "redfence-5,plain*,missing", "--cpuprofile", profile)
	require.Zero(t, o.status, o.stderr)
	assert.Contains(t, o.stderr, "5/5")
	assert.Contains(t, o.stdout, "Skipped missing: not installed")
	assert.Contains(t, o.stdout, "against the plain lock")
	assert.Equal(t, o.stdout, o.file(t, "results.md"))
	assert.Contains(t, o.file(t, "bench-throughput.svg"), "plain-autopipeline")
	assert.FileExists(t, profile)
	var run measure.Run
	require.NoError(t, json.Unmarshal([]byte(o.file(t, "results.json")), &run))
	for _, metric := range []measure.Metric{measure.Rate, measure.P99, measure.Allocations, measure.RedisCalls, measure.OneTrip} {
		assert.Positive(t, run.ByRound("distinct-256", contender.Redfence5, metric)[1], metric)
	}
}

func TestChosenTargetsAloneAreMeasuredAndJudged(t *testing.T) {
	bedtest.Real(t, 1) // or skip
	o := briefly(t.Context(), t, nil, "--targets=Acquire-*")
	require.Zero(t, o.status, o.stderr)
	var run measure.Run
	require.NoError(t, json.Unmarshal([]byte(o.file(t, "results.json")), &run))
	require.Len(t, run.Results, 1)
	assert.GreaterOrEqual(t, run.Results[0].Figures[measure.RoundTrip], 0.02)
	assert.GreaterOrEqual(t, run.Results[0].Figures[measure.AcquireP50], 0.02)
	assert.Contains(t, o.stdout, "Acquire p50, against")
	assert.Contains(t, o.stdout, "Acquire p95, against")
}

// guardedMasters have a key of the application, and a user who may touch only
// the benchmark's keys and may administer nothing.
func guardedMasters(t *testing.T, n int) (list string, admins []redis.UniversalClient) {
	group := bedtest.Real(t, n)
	admins = bedtest.Clients(t, group)
	for i, admin := range admins {
		require.NoError(t, admin.Set(t.Context(), "stock", "7", 0).Err())
		require.NoError(t, admin.Do(t.Context(), "ACL", "SETUSER", "bench", "on", ">hunter2",
			"~"+measure.KeyPrefix+"*", "&"+measure.KeyPrefix+"*", "+@all", "-@dangerous", "+info").Err())
		list += "redis://bench:hunter2@" + group.Addrs()[i] + ", "
	}
	return list, admins
}

func assertUntouched(t *testing.T, admins []redis.UniversalClient) {
	for _, admin := range admins {
		assert.Equal(t, []string{"stock"}, admin.Keys(t.Context(), "*").Val())
		refused, err := admin.ACLLog(t.Context(), 10).Result()
		require.NoError(t, err)
		assert.Empty(t, refused)
	}
}

func TestUsersMastersGetNoFaultsAndKeepOnlyTheirOwnKeys(t *testing.T) {
	list, admins := guardedMasters(t, 3)
	o := briefly(t.Context(), t, nil, "--masters", list, "--workloads", "distinct-1,hot*,frozen-1,dead-1,delay")
	require.Zero(t, o.status, o.stderr)
	assert.Contains(t, o.stdout, "Skipped hot-frozen, hot-far, frozen-1, dead-1, delay: no fault")
	assert.Contains(t, o.stdout, "Skipped redfence-5: it needs 5 masters")
	assert.Contains(t, o.stdout, "| redfence-3")
	assert.NotContains(t, o.stdout+o.stderr+o.file(t, "results.json"), "hunter2")
	assertUntouched(t, admins)
}

func TestAnInterruptReportsWhatIsDoneAndCleansUp(t *testing.T) {
	list, admins := guardedMasters(t, 1)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	last := contender.Contender{Name: "last", Masters: 1, Open: func(context.Context, contender.Site) (contender.Locker, error) {
		interrupt()
		return nil, context.Canceled
	}}
	o := briefly(ctx, t, []contender.Contender{last}, "--masters", list, "--workloads=distinct-1", "--contenders=redfence-1,last")
	assert.Equal(t, 1, o.status)
	assert.Contains(t, o.file(t, "results.md"), "| redfence-1")
	assertUntouched(t, admins)
}

func TestAContenderThatCannotRunFailsTheCommandButNotTheOthers(t *testing.T) {
	broken := contender.Contender{Name: "broken", Masters: 1, Open: func(context.Context, contender.Site) (contender.Locker, error) {
		return nil, errors.New("cannot open")
	}}
	o := briefly(t.Context(), t, []contender.Contender{broken},
		"--masters", bedtest.Real(t, 1).Addrs()[0], "--workloads=distinct-1", "--contenders=plain,broken")
	assert.Equal(t, 1, o.status)
	assert.Contains(t, o.stderr, "broken on distinct-1 could not be measured: cannot open")
	assert.Contains(t, o.stdout, "| plain")
}

func TestMistakesAreNamedWithoutPasswords(t *testing.T) {
	for args, message := range map[string]string{
		"--workloads=hott":  `no workload is called "hott"; there are distinct-1,`,
		"--contenders=etcd": `no contender is called "etcd"`,
		"--contenders=,":    "--contenders lists no contender",
		"--masters=,":       "--masters lists no master",
		"--targets=lonely":  `no target is called "lonely"; there are busy-redsync,`,
		"--targets lone":    "= after --targets",
		"--rounds=0":        "--rounds must be",
		"--duration=0s":     "--duration must be",
		"--duration=5":      "-duration",
		"--held-lease=1ms":  "--held-lease must be",
		"--masters=redis://:hunter2@127.0.0.1:99999":   "master 1 of 1: the port",
		"--masters=, redis://:hunter2@127.0.0.1:99999": "put quotes round",
	} {
		o := briefly(t.Context(), t, nil, strings.Fields(args)...)
		assert.NotZero(t, o.status, args)
		assert.Contains(t, o.stderr, message)
		assert.NotContains(t, o.stderr, "hunter2")
	}
}
