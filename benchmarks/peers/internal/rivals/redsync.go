package rivals

import (
	"context"
	"errors"
	"math"

	"github.com/go-redsync/redsync/v4"
	redsyncredis "github.com/go-redsync/redsync/v4/redis"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/benchmarks/internal/contender"
)

type redsyncMode struct{ failFast, autoPipeline bool }

type redsyncLocker struct {
	sync    *redsync.Redsync
	clients []redis.UniversalClient
	prefix  string
	options []redsync.Option
}

func (m redsyncMode) open(_ context.Context, at contender.Site) (contender.Locker, error) {
	l := &redsyncLocker{prefix: at.Prefix, options: []redsync.Option{
		redsync.WithExpiry(at.Lease), redsync.WithFailFast(m.failFast),
		redsync.WithTries(math.MaxInt), // it waits for as long as the others do
	}}
	var pools []redsyncredis.Pool
	for master := range at.Addrs {
		client, err := at.Connect(master, m.autoPipeline)
		if err != nil {
			return nil, errors.Join(err, l.Close())
		}
		l.clients, pools = append(l.clients, client), append(pools, goredis.NewPool(client))
	}
	l.sync = redsync.New(pools...)
	return l, nil
}

func (l *redsyncLocker) Acquire(ctx context.Context, name string) (contender.Lock, error) {
	mutex := l.sync.NewMutex(l.prefix+name, l.options...)
	return redsyncLock{mutex}, mutex.LockContext(ctx)
}

func (l *redsyncLocker) AcquireAll(ctx context.Context, names []string) (contender.Lock, error) {
	return contender.OneByOne(ctx, l, names)
}

func (l *redsyncLocker) Close() (err error) {
	for _, client := range l.clients {
		err = errors.Join(err, client.Close())
	}
	return err
}

type redsyncLock struct{ mutex *redsync.Mutex }

func (l redsyncLock) Release(ctx context.Context) error {
	if released, err := l.mutex.UnlockContext(ctx); !released {
		return errors.Join(contender.ErrNotHeld, err)
	}
	return nil
}
