package main

import (
	"context"
	"strings"

	"github.com/redfence/redfence/redlock"
)

// The orders that the first release cannot obey.
func init() {
	laterOrders = map[string]func(context.Context, driver, string, int64) (int64, error){
		"read": func(ctx context.Context, d driver, name string, ttl int64) (int64, error) {
			return d.take(ctx, d.client.Acquire, name, ttl, redlock.Shared())
		},
		"slot": func(ctx context.Context, d driver, name string, ttl int64) (int64, error) {
			return d.take(ctx, d.client.Acquire, name, ttl, redlock.WithLimit(2))
		},
		"try-slot": func(ctx context.Context, d driver, name string, ttl int64) (int64, error) {
			return d.take(ctx, d.client.TryAcquire, name, ttl, redlock.WithLimit(2))
		},
		"resize": func(ctx context.Context, d driver, addrs string, _ int64) (int64, error) {
			return 0, d.client.Resize(ctx, strings.Split(addrs, ","))
		},
	}
}
