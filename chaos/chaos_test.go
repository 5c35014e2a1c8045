package chaos_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/redfence/redfence/chaos"
	"github.com/redfence/redfence/internal/testbed/bedtest"
)

func TestMain(m *testing.M) {
	logging.Disable()
	goleak.VerifyTestMain(m,
		// testcontainers-go keeps its connections to the engine.
		goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"),
		goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"))
}

// run makes its test parallel: most of a scripted scenario is spent waiting for leases.
func run(t *testing.T, opts chaos.Options, scenarios ...chaos.Scenario) *chaos.Report {
	t.Helper()
	t.Parallel()
	return runAlone(t, opts, scenarios...)
}

func runAlone(t *testing.T, opts chaos.Options, scenarios ...chaos.Scenario) *chaos.Report {
	t.Helper()
	bedtest.Slow(t)
	opts.Progress = t.Output()
	report, err := chaos.Run(t.Context(), opts, scenarios...)
	if errors.Is(err, chaos.ErrUnavailable) {
		bedtest.Missing(t, err.Error())
	}
	require.NoError(t, err)
	return report
}

// The soak takes all the CPU there is, which would starve the scenarios that demand progress.
func TestSoak(t *testing.T) {
	bedtest.Long(t)
	soak, err := chaos.Soak(time.Second, 1)
	require.NoError(t, err)
	report := runAlone(t, chaos.Options{}, soak)
	require.True(t, report.Passed(), report.String())

	dir := t.TempDir()
	require.NoError(t, report.Save(dir))
	require.FileExists(t, filepath.Join(dir, soak.Name+".svg"))
}

func TestScenarios(t *testing.T) {
	scenarios := chaos.Scenarios()
	slices.Reverse(scenarios) // the long ones start first
	report := run(t, chaos.Options{Parallel: 4}, append(scenarios, oldBackup())...)
	require.True(t, report.Passed(), report.String())
	require.Contains(t, report.String(), "no violation, despite two holders after a clock jump")
	require.Contains(t, report.String(), "no violation, despite two in the critical section")

	dir := t.TempDir()
	require.NoError(t, report.Save(dir))
	for _, scenario := range scenarios {
		require.FileExists(t, filepath.Join(dir, scenario.Name+".svg"))
	}
}

func TestContainersSayWhatTheyImitate(t *testing.T) {
	imitated := slices.DeleteFunc(chaos.Scenarios(), func(s chaos.Scenario) bool { return s.Name != "clock-jump" && s.Name != "failover" })
	report := run(t, chaos.Options{Containers: true}, imitated...)
	require.True(t, report.Passed(), report.String())
	require.Contains(t, report.String(), "imitated: the clock was not moved")
	require.Contains(t, report.String(), "DUMP and RESTORE")
}

func scripted(name string, script func(*chaos.Stage)) chaos.Scenario {
	return chaos.Scenario{Name: name, Expect: []chaos.Violation{chaos.LostUpdate}, Script: script}
}

func TestAPartitionLandsOnAWorkerThatHasNoConnection(t *testing.T) {
	report := run(t, chaos.Options{}, scripted("unconnected", func(s *chaos.Stage) {
		a := s.Worker("A")
		s.Master(5).Restart(false) // ends A's connection to it
		a.Partition(5)
		a.Acquire("name", time.Hour)
		a.Read()
		a.Write()
		a.Release()
	}))
	require.Contains(t, report.String(), `the control did not show "lost update"`, "the script ran to its end")
	require.NotContains(t, report.String(), "did not land")
}

func TestAWorkerWithAnotherServerForAMasterGetsItsOwnLock(t *testing.T) {
	straying := func(name string, stray func(*chaos.Stage, *chaos.Worker) (end func())) chaos.Scenario {
		return chaos.Scenario{
			Name: name, Expect: []chaos.Violation{chaos.TwoHolders},
			Control: chaos.Setup{Lock: chaos.SingleNode}, Defended: chaos.Setup{Lock: chaos.HighestIncr},
			Script: func(s *chaos.Stage) {
				a, b := s.Worker("A"), s.Worker("B")
				end := stray(s, b)
				a.Acquire("name", time.Hour)
				b.TryAcquire("name", time.Hour)
				a.Read()
				a.Write()
				end()
			},
		}
	}
	report := run(t, chaos.Options{},
		straying("misdirected", func(_ *chaos.Stage, w *chaos.Worker) func() { return w.Misdirect(1) }),
		straying("left-behind", func(s *chaos.Stage, w *chaos.Worker) func() { return s.Master(1).SplitFailover(w) }))
	require.True(t, report.Passed(), report.String())
}

func TestARunThatProvesNothingFails(t *testing.T) {
	undefended := oldBackup()
	undefended.Defended = undefended.Control
	report := run(t, chaos.Options{}, undefended,
		scripted("harmless", func(s *chaos.Stage) { s.Worker("A").Delay(time.Second, 1) }),
		scripted("no-master", func(s *chaos.Stage) { s.Master(6) }),
		scripted("no-lock", func(s *chaos.Stage) { s.Worker("A").Write() }),
		scripted("panics", func(*chaos.Stage) { panic("oops") }),
	)
	require.False(t, report.Passed())
	for _, reason := range []string{
		"0 of 5 passed",
		"the defence did not hold",
		`the control did not show "lost update"`,
		"too little traffic",
		"there is no master 6",
		"worker A failed: cannot write: it has acquired nothing",
		"the script panicked: oops",
	} {
		require.Contains(t, report.String(), reason)
	}
}

func TestCancellingLeavesNothingBehind(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := chaos.Run(ctx, chaos.Options{}, scripted("stuck", func(s *chaos.Stage) {
		a, b := s.Worker("A"), s.Worker("B")
		a.Acquire("name", time.Hour)
		a.Pause()
		s.Master(1).Pause()
		cancel()
		b.Acquire("name", time.Hour)
	}))
	if errors.Is(err, chaos.ErrUnavailable) {
		bedtest.Missing(t, err.Error())
	}
	require.ErrorIs(t, err, context.Canceled)
	left, err := os.ReadDir(temp)
	require.NoError(t, err)
	require.Empty(t, left) // and each process has a goroutine, which TestMain would find
}

func TestMistakesAreNamedBeforeAnythingStarts(t *testing.T) {
	changed := func(change func(*chaos.Scenario)) []chaos.Scenario {
		scenario := oldBackup()
		change(&scenario)
		return []chaos.Scenario{scenario}
	}
	for message, scenarios := range map[string][]chaos.Scenario{
		"no scenario":           nil,
		"two scenarios":         {oldBackup(), oldBackup()},
		"cannot be a file name": changed(func(s *chaos.Scenario) { s.Name = "../up" }),
		"no Script":             changed(func(s *chaos.Scenario) { s.Script = nil }),
		"no Expect":             changed(func(s *chaos.Scenario) { s.Expect = nil }),
		"not a violation":       changed(func(s *chaos.Scenario) { s.Expect = []chaos.Violation{"trouble"} }),
		"not a Lock":            changed(func(s *chaos.Scenario) { s.Control.Lock = 99 }),
		"not a Fence":           changed(func(s *chaos.Scenario) { s.Defended.Fence = -1 }),
	} {
		_, err := chaos.Run(t.Context(), chaos.Options{}, scenarios...)
		require.ErrorContains(t, err, message)
	}
}
