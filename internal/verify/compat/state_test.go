package compat

import (
	"encoding/json"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// state is a master's state hash, as docs/protocol.md describes it.
type state map[string]string

func stateOf(t *testing.T, addr string) state {
	t.Helper()
	admin := redis.NewClient(&redis.Options{Addr: addr})
	defer admin.Close()
	fields, err := admin.HGetAll(t.Context(), "lock:__redfence__state").Result()
	require.NoError(t, err)
	return fields
}

// pinned reports whether the master is no spare, and has a seating of this stay without a seat.
func (s state) pinned() bool {
	var seating struct {
		Nonce string
		Seat  int
	}
	return json.Unmarshal([]byte(s["seating"]), &seating) == nil && seating.Nonce == s["nonce"] && seating.Seat == -1 && s["n"] != "spare"
}

// stores reports whether a master has all the keys, which are given without the prefix.
func stores(t *testing.T, addr string, keys ...string) bool {
	t.Helper()
	admin := redis.NewClient(&redis.Options{Addr: addr})
	defer admin.Close()
	for _, key := range keys {
		found, err := admin.Exists(t.Context(), "lock:"+key).Result()
		require.NoError(t, err)
		if found == 0 {
			return false
		}
	}
	return true
}
