//go:build unix

package testbed_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/internal/testbed/container"
)

// ownerVariable makes the test binary the owner that is about to be killed.
const ownerVariable = "REDFENCE_TEST_OWNER"

func TestNothingOutlivesAKilledOwner(t *testing.T) {
	for _, b := range []testbed.Backend{testbed.Processes, container.Backend} {
		t.Run(b.Name(), func(t *testing.T) {
			t.Parallel()
			if os.Getenv(ownerVariable) != "" {
				ownMasters(t, b)
				return
			}
			requireBackend(t, b)
			tmp := t.TempDir()
			owner, addrs := startOwner(t, tmp)
			require.Len(t, addrs, 2)
			require.True(t, listening(addrs[0]) && listening(addrs[1]))
			// The whole group, as a shell or a CI runner would.
			require.NoError(t, syscall.Kill(-owner.Pid, syscall.SIGKILL))
			require.Eventually(t, func() bool {
				return !slices.ContainsFunc(addrs, listening) && isEmpty(tmp)
			}, patience, 10*tick)
		})
	}
}

// ownMasters starts a running and a frozen master, and waits to be killed.
func ownMasters(t *testing.T, b testbed.Backend) {
	group := bedtest.Start(t, b, 2, testbed.Config{})
	require.NoError(t, group.Masters[0].Restart(false))
	require.NoError(t, group.Masters[1].Freeze())
	fmt.Println(strings.Join(group.Addrs(), " "))
	_, err := io.Copy(io.Discard, os.Stdin)
	require.NoError(t, err)
}

func startOwner(t *testing.T, tmp string) (owner *os.Process, addrs []string) {
	t.Helper()
	cmd := exec.Command(os.Args[0], "-test.run", t.Name())
	cmd.Env = append(os.Environ(), ownerVariable+"=1", "TMPDIR="+tmp)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		stdin.Close()
		_ = cmd.Wait() // it was killed
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	require.True(t, strings.HasPrefix(line, "127.0.0.1:"), line)
	return cmd.Process, strings.Fields(line)
}
