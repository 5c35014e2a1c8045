package rivals

import (
	"context"
	"io"

	"github.com/bsm/redislock"

	"github.com/redfence/redfence/benchmarks/internal/contender"
)

type redislockLocker struct {
	io.Closer
	client  *redislock.Client
	site    contender.Site
	options *redislock.Options
}

func openRedislock(_ context.Context, at contender.Site) (contender.Locker, error) {
	client, err := at.Connect(0, false)
	options := &redislock.Options{RetryStrategy: redislock.LinearBackoff(contender.PollEvery)}
	return &redislockLocker{client, redislock.New(client), at, options}, err
}

func (l *redislockLocker) Acquire(ctx context.Context, name string) (contender.Lock, error) {
	return l.client.Obtain(ctx, l.site.Prefix+name, l.site.Lease, l.options)
}

func (l *redislockLocker) AcquireAll(ctx context.Context, names []string) (contender.Lock, error) {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = l.site.Prefix + name
	}
	return l.client.ObtainMulti(ctx, keys, l.site.Lease, l.options)
}
