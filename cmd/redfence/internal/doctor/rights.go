package doctor

import (
	"context"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/master"
)

// lockCommands returns a call of every command that locking needs. Each passes
// the server's check of arity, so that its ACL is asked, and changes nothing.
func lockCommands(key string) [][]string {
	return [][]string{
		{"eval", "return 1", "1", key},
		{"evalsha", strings.Repeat("0", 40), "1", key},
		{"time"},
		{"scan", "0", "count", "1"},
		{"get", key},
		{"mget", key},
		{"set", key, "", "xx"},
		{"del", key},
		{"exists", key},
		{"type", key},
		{"pttl", key},
		{"pexpire", key, "1"},
		{"hget", key, "field"},
		{"hmget", key, "field"},
		{"hset", key, "field", "value", "field without a value"},
		{"hincrby", key, "field", "not a number"},
		{"hdel", key, "field"},
		{"zadd", key, "not a score", "member"},
		{"zrem", key, "member"},
		{"zrange", key, "0", "0"},
		{"zscore", key, "member"},
		{"zremrangebyscore", key, "0", "0"},
	}
}

// rights is what a master's ACL denies.
type rights struct {
	commands []string
	keys     bool
	wakeUps  bool
}

func probeRights(ctx context.Context, client redis.UniversalClient, prefix string) (denied rights) {
	for _, command := range lockCommands(prefix + master.Reserved + "doctor") {
		args := make([]any, len(command))
		for i, arg := range command {
			args[i] = arg
		}
		switch err := client.Do(ctx, args...).Err(); {
		case !isDenied(err):
		case strings.Contains(err.Error(), "to access"):
			denied.keys = true
		default:
			denied.commands = append(denied.commands, command[0])
		}
	}
	channel := master.NewLayout(prefix).Channel("doctor")
	subscription := client.Subscribe(ctx, channel)
	defer subscription.Close()
	_, err := subscription.Receive(ctx)
	denied.wakeUps = isDenied(err) || isDenied(client.Publish(ctx, channel, "").Err())
	return denied
}

func isDenied(err error) bool { return redis.HasErrorPrefix(err, "NOPERM") }
