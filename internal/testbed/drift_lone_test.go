package testbed_test

import (
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
)

// loneCase is what happens to a member after a client has seen it, and before that client's lone call.
type loneCase struct {
	name     string
	command  []any
	step     script.Step   // of repair.lua, if it has a name
	rival    time.Duration // the lease that another client is granted on another name, if any
	identity string        // is shown to the script in place of a primary's
	givenUp  int64         // the last call that the client has given up since, if any
	holds    bool          // the client has the lock
	waits    string        // the name that another client waits for, if any
	releases bool          // and does not acquire
	short    bool          // lone.lua answers by itself
}

const (
	loneID      = "0123456789012345678901234567890123456789"
	lonePrimary = "role:master\r\nrun_id:" + loneID + "\r\nmaster_replid:" + loneID + "\r\n"
	loneNumber  = 7
	farEnd      = "9000000000000"
)

func inState(fields ...any) []any { return append([]any{"HSET", layout.State}, fields...) }

func changeTo(standing, seating string) script.Step {
	return script.Step{Name: "change", Args: []string{standing, seating, "1", "0", "0", "0"}}
}

var (
	loneClaim = layout.NewClaim("x", valueOf("ann"), plain, time.Time{})
	loneEntry = "entry:" + loneClaim.Key
	loneCases = []loneCase{
		{name: "a new counter", short: true},
		{name: "a counter above the floor", command: inState(loneClaim.Counter, floor+5), short: true},
		{name: "a counter below the floor", command: inState(loneClaim.Counter, 5), short: true},
		{name: "an earlier call given up", givenUp: loneNumber - 1},
		{name: "this call given up", givenUp: loneNumber},
		{name: "a taken key", command: []any{"SET", loneClaim.Key, "bob", "EX", 3600}},
		{name: "a key of another type", command: []any{"HSET", loneClaim.Key, "not", "a lock"}},
		{name: "an evicted key", command: inState(loneEntry, farEnd+" 5 "+valueOf("bob"))},
		{name: "an entry that has ended", command: inState(loneEntry, "1 5 "+script.Shared)},
		{name: "a waiter", waits: "x"},
		{name: "a waiter for another name", waits: "y", short: true},
		{name: "a flush", command: []any{"FLUSHALL"}},
		{name: "a restart", identity: strings.ReplaceAll(lonePrimary, "0123", "abcd")},
		{name: "a replica", identity: strings.Replace(lonePrimary, "role:master", "role:slave", 1)},
		{name: "a new stay", step: script.Step{
			Name: "mark", Expects: [3]string{"member", "stay", "first"}, Args: []string{"OTHERNONCE", "0", "0", "0", "0", "0", "", "", "0"},
		}},
		{name: "a seal", step: changeTo("sealed", "first")},
		{name: "a new roster", step: changeTo("member", "later")},
		{name: "another client's longer lease", rival: 2 * time.Hour},
		{name: "a newer format", command: inState("v", 3, "stamp", "_replid:"+loneID+".of-that-format")},
		{name: "a release", holds: true, releases: true, short: true},
		{name: "a release of an evicted key", holds: true, command: []any{"DEL", loneClaim.Key}, releases: true},
		{name: "a release to a waiter", holds: true, waits: "x", releases: true},
		{name: "a release beside a waiter for another name", holds: true, waits: "y", releases: true, short: true},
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
				assert.Equal(t, want, got, "%s, for %v", c.name, ttl)
				assert.Equal(t, c.short && (c.releases || ttl <= time.Hour), short, "%s, for %v", c.name, ttl)
			}
		}
	}
}

// loneCall sets up a member whose longest lease is an hour, and makes the case's call.
// It returns all that the call showed and left behind, and whether the reply was short.
func (p *probe) loneCall(c loneCase, ttl time.Duration, long bool) (shown []any, short bool) {
	seen := p.prepare(c)
	request := script.Request{Claim: loneClaim}
	b := script.Batch{Number: loneNumber, Examine: long, Seen: seen, Ops: []script.Op{&script.Acquire{Request: request, TTL: ttl}}}
	if c.releases {
		b.Ops[0] = &script.Release{Request: request}
	}
	if c.identity == "" {
		c.identity = lonePrimary
	}
	command := b.Encode(script.NewCaller(layout, "client", true))
	value, err := p.raw.Do(p.ctx, command.BySource(&c.identity)...).Result()
	if err != nil {
		return []any{kindOf(err), p.keys()}, false
	}
	reply, err := command.ParseReply(value)
	require.NoError(p.t, err)
	// Each stamp is new, so two runs can only agree on whether there is one.
	if stamp := script.ParsePresence(reply.Presence).Stamp; stamp != "" {
		reply.Presence = strings.Replace(reply.Presence, stamp, "<stamp>", 1)
	}
	reply.Presence = steady(reply.Presence)
	if c.releases {
		reply.Presence = "" // only a call that examines the master is sure to show it
	}
	if refusal, ok := reply.Results[0].([]any); ok {
		reply.Results[0] = refusal[0] // the rest depends on the clock
	}
	_, short = value.(int64)
	return []any{reply, p.keys()}, short
}

// prepare makes a member, and has all that the case says happen to it. It returns the presence from before that.
func (p *probe) prepare(c loneCase) (seen string) {
	other := script.NewCaller(layout, "other", true)
	run := func(command script.Command) script.Reply {
		value, err := p.raw.Do(p.ctx, command.BySource(new(lonePrimary))...).Result()
		require.NoError(p.t, err)
		reply, err := command.ParseReply(value)
		require.NoError(p.t, err)
		return reply
	}
	send := func(ops ...script.Op) script.Reply {
		b := script.Batch{Number: 1, Ops: ops}
		return run(b.Encode(other))
	}
	require.NoError(p.t, p.raw.FlushAll(p.ctx).Err())
	require.NoError(p.t, p.raw.Do(p.ctx, inState(
		"v", script.Format, "run", loneID, "standing", "member", "member", 1, "n", 1, "floor", floor, "ttl", 3600000,
		"nonce", "stay", "lineage", loneID, "seating", "first",
	)...).Err())
	seen = send().Presence
	if c.givenUp != 0 {
		b := script.Batch{Number: loneNumber + 1, GivenUp: c.givenUp}
		run(b.Encode(script.NewCaller(layout, "client", true)))
	}
	if c.holds {
		send(&script.Acquire{Request: script.Request{Claim: loneClaim}, TTL: time.Hour})
	}
	if c.waits != "" {
		send(&script.Join{Request: request(c.waits, "bob", plain), Ticket: 5})
	}
	if c.rival != 0 {
		send(&script.Acquire{Request: request("y", valueOf("bob"), plain), TTL: c.rival})
	}
	if c.step.Name != "" {
		run(c.step.Encode(other))
	}
	if c.command != nil {
		require.NoError(p.t, p.raw.Do(p.ctx, c.command...).Err())
	}
	return seen
}
