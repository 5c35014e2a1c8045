package testbed_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
)

func TestProcessDefaults(t *testing.T) {
	_, c := startOne(t, testbed.Processes, testbed.Config{})
	for name, want := range map[string]string{"bind": "127.0.0.1", "save": "", "appendonly": "no", "maxmemory-policy": "noeviction"} {
		require.Equal(t, map[string]string{name: want}, c.ConfigGet(t.Context(), name).Val())
	}
	require.NoError(t, c.Do(t.Context(), "DEBUG", "SLEEP", 0).Err())
}

func TestProcessStartsWithOnlyASocketAndAnACLUser(t *testing.T) {
	dir, err := os.MkdirTemp("", "sock") // t.TempDir can be too long for a socket
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "s")
	bedtest.Real(t, 1, "--port", "0", "--unixsocket", socket, "--loglevel", "warning",
		"--user", "default", "off", "--user", "app", "on", ">secret", "+@all")
	c := redis.NewClient(&redis.Options{Network: "unix", Addr: socket, Username: "app", Password: "secret", DialerRetries: 1})
	defer c.Close()
	require.NoError(t, c.Ping(t.Context()).Err())
}

func TestCloseRemovesTheFiles(t *testing.T) {
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	m, c := startOne(t, testbed.Processes, testbed.Config{})
	require.NoError(t, c.Save(t.Context()).Err())
	require.NoError(t, m.Close())
	require.True(t, isEmpty(tmp))
}

func isEmpty(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && len(entries) == 0
}

func TestLocalIsEmbeddedWithoutAServerBinary(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("REDFENCE_REDIS_SERVER", "")
	require.Equal(t, testbed.Embedded, testbed.Local())
	_, err := testbed.Processes.Start(t.Context(), testbed.Config{})
	require.ErrorIs(t, err, testbed.ErrUnavailable)
}

func TestAMistypedServerBinaryFailsInsteadOfFallingBack(t *testing.T) {
	t.Setenv("REDFENCE_REDIS_SERVER", filepath.Join(t.TempDir(), "redis-sever"))
	_, err := testbed.Local().Start(t.Context(), testbed.Config{})
	require.ErrorContains(t, err, "redis-sever")
	require.NotErrorIs(t, err, testbed.ErrUnavailable)
}
