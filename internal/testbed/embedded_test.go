package testbed

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// converse starts a server, and returns it with a function that gives a command's raw reply.
func converse(t *testing.T) (*Server, func(...string) string) {
	s, err := NewServer(nil, time.Now)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	var replies strings.Builder
	session := s.Connect(&replies)
	return s, func(command ...string) string {
		replies.Reset()
		session.Do(command...)
		return replies.String()
	}
}

func TestEmbeddedFailoverAndBackKeepsTheRunAndShiftsTheReplicationID(t *testing.T) {
	s, do := converse(t)
	other, doOther := converse(t)
	field := func(info, name string) string { return regexp.MustCompile(name + `:(\w+)`).FindStringSubmatch(info)[1] }
	const write = "return redis.call('SET', KEYS[1], 'v')"
	do("SET", "forgotten", "v")

	require.NoError(t, s.Follow(other))
	assert.Empty(t, s.Get("forgotten"))
	assert.Contains(t, do("EVAL", "return redis.call('INFO', 'replication')", "0"), "role:slave")
	assert.Regexp(t, "^-READONLY ", do("SET", "k", "v"))
	assert.Regexp(t, "^-READONLY ", do("EVAL", write, "1", "k"))
	assert.Equal(t, ":0\r\n", do("EVAL", "return redis.call('EXISTS', KEYS[1])", "1", "k"))

	do("REPLICAOF", "NO", "ONE")
	assert.Equal(t, "+OK\r\n", do("EVAL", write, "1", "k"))
	info, followed := do("INFO"), field(doOther("INFO", "replication"), "master_replid")
	assert.Equal(t, s.RunID(), field(info, "run_id"))
	assert.Equal(t, followed, field(info, "master_replid2"))
	assert.NotEqual(t, followed, field(info, "master_replid"))
}

func TestEmbeddedScriptsShareNoGlobalAndWaitForExec(t *testing.T) {
	s, do := converse(t)
	assert.Regexp(t, "^-ERR .*global", do("EVAL", "leak = 1", "0"))
	const count = "return cjson.decode(ARGV[1])[1] + redis.call('INCR', KEYS[1])"
	assert.Equal(t, ":11\r\n", do("EVAL", count, "1", "n", "[10]"))
	do("MULTI")
	assert.Equal(t, "+QUEUED\r\n", do("EVALSHA", hashOf(count), "1", "n", "[10]"))
	assert.Equal(t, "1", s.Get("n"))
	assert.Equal(t, "*1\r\n:12\r\n", do("EXEC"))
	do("SCRIPT", "FLUSH")
	assert.Regexp(t, "^-NOSCRIPT", do("EVALSHA", hashOf(count), "1", "n", "[10]"))
}
