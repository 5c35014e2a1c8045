package testbed_test

import (
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
)

// loneCase is what happens to a member after a client has seen it, and before that client's lone call.
type loneCase struct {
	name     string
	command  []any
	identity string // is shown to the script in place of a primary's
	releases bool   // and does not acquire
	short    bool   // lone.lua answers by itself
}

const (
	loneID      = "0123456789012345678901234567890123456789"
	lonePrimary = "role:master\r\nrun_id:" + loneID + "\r\nmaster_replid:" + loneID + "\r\n"
	loneNumber  = 7
)

func inState(fields ...any) []any { return append([]any{"HSET", layout.State}, fields...) }

var (
	loneClaim = layout.NewClaim("x", valueOf("ann"), plain, time.Time{})
	loneCases = []loneCase{
		{name: "a new counter", short: true},
		{name: "a counter above the floor", command: inState(loneClaim.Counter, floor+5), short: true},
		{name: "a counter below the floor", command: inState(loneClaim.Counter, 5), short: true},
		{name: "an earlier call given up", command: inState("void:client", loneNumber-1), short: true},
		{name: "this call given up", command: inState("void:client", loneNumber)},
		{name: "a taken key", command: []any{"SET", loneClaim.Key, "bob", "EX", 3600}},
		{name: "a key of another type", command: []any{"HSET", loneClaim.Key, "not", "a lock"}},
		{name: "a waiter", command: []any{"ZADD", layout.Waiters, 1, "bob"}},
		{name: "a flush", command: []any{"FLUSHALL"}},
		{name: "a restart", identity: strings.ReplaceAll(lonePrimary, "0123", "abcd")},
		{name: "a replica", identity: strings.Replace(lonePrimary, "role:master", "role:slave", 1)},
		{name: "a new stay", command: inState("member", 0, "nonce", "other", "lineage", "other "+loneID)},
		{name: "a seal", command: inState("n", "sealed")},
		{name: "a new roster", command: inState("seating", "later")},
		{name: "another client's longer lease", command: inState("ttl", 7200000)},
		{name: "a newer format", command: inState("v", 2)},
		{name: "a release", command: []any{"SET", loneClaim.Key, loneClaim.Value}, releases: true, short: true},
		{name: "a release of a rival's key", command: []any{"SET", loneClaim.Key, "bob"}, releases: true},
		{name: "a release of another type", command: []any{"HSET", loneClaim.Key, "not", "a lock"}, releases: true},
	}
)

func TestTheShortFormDoesWhatTheLongFormDoes(t *testing.T) {
	for _, addr := range []string{bedtest.Real(t, 1).Addrs()[0], bedtest.Start(t, testbed.Embedded, 1, testbed.Config{}).Addrs()[0]} {
		raw := redis.NewClient(&redis.Options{Addr: addr})
		defer raw.Close()
		p := &probe{t: t, ctx: t.Context(), raw: raw}
		for _, c := range loneCases {
			for _, ttl := range []time.Duration{time.Minute, time.Hour, 2 * time.Hour} {
				want, _ := p.loneCall(c, ttl, true)
				got, short := p.loneCall(c, ttl, false)
				require.Equal(t, want, got, "%s, for %v", c.name, ttl)
				require.Equal(t, c.short && (c.releases || ttl <= time.Hour), short, "%s, for %v", c.name, ttl)
			}
		}
	}
}

// loneCall sets up a member whose longest lease is an hour, and makes the case's call.
// It returns all that the call showed and left behind, and whether the reply was short.
func (p *probe) loneCall(c loneCase, ttl time.Duration, long bool) (shown []any, short bool) {
	member := inState("v", 1, "run", loneID, "member", 1, "n", 1, "floor", floor, "ttl", 3600000, "nonce", "stay", "lineage", "stay "+loneID, "seating", "first")
	for _, command := range [][]any{{"FLUSHALL"}, member, c.command} {
		if command != nil {
			require.NoError(p.t, p.raw.Do(p.ctx, command...).Err())
		}
	}
	request := script.Request{Claim: loneClaim}
	b := script.Batch{Number: loneNumber, Examine: long, Seen: loneID + " member 1 3600000 stay first ", Ops: []script.Op{&script.Acquire{Request: request, TTL: ttl}}}
	if c.releases {
		b.Ops[0] = &script.Release{Request: request}
	}
	if c.identity == "" {
		c.identity = lonePrimary
	}
	command := b.Encode(script.NewCaller(layout, "client", 1))
	value, err := p.raw.Do(p.ctx, command.BySource(&c.identity)...).Result()
	if err != nil {
		return []any{kindOf(err), p.keys()}, false
	}
	reply, err := command.ParseReply(value)
	require.NoError(p.t, err)
	if c.releases {
		reply.Presence = "" // only a call that examines the master is sure to show it
	}
	if refusal, ok := reply.Results[0].([]any); ok {
		reply.Results[0] = refusal[0] // the rest depends on the clock
	}
	_, short = value.(int64)
	return []any{reply, p.keys()}, short
}
