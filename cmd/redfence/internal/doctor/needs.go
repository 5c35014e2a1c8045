package doctor

import (
	"context"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/script"
)

// trial is a call that passes the server's check of arity, so that its ACL is
// asked, and changes nothing. Some can do so only by failing with benign.
type trial struct {
	args   []string
	benign string
}

// scriptTrials has a call of every command that the lock's scripts cannot do without.
func scriptTrials(key string) []trial {
	return []trial{
		{args: []string{"time"}},
		{args: []string{"get", key}},
		{args: []string{"mget", key}},
		{args: []string{"set", key, "", "xx"}},
		{args: []string{"del", key}},
		{args: []string{"unlink", key}},
		{args: []string{"exists", key}},
		{args: []string{"pttl", key}},
		{args: []string{"pexpire", key, "1"}},
		{args: []string{"hget", key, "field"}},
		{args: []string{"hmget", key, "field"}},
		{args: []string{"hexists", key, "field"}},
		{args: []string{"hlen", key}},
		{args: []string{"hscan", key, "0"}},
		{args: []string{"hset", key, "field", "value", "field without a value"}, benign: "wrong number"},
		{args: []string{"hincrby", key, "field", "not a number"}, benign: "not an integer"},
		{args: []string{"hdel", key, "field"}},
		{args: []string{"zadd", key, "xx", "0", "member"}},
		{args: []string{"zrem", key, "member"}},
		{args: []string{"zrange", key, "0", "0"}},
		{args: []string{"zrangebyscore", key, "0", "0"}},
		{args: []string{"zcard", key}},
		{args: []string{"zcount", key, "0", "0"}},
		{args: []string{"zrank", key, "member"}},
		{args: []string{"zscore", key, "member"}},
		{args: []string{"zremrangebyscore", key, "0", "0"}},
	}
}

// upgradeTrials has a call of every command that only the upgrade needs.
func upgradeTrials(key string) []trial {
	return []trial{
		{args: []string{"scan", "0", "count", "1"}},
		{args: []string{"persist", key}},
	}
}

// callInScript returns the error of the command in its arguments. As in the
// lock's scripts, that command's key is not among those declared, which Dragonfly allows only after this first line.
const callInScript = `--!df flags=allow-undeclared-keys
local reply = redis.pcall(unpack(ARGV)) return type(reply) == 'table' and reply.err or ''`

// needs is what a master refuses of all that locking needs.
type needs struct {
	// By the ACL:
	commands []string
	keys     bool
	info     bool
	wakeUps  bool

	// By the server, with its reply to the first:
	inScripts []string
	reply     string
}

// denied reports whether the ACL keeps the master from voting.
func (n needs) denied() bool { return n.keys || len(n.commands) > 0 }

func (m *Master) tryNeeds(ctx context.Context, client redis.UniversalClient) {
	layout := script.NewLayout(m.prefix)
	key := layout.Key(script.Reserved + "doctor")
	m.needs.allowed(ctx, client, "eval", "return 1", "1", key)
	m.needs.allowed(ctx, client, "evalsha", strings.Repeat("0", 40), "1", key)
	trials := scriptTrials(key)
	if m.isOutdated() {
		trials = append(trials, upgradeTrials(key)...)
	}
	for _, t := range trials {
		// Only outside a script do all versions say NOPERM.
		if !m.needs.allowed(ctx, client, t.args...) {
			continue
		}
		reply, _ := call(ctx, client, append([]string{"eval", callInScript, "1", layout.State}, t.args...)).Text()
		if reply != "" && (t.benign == "" || !strings.Contains(reply, t.benign)) {
			m.needs.inScripts = append(m.needs.inScripts, t.args[0])
			if m.needs.reply == "" {
				m.needs.reply = reply
			}
		}
	}
	m.needs.info = isDenied(client.Info(ctx, "server").Err())
	channel := layout.Channel("doctor")
	subscription := client.Subscribe(ctx, channel)
	defer subscription.Close()
	_, err := subscription.Receive(ctx)
	if err == nil && subscription.Unsubscribe(ctx, channel) == nil {
		_, err = subscription.Receive(ctx)
	}
	m.needs.wakeUps = master.Answered(err) || master.Answered(client.Publish(ctx, channel, "").Err())
}

// allowed notes what the ACL denies of a call.
func (n *needs) allowed(ctx context.Context, client redis.UniversalClient, args ...string) bool {
	switch err := call(ctx, client, args).Err(); {
	case !isDenied(err):
		return true
	case strings.Contains(err.Error(), "to access"):
		n.keys = true
	default:
		n.commands = append(n.commands, args[0])
	}
	return false
}

func call(ctx context.Context, client redis.UniversalClient, words []string) *redis.Cmd {
	args := make([]any, len(words))
	for i, word := range words {
		args[i] = word
	}
	return client.Do(ctx, args...)
}

func isDenied(err error) bool { return redis.HasErrorPrefix(err, "NOPERM") }
