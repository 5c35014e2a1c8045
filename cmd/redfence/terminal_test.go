//go:build unix

package main

import (
	"io"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
)

// onTerminal runs a script, in which $0 is the command, on a terminal of its own.
func (c cli) onTerminal(script string) (screen *output, press func(keys string), wait func() error) {
	cmd := c.command("sh", "-c", script, binary)
	terminal, err := pty.Start(cmd)
	require.NoError(c.t, err)
	screen = &output{}
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_, _ = io.Copy(screen, terminal) // a terminal ends with an error
	}()
	c.t.Cleanup(func() { terminal.Close() })
	press = func(keys string) {
		_, err := terminal.WriteString(keys)
		require.NoError(c.t, err)
	}
	return screen, press, func() error { <-closed; return cmd.Wait() }
}

func TestAnInteractiveCommandGetsTheTerminalAndGivesItBack(t *testing.T) {
	t.Parallel()
	c := on(t, founded(t, bedtest.Any(t, 1)).Addrs()...)
	for _, pipeline := range []string{"", "| cat"} {
		screen, press, wait := c.onTerminal(
			`"$0" run job -- sh -c 'read -r a; echo "first $a"; read -r a; echo "second $a"' ` + pipeline + `; read -r a; echo "after $a"`)
		press("one\n")
		screen.await(t, "first one")
		press("\x1atwo\n") // Ctrl-Z
		screen.await(t, "second two")
		press("three\n")
		screen.await(t, "after three")
		require.NoError(t, wait())
	}
}

func TestCtrlCStopsTheCommandAndTheScriptAroundIt(t *testing.T) {
	t.Parallel()
	c := on(t, founded(t, bedtest.Any(t, 1)).Addrs()...)
	screen, press, wait := c.onTerminal(`"$0" run job -- cat; echo went on`)
	press("ready\n")
	screen.await(t, "ready\r\nready")
	press("\x03")
	require.Error(t, wait())
	assert.NotContains(t, screen.String(), "went on")
	c.ok(shell("--wait 0 job", "true")...)
}

func TestAKilledCommandLeavesTheTerminalUsable(t *testing.T) {
	t.Parallel()
	screen, _, wait := on(t, founded(t, bedtest.Any(t, 1)).Addrs()...).onTerminal(
		`before=$(stty -g); "$0" run job -- sh -c 'stty raw -echo; kill -KILL $$'; [ $? = 137 ] && [ "$(stty -g)" = "$before" ]`)
	require.NoError(t, wait(), screen)
}

func TestColourOnlyOnATerminalThatWantsIt(t *testing.T) {
	t.Parallel()
	c := on(t, founded(t, bedtest.Any(t, 1)).Addrs()...).with("TERM=xterm", "NO_COLOR=")
	status := func(c cli) string {
		screen, _, wait := c.onTerminal(`"$0" status`)
		require.NoError(t, wait())
		return screen.String()
	}
	assert.Contains(t, status(c), "\x1b[32m")
	assert.NotContains(t, status(c.with("NO_COLOR=1")), "\x1b")
	assert.NotContains(t, c.ok("status"), "\x1b")
}
