package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
)

// patience bounds a wait for something that should happen, on a busy machine.
const patience = time.Minute

// binary is the built command.
var binary string

func TestMain(m *testing.M) {
	logging.Disable()
	bedtest.Overlap(8)
	// A shell has what it starts in the background ignore INT. The commands under test would
	// inherit that, and never end by a Ctrl-C. A signal that is caught is not inherited.
	if signal.Ignored(os.Interrupt) {
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	dir, err := os.MkdirTemp("", "redfence-command")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "redfence.exe") // Windows needs the suffix, and others do not mind
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-o", binary, ".")
	build.Env = append(os.Environ(), "GOWORK=off") // with the versions that `go install` takes
	if output, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("building the command: %v\n%s", err, output))
	}
	m.Run()
}

// cli calls the built command with these environment variables.
type cli struct {
	t   *testing.T
	env []string
}

func on(t *testing.T, masters ...string) cli {
	return cli{t: t, env: []string{"REDFENCE_MASTERS=" + strings.Join(masters, ",")}}
}

func (c cli) with(env ...string) cli { return cli{t: c.t, env: slices.Concat(c.env, env)} }

func (c cli) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(c.t.Context(), 2*patience)
	c.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "REDFENCE_") })
	cmd.Env, cmd.WaitDelay = append(inherited, c.env...), patience
	return cmd
}

// output collects a stream while a test reads it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (o *output) await(t *testing.T, text string) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for !strings.Contains(o.String(), text) {
		require.True(t, time.Now().Before(deadline), "waiting for %q in %q", text, o)
		time.Sleep(5 * time.Millisecond)
	}
}

type call struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr output
	stdin          *os.File
}

func (c cli) start(args ...string) *call { return c.startCommand(c.command(binary, args...)) }

func (c cli) startCommand(cmd *exec.Cmd) *call {
	c.t.Helper()
	input, stdin, err := os.Pipe()
	require.NoError(c.t, err)
	defer input.Close()
	c.t.Cleanup(func() { stdin.Close() })
	started := &call{Cmd: cmd, t: c.t, stdin: stdin}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input, &started.stdout, &started.stderr
	require.NoError(c.t, cmd.Start())
	return started
}

// exits waits for the call, and requires its status.
func (c *call) exits(status int) *call {
	c.t.Helper()
	require.NotErrorIs(c.t, c.Wait(), exec.ErrWaitDelay, "a process outlived the command")
	require.Equal(c.t, status, c.ProcessState.ExitCode(), "%q\nstdout: %s\nstderr: %s", c.Args[1:], &c.stdout, &c.stderr)
	return c
}

// ok requires success, and returns the standard output.
func (c cli) ok(args ...string) string {
	c.t.Helper()
	return c.start(args...).exits(0).stdout.String()
}

// fails requires a status, and returns the standard error.
func (c cli) fails(status int, args ...string) string {
	c.t.Helper()
	return c.start(args...).exits(status).stderr.String()
}

func decode[T any](c cli, status int, args ...string) (value T) {
	c.t.Helper()
	require.NoError(c.t, json.Unmarshal([]byte(c.start(args...).exits(status).stdout.String()), &value))
	return value
}

// dial returns a client once every master is a member.
func dial(t *testing.T, group *testbed.Group) *redlock.Client {
	t.Helper()
	client, err := redlock.Dial(t.Context(), group.Addrs(), bedtest.NewServers[redlock.Option]())
	require.NoError(t, err)
	t.Cleanup(func() { client.Close() })
	require.NoError(t, client.Repair(t.Context()))
	return client
}

// founded spares the command's first lock the wait of a founding.
func founded(t *testing.T, group *testbed.Group) *testbed.Group {
	t.Helper()
	require.NoError(t, dial(t, group).Close())
	return group
}

func hold(t *testing.T, client *redlock.Client, name string, opts ...redlock.LockOption) *redlock.Lock {
	t.Helper()
	lock, err := client.Acquire(t.Context(), name, opts...)
	require.NoError(t, err)
	return lock
}

func awaitWaiter(t *testing.T, client *redlock.Client, name string) {
	t.Helper()
	require.Eventually(t, func() bool {
		info, err := client.Inspect(t.Context(), name)
		return err == nil && info.Waiters > 0
	}, patience, 10*time.Millisecond)
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
