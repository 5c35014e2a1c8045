package testbed_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
)

func TestServerThatCrashesUnderAFakeClockIsUnavailable(t *testing.T) {
	bedtest.Start(t, testbed.Processes, 1, testbed.Config{FakeClock: true}) // or the wrapper would prove nothing
	server, err := testbed.ServerBinary()
	require.NoError(t, err)
	wrapper := filepath.Join(t.TempDir(), "server")
	require.NoError(t, os.WriteFile(wrapper, []byte("#!/bin/sh\n[ -z \"$LD_PRELOAD\" ] && exec \"$SERVER\" \"$@\"\n"), 0o700))
	t.Setenv("SERVER", server)
	t.Setenv("REDFENCE_REDIS_SERVER", wrapper)

	_, err = testbed.Processes.Start(t.Context(), testbed.Config{FakeClock: true})
	require.ErrorIs(t, err, testbed.ErrUnavailable)

	_, err = testbed.Processes.Start(t.Context(), testbed.Config{FakeClock: true, Args: []string{"--no-such-setting", "1"}})
	require.ErrorContains(t, err, "ended at start")
	require.NotErrorIs(t, err, testbed.ErrUnavailable)
}
