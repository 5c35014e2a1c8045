package main

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/redlock"
)

const diedAsAsked = 9

// With DIE_AFTER set to "seal" or "pins", the process exits where it would begin
// the copy that follows that step of a resize or a Recover.
func init() {
	after := os.Getenv("DIE_AFTER")
	if after == "" {
		return
	}
	connect = func(addrs []string) (*redlock.Client, error) {
		var masters []redis.UniversalClient
		for _, addr := range addrs {
			master := redis.NewClient(&redis.Options{Addr: addr})
			master.AddHook(death{master, after})
			masters = append(masters, master)
		}
		return redlock.New(masters)
	}
}

type death struct {
	master *redis.Client
	after  string
}

func (death) DialHook(next redis.DialHook) redis.DialHook { return next }

func (death) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (d death) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if slices.Contains(cmd.Args(), any("scan")) && d.due(ctx) {
			os.Exit(diedAsAsked)
		}
		return next(ctx, cmd)
	}
}

// due goes by what the master has stored, since a client may also copy before that step.
func (d death) due(ctx context.Context) bool {
	state := d.master.HGetAll(ctx, "lock:__redfence__state").Val()
	if d.after == "seal" {
		return state["n"] == "sealed"
	}
	return state["n"] != "spare" && strings.Contains(state["seating"], `"seat":-1`) && strings.Contains(state["seating"], state["nonce"])
}
