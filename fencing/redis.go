package fencing

import (
	"context"
	_ "embed"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
)

//go:embed redis.lua
var redisScript string

// maxResends is go-redis's default for its own retries.
const maxResends = 3

var errChanged = errors.New("fencing: the key changed after it was read")

// Redis guards values kept in Redis. Each key is a hash that holds the value
// and its mark together, so it works on a Cluster and the two are replicated
// and saved as one. It is safe for concurrent use.
//
// Every method raises the key's mark to its token, or returns a [*StaleError]
// and changes nothing. After a network error a write may or may not have been
// applied.
type Redis struct {
	client redis.UniversalClient
}

// NewRedis returns a guard for keys on client, which the caller keeps and closes.
//
// The guard's methods fail while the key's server shows maxmemory and an allkeys
// eviction policy, since it could drop the mark and then accept a stale token.
func NewRedis(client redis.UniversalClient) *Redis {
	return &Redis{client: client}
}

// Get returns the key's value, and whether it has one. From then on no lower
// token can write it, so a [Redis.Set] that follows loses no older holder's update.
func (r *Redis) Get(ctx context.Context, key string, token Token) (value string, found bool, err error) {
	read, err := r.read(ctx, key, token)
	return read.value, read.found, err
}

// Set stores value. If it depends on the old value, read that with [Redis.Get]
// or use [Redis.Update].
func (r *Redis) Set(ctx context.Context, key string, token Token, value string) error {
	return r.write(ctx, key, token, "set", value)
}

// Delete removes the value and keeps the mark, so that a stale holder cannot
// bring the value back.
func (r *Redis) Delete(ctx context.Context, key string, token Token) error {
	return r.write(ctx, key, token, "delete")
}

// Update replaces the key's value with what fn makes of it. If fn fails, the
// value stays and Update returns fn's error. If a caller with the same token
// writes in between, fn runs again on the new value, so it should have no side
// effects.
func (r *Redis) Update(ctx context.Context, key string, token Token, fn func(value string, found bool) (string, error)) error {
	for {
		read, err := r.read(ctx, key, token)
		if err != nil {
			return err
		}
		value, err := fn(read.value, read.found)
		if err != nil {
			return err
		}
		if err := r.write(ctx, key, token, "set", value, read.version); !errors.Is(err, errChanged) {
			return err
		}
	}
}

type redisRead struct {
	version, value string
	found          bool
}

func (r *Redis) read(ctx context.Context, key string, token Token) (redisRead, error) {
	if err := validate(key, token); err != nil {
		return redisRead{}, err
	}
	fields, err := r.reply(ctx, r.client.Eval(ctx, redisScript, []string{key}, token.String(), "get"), key, token)
	if err != nil {
		return redisRead{}, err
	}
	if len(fields) == 1 {
		return redisRead{version: fields[0]}, nil
	}
	return redisRead{version: fields[0], value: fields[1], found: true}, nil
}

func (r *Redis) write(ctx context.Context, key string, token Token, args ...string) error {
	if err := validate(key, token); err != nil {
		return err
	}
	words := []any{"eval", redisScript, 1, key, token.String()}
	for _, arg := range args {
		words = append(words, arg)
	}
	for resent := 0; ; resent++ {
		cmd := redis.NewCmd(ctx, words...)
		cmd.SetErr(r.client.Process(ctx, sentOnce{cmd}))
		// A replica has written nothing, and go-redis has dropped the connection to it.
		if resent == maxResends || !redis.IsReadOnlyError(cmd.Err()) {
			_, err := r.reply(ctx, cmd, key, token)
			return err
		}
	}
}

// sentOnce stops go-redis from sending a write again when its reply is lost.
// The second copy would make Update apply twice, or report as stale a write
// that the first copy made.
type sentOnce struct{ *redis.Cmd }

func (sentOnce) NoRetry() bool { return true }

// reply returns what follows "ok" in the script's reply.
func (r *Redis) reply(ctx context.Context, cmd *redis.Cmd, key string, token Token) ([]string, error) {
	reply, err := cmd.StringSlice()
	if err != nil {
		r.suspectFailover(ctx, err)
		return nil, fmt.Errorf("fencing: key %q: %w", key, err)
	}
	switch reply[0] {
	case "stale":
		highest, err := ParseToken(reply[1])
		if err != nil {
			return nil, fmt.Errorf("the mark of key %q: %w", key, err)
		}
		return nil, &StaleError{Resource: key, Token: token, Highest: highest}
	case "changed":
		return nil, errChanged
	}
	return reply[1:], nil
}

// suspectFailover has a Cluster client look for a new master when one does not
// answer. go-redis does so only as it retries, and otherwise once a minute.
func (r *Redis) suspectFailover(ctx context.Context, err error) {
	_, answered := errors.AsType[redis.Error](err)
	if cluster, ok := r.client.(interface{ ReloadState(context.Context) }); ok && !answered {
		// The reload runs in the background.
		cluster.ReloadState(ctx)
	}
}
