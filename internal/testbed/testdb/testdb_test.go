package testdb

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
)

const ownerEnv = "TESTDB_OWN_SERVER"

var kinds = map[string]struct {
	start   func(context.Context, ...string) (*Server, error)
	dataDir string
}{
	"PostgreSQL": {StartPostgres, "SHOW data_directory"},
	"MariaDB":    {StartMariaDB, "SELECT @@datadir"},
}

func TestMain(m *testing.M) {
	if kind := os.Getenv(ownerEnv); kind != "" {
		ownServer(kind)
		return
	}
	m.Run()
}

// ownServer is the process that a test kills.
func ownServer(kind string) {
	server, err := kinds[kind].start(context.Background())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer server.Close()
	fmt.Println(server.Driver, server.DSN, server.Addr)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func dataDir(t *testing.T, server *Server, query string) (dir string) {
	db, err := server.Open()
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.QueryRow(query).Scan(&dir))
	require.DirExists(t, dir)
	return dir
}

func gone(server *Server, dir string) bool {
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		return false
	}
	conn, err := net.Dial("tcp", server.Addr)
	if err == nil {
		_ = conn.Close()
	}
	return err != nil
}

func TestNothingIsLeft(t *testing.T) {
	bedtest.Slow(t)
	for name, kind := range kinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, err := kind.start(t.Context())
			if errors.Is(err, ErrNotInstalled) {
				bedtest.Missing(t, err.Error())
			}
			require.NoError(t, err)
			defer server.Close()

			t.Run("after Close", func(t *testing.T) {
				dir := dataDir(t, server, kind.dataDir)
				server.Close()
				require.True(t, gone(server, dir))
			})
			t.Run("after its owner is killed", func(t *testing.T) {
				owner, server := startOwner(t, name)
				dir := dataDir(t, server, kind.dataDir)
				require.NoError(t, owner.Kill())
				require.Eventually(t, func() bool { return gone(server, dir) }, time.Minute, 20*time.Millisecond)
			})
		})
	}
}

func startOwner(t *testing.T, kind string) (*os.Process, *Server) {
	owner := exec.CommandContext(t.Context(), os.Args[0])
	owner.Env = append(os.Environ(), ownerEnv+"="+kind)
	owner.Stderr = os.Stderr
	_, err := owner.StdinPipe()
	require.NoError(t, err)
	out, err := owner.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, owner.Start())
	t.Cleanup(func() { _ = owner.Wait() })
	var server Server
	_, err = fmt.Fscanln(bufio.NewReader(out), &server.Driver, &server.DSN, &server.Addr)
	require.NoError(t, err)
	return owner.Process, &server
}

func TestFailedStartShowsTheServersLog(t *testing.T) {
	bedtest.Slow(t)
	t.Parallel()
	_, err := StartPostgres(t.Context(), "--no_such_setting=1")
	if errors.Is(err, ErrNotInstalled) {
		bedtest.Missing(t, err.Error())
	}
	require.ErrorContains(t, err, "no_such_setting")
}

func TestMissingProgramNamesItsPackage(t *testing.T) {
	_, err := find("no-such-server", t.TempDir(), "some-package")
	require.ErrorIs(t, err, ErrNotInstalled)
	require.ErrorContains(t, err, "apt-get install some-package")
}
