package rivals

import (
	"context"
	"strings"
	"time"

	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidislock"

	"github.com/redfence/redfence/benchmarks/internal/contender"
	"github.com/redfence/redfence/internal/address"
)

type rueidisLocker struct{ locker rueidislock.Locker }

func openRueidislock(_ context.Context, at contender.Site) (contender.Locker, error) {
	client, err := rueidisOptions(at.Addrs[0])
	if err != nil {
		return nil, err
	}
	locker, err := rueidislock.NewLocker(rueidislock.LockerOption{
		ClientOption: client, KeyPrefix: strings.TrimSuffix(at.Prefix, ":"), KeyValidity: at.Lease,
		KeyMajority: 1, NoLoopTracking: true,
		TryNextAfter: 5 * time.Second, // the default of 20 ms fails attempts that are only queued
	})
	return rueidisLocker{locker}, err
}

func rueidisOptions(addr string) (rueidis.ClientOption, error) {
	parsed, err := address.Parse(addr)
	if err != nil {
		return rueidis.ClientOption{}, err
	}
	options := rueidis.ClientOption{InitAddress: []string{parsed.Addr}}
	if parsed.Network == "unix" {
		options, err = rueidis.ParseURL("unix://" + parsed.Addr)
	}
	options.Username, options.Password, options.SelectDB = parsed.Username, parsed.Password, parsed.DB
	options.TLSConfig, options.ForceSingleClient = parsed.TLSConfig, true
	return options, err
}

func (l rueidisLocker) Acquire(ctx context.Context, name string) (contender.Lock, error) {
	held, release, err := l.locker.WithContext(ctx, name)
	return contender.ReleaseFunc(func(context.Context) error {
		defer release() // which waits for the server
		return held.Err()
	}), err
}

func (l rueidisLocker) Close() error {
	l.locker.Close()
	return nil
}
