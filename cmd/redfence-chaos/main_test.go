package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
)

func invoke(ctx context.Context, args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = execute(ctx, args, &out, &errs)
	return status, out.String(), errs.String()
}

func needServer(t *testing.T) {
	t.Helper()
	if _, err := testbed.ServerBinary(); err != nil {
		bedtest.Missing(t, err.Error())
	}
}

func TestListAndManualNameEveryScenario(t *testing.T) {
	status, stdout, _ := invoke(t.Context(), "list")
	require.Zero(t, status)
	require.Equal(t, 22, strings.Count(stdout, "\n"))
	manual, err := os.ReadFile("../../docs/testing.md")
	require.NoError(t, err)
	for line := range strings.Lines(stdout) {
		require.Contains(t, string(manual), "| `"+strings.Fields(line)[0]+"` |")
	}
}

func TestMistakesAreNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("file", nil, 0o600))
	for args, message := range map[string]string{
		"run pause":                 `no scenario "pause"`,
		"run jepsen,failover":       "separated by spaces",
		"run --seed 1":              "--seed is for the soak",
		"run jepsen --duration 15m": "--duration is for the soak",
		"run soak --duration 15":    "missing unit",
		"run soak --duration 0s":    "from 1s to 2h",
		"run soak --duration 3h":    "from 1s to 2h",
		"run soak --seed -1":        "--seed",
		"run --parallel 0":          "--parallel must be 1 or more",
		"run --out=":                "--out",
		"run --out file":            "--out",
		"rnu":                       "unknown command",
	} {
		status, _, stderr := invoke(t.Context(), strings.Fields(args)...)
		require.Equal(t, exitCannotRun, status, args)
		require.Contains(t, stderr, message, args)
	}
}

func TestRunWritesItsReport(t *testing.T) {
	needServer(t)
	out := filepath.Join(t.TempDir(), "new", "report")
	status, stdout, stderr := invoke(t.Context(), "run", "Token-Order", "token-order", "--out", out)
	require.Zero(t, status, stdout+stderr)
	require.Contains(t, stdout, "1 of 1 passed")
	require.Contains(t, stderr, "token out of order")
	for _, name := range []string{"report.html", "report.json", "token-order.svg"} {
		require.FileExists(t, filepath.Join(out, name))
	}
}

func TestAFailedScenarioFailsTheCommand(t *testing.T) {
	notAServer, err := exec.LookPath("false")
	if err != nil {
		t.Skip("needs the false command")
	}
	t.Setenv("REDFENCE_REDIS_SERVER", notAServer)
	status, stdout, _ := invoke(t.Context(), "run", "token-order", "--out", t.TempDir())
	require.Equal(t, exitFailed, status)
	require.Contains(t, stdout, "0 of 1 passed")
}

func TestAnInterruptionIsNotAVerdict(t *testing.T) {
	needServer(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	status, stdout, _ := invoke(ctx, "run", "--out", t.TempDir())
	require.Equal(t, exitInterrupted, status)
	require.Empty(t, stdout)
}
