package compat

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
)

// node is one client in a process of its own. It obeys one order at a time.
type node struct {
	t       *testing.T
	build   build
	addrs   []string
	cmd     *exec.Cmd
	orders  io.Writer
	answers *bufio.Reader
	kill    func()
}

func startNode(t *testing.T, b build, addrs []string, env ...string) *node {
	t.Helper()
	cmd := exec.Command(b.driver(), addrs...)
	cmd.Stderr, cmd.Env = t.Output(), append(cmd.Environ(), env...)
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	n := &node{t: t, build: b, addrs: addrs, cmd: cmd, orders: in, answers: bufio.NewReader(out)}
	n.kill = sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() }) // Wait reports the kill
	t.Cleanup(n.kill)
	return n
}

// begin sends an order, and returns the function that waits for its outcome.
func (n *node) begin(verb, name string, number int64) func() (int64, error) {
	_, err := fmt.Fprintf(n.orders, "%s %q %d\n", verb, name, number)
	require.NoError(n.t, err)
	return func() (result int64, err error) {
		var kind, text string
		if _, err = fmt.Fscanf(n.answers, "%s %d %q\n", &kind, &result, &text); err != nil || kind == "ok" {
			return result, err
		}
		if known := errorKinds[kind]; known != nil {
			return 0, fmt.Errorf("%w (%s)", known, text)
		}
		return 0, fmt.Errorf("%s: %s", kind, text)
	}
}

var errorKinds = map[string]error{"held": redlock.ErrHeld, "lost": redlock.ErrLost, "no-quorum": redlock.ErrNoQuorum}

func (n *node) must(verb, name string, number int64) int64 {
	n.t.Helper()
	result, err := n.begin(verb, name, number)()
	require.NoError(n.t, err, "the %s client: %s %s", n.build, verb, name)
	return result
}

func (n *node) acquire(name string, ttl time.Duration) fencing.Token {
	return fencing.Token(n.must("acquire", name, int64(ttl)))
}

// ask makes one attempt: "try" as a writer, "try-read", or "try-slot" for one of two.
func (n *node) ask(verb, name string) error {
	_, err := n.begin(verb, name, int64(shortLease))()
	return err
}

func (n *node) try(name string) error { return n.ask("try", name) }

// once returns the token that the slot ran with, or 0 if it did not run.
func (n *node) once(name string, slot int64) fencing.Token {
	return fencing.Token(n.must("once", name, slot))
}

func (n *node) validity(name string) time.Duration { return time.Duration(n.must("validity", name, 0)) }
func (n *node) release(name string)                { n.must("release", name, 0) }
func (n *node) repair()                            { n.must("repair", "", 0) }
func (n *node) read(name string)                   { n.must("read", name, int64(longLease)) }
func (n *node) takeSlot(name string)               { n.must("slot", name, int64(longLease)) }
func (n *node) members() []string                  { return n.listed(n.must("members", "", 0)) }

// listed returns the addresses that have a bit in set.
func (n *node) listed(set int64) (addrs []string) {
	for i, addr := range n.addrs {
		if set&(1<<i) != 0 {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// awaitMembers waits, since a client that was paused may have stale connections.
func (n *node) awaitMembers(addrs []string) {
	n.t.Helper()
	requireSoon(n.t, "a client to see the members", func() bool { return slices.Equal(n.members(), addrs) })
}

// dieIn has a new client of a build obey an order, and exit in the middle of it: after "seal" or "pins".
func dieIn(t *testing.T, b build, addrs []string, after, verb, name string) {
	t.Helper()
	n := startNode(t, b, addrs, "DIE_AFTER="+after)
	_, err := n.begin(verb, name, 0)()
	n.kill()
	require.Equal(t, diedAsAsked, n.cmd.ProcessState.ExitCode(), "the %s client was to die after the %s: %v", b, after, err)
}

// diedAsAsked is the driver's exit code for that.
const diedAsAsked = 9
