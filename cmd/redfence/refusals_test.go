package main

import (
	"bytes"
	"io"
	"net"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
)

// imitate returns the address of a real server behind edit, which changes what clients send, or returns nil to hang up.
// An edit keeps the length of what it changes, so that the protocol need not be parsed.
func imitate(t *testing.T, edit func(sent []byte) []byte) string {
	server := bedtest.Real(t, 1).Addrs()[0]
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		upstream, err := net.Dial("tcp", server)
		if err != nil {
			return
		}
		defer upstream.Close()
		go func() { _, _ = io.Copy(client, upstream) }() // it ends when either side hangs up
		var pending []byte
		for buffer := make([]byte, 1<<20); ; {
			n, err := client.Read(buffer)
			if err != nil {
				return
			}
			// A script may come in pieces, and has no CRLF inside it.
			if pending = append(pending, buffer[:n]...); !bytes.HasSuffix(pending, []byte("\r\n")) {
				continue
			}
			if pending = edit(pending); pending == nil {
				return
			}
			if _, err := upstream.Write(pending); err != nil {
				return
			}
			pending = nil
		}
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client)
		}
	}()
	return listener.Addr().String()
}

// replacing is an edit that puts lua, padded with spaces, in the place of old.
func replacing(old, lua string) func([]byte) []byte {
	return func(sent []byte) []byte {
		return bytes.ReplaceAll(sent, []byte(old), []byte(lua+strings.Repeat(" ", len(old)-len(lua))))
	}
}

func TestStatusAndDoctorNameEachRefusal(t *testing.T) {
	t.Parallel()
	for name, refusal := range map[string]struct {
		edit        func([]byte) []byte
		check, want string
	}{
		"a proxy that hangs up": {func(sent []byte) []byte {
			if bytes.Contains(bytes.ToUpper(sent), []byte("\r\nHELLO\r\n")) {
				return nil
			}
			return sent
		}, "proxy", "hangs up on HELLO.*list the Redis behind"},
		"undeclared keys": {
			replacing("pcall_redis('SET', STATE .. ':probe', '', 'XX')", "{ err = 'ERR accessing undeclared key' }"),
			"scripts", "keys that they declare.*let scripts use undeclared keys",
		},
		"an active replica": {
			replacing("info_field(replication, 'role:')", "'active-replica'"),
			"replica", "all take writes.*one primary",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := on(t, imitate(t, refusal.edit))
			assert.Regexp(t, refusal.want, c.start("status").exits(exitNoQuorum).stdout.String())
			found := c.findings(exitFailure)
			assert.Regexp(t, refusal.want, found["problem "+refusal.check])
			assert.Len(t, found, 3, "that, the quorum and the count")
		})
	}
}

func TestAHangUpOnEverythingIsNotTakenForAProxy(t *testing.T) {
	t.Parallel()
	found := on(t, imitate(t, func([]byte) []byte { return nil })).findings(exitFailure)
	assert.Contains(t, found, "problem reachable")
	assert.NotContains(t, found, "problem proxy")
}

func TestDoctorsTrialsAskDragonflyForUndeclaredKeys(t *testing.T) {
	t.Parallel()
	var sent output
	on(t, imitate(t, func(request []byte) []byte { _, _ = sent.Write(request); return request })).ok("doctor")
	trials := regexp.MustCompile(`[^\r]*redis\.pcall\(unpack\(ARGV\)\)`).FindAllString(sent.String(), -1)
	require.NotEmpty(t, trials)
	assert.True(t, strings.HasPrefix(trials[0], "\n--!df flags=allow-undeclared-keys\n"), trials[0])
}

func TestAnEvictingMasterIsRefusedUnlessTheRiskIsAccepted(t *testing.T) {
	t.Parallel()
	c := on(t, bedtest.Real(t, 1, "--maxmemory-policy", "allkeys-lru", "--maxmemory", "64mb").Addrs()...)
	assert.Regexp(t, "allkeys-lru, and must be noeviction", c.start("status").exits(exitNoQuorum).stdout.String())
	c.ok(job("--without-membership", "job")...)
	assert.Contains(t, c.findings(0, "--without-membership")["warning eviction"], "allkeys-lru")
}

func TestAListWithTwoGroupsIsRefusedWithTheServersOfEach(t *testing.T) {
	t.Parallel()
	one, three := founded(t, bedtest.Real(t, 1)).Addrs(), founded(t, bedtest.Real(t, 3)).Addrs()
	c := on(t, append(one, three...)...)
	for _, text := range []string{
		c.start("status").exits(exitNoQuorum).stdout.String(),
		c.findings(exitFailure)["problem list"],
		c.fails(exitNoQuorum, append([]string{"resize"}, three...)...),
	} {
		assert.Contains(t, text, "empty the stray servers")
		assert.Contains(t, text, "one on "+one[0])
		assert.Contains(t, text, "one on "+strings.Join(three, ", "))
	}
}
