package contender

import (
	"context"
	"crypto/rand"
	"errors"
	"runtime"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/address"
)

// PollEvery is how often a lock that has no way to wait asks again.
const PollEvery = 5 * time.Millisecond

// ErrNotHeld is a release that found the lock gone.
var ErrNotHeld = errors.New("the lock was not held")

var releaseScript = redis.NewScript(`if redis.call("GET", KEYS[1]) == ARGV[1] then return redis.call("DEL", KEYS[1]) end return 0`)

// poolSize suits all the locks on go-redis. On two cores its default of ten a
// core holds back the plain lock, and a pool of 256 holds back redsync.
func poolSize() int { return max(64, 10*runtime.GOMAXPROCS(0)) }

// Connect returns a go-redis client for one of the site's masters, which sends
// concurrent commands together if autoPipeline is set. Closing it closes all it owns.
func (s Site) Connect(master int, autoPipeline bool) (redis.UniversalClient, error) {
	options, err := address.Parse(s.Addrs[master])
	if err != nil {
		return nil, err
	}
	options.PoolSize = poolSize()
	client := redis.NewClient(options)
	if !autoPipeline {
		return client, nil
	}
	pipeliner, err := client.AutoPipeline()
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	return pipelined{pipeliner, client}, nil
}

type pipelined struct {
	*redis.AutoPipeliner
	owner *redis.Client
}

func (p pipelined) Close() error { return p.owner.Close() }

func plain() Contender {
	return Contender{Name: Plain, Masters: 1, Multi: true, Open: openPlain(false)}
}

func plainAutoPipeline() Contender {
	return Contender{Name: PlainAutoPipeline, Masters: 1, Open: openPlain(true)}
}

func openPlain(autoPipeline bool) OpenFunc {
	return func(_ context.Context, at Site) (Locker, error) {
		client, err := at.Connect(0, autoPipeline)
		return &plainLocker{client, at}, err
	}
}

// plainLocker is the usual lock on one node: SET NX PX, and a script that
// deletes the key if it is still ours.
type plainLocker struct {
	client redis.UniversalClient
	site   Site
}

func (l *plainLocker) Acquire(ctx context.Context, name string) (Lock, error) {
	lock := &plainLock{client: l.client, key: l.site.Prefix + name, id: rand.Text()}
	for {
		if set, err := l.client.SetNX(ctx, lock.key, lock.id, l.site.Lease).Result(); set || err != nil {
			return lock, err
		}
		time.Sleep(PollEvery)
	}
}

func (l *plainLocker) AcquireAll(ctx context.Context, names []string) (Lock, error) {
	return OneByOne(ctx, l, names)
}

func (l *plainLocker) Close() error { return l.client.Close() }

type plainLock struct {
	client  redis.UniversalClient
	key, id string
}

func (l *plainLock) Release(ctx context.Context) error {
	deleted, err := releaseScript.Run(ctx, l.client, []string{l.key}, l.id).Bool()
	if err == nil && !deleted {
		return ErrNotHeld
	}
	return err
}
