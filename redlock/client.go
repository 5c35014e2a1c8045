package redlock

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/address"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/lockopt"
)

// MaxNameLength is the longest name of a lock, in bytes.
const MaxNameLength = lockopt.MaxNameLength

// Client takes locks on one group of masters. It is safe for concurrent use,
// and fastest when a process shares one.
type Client engine.Client

func (c *Client) engine() *engine.Client { return (*engine.Client)(c) }

// New returns a client for independent masters, each given as a go-redis
// client. The caller keeps those clients, and closes them after Close. New
// sends nothing, so the masters need not be up. From its first lock on, the
// client asks each idle master about once a second whether it has restarted.
//
// Each master is a *redis.Client, a *redis.ClusterClient, or a struct that embeds
// one. Any other is refused, since it does not show which server it leads to.
// While a group's only master lacks a replica, calls go on new connections with
// the same dialler and login, which the hooks of the given client do not see.
func New(masters []redis.UniversalClient, opts ...Option) (*Client, error) {
	return newClient(masters, nil, opts)
}

func newClient(masters []redis.UniversalClient, dialled []string, opts []Option) (*Client, error) {
	s := settings{config: engine.Config{Prefix: "lock:", Shards: master.ShardCount, Membership: true, Publish: newQuorumError}}
	for _, apply := range opts {
		if apply == nil {
			return nil, errors.New("redlock: an option is nil")
		}
		apply(&s)
	}
	if s.config.Existing && !s.config.Membership {
		return nil, errors.New("redlock: WithExistingGroup needs the membership that WithoutMembership turns off")
	}
	if err := lockopt.CheckKeyPart("prefix", s.config.Prefix); err != nil {
		return nil, err
	}
	config := s.config
	config.Observers = append(config.Observers, newObserver(s.observers, s.loggers))
	config.OfLocks = len(s.observers)+len(s.loggers) > 0
	if s.recoveryWait != nil {
		if config.RecoveryWait = *s.recoveryWait; config.RecoveryWait < quorum.VoteLifetime || config.RecoveryWait > lockopt.MaxTTL {
			return nil, fmt.Errorf("redlock: the recovery wait %v is not from %v to ten years", config.RecoveryWait, quorum.VoteLifetime)
		}
	}
	if dialled != nil {
		config.Names, config.OwnsMasters = dialled, true
	}
	c, err := engine.New(masters, config)
	return (*Client)(c), err
}

// Dial connects to independent masters, each given as host:port or as a URL:
// redis://, rediss://, valkey://, valkeys://, unix://,
// redis+sentinel://s1?master_name=main&addr=s2:26379 or
// redis+cluster://n1?addr=n2:6379. A master may be down: it is used once it
// answers. ctx bounds only the first contact, which takes at most a second.
func Dial(ctx context.Context, addrs []string, opts ...Option) (*Client, error) {
	var clients []redis.UniversalClient
	var names []string
	for i, addr := range addrs {
		name, client, err := address.Open(addr)
		if err != nil {
			closeAll(clients)
			return nil, fmt.Errorf("redlock: master %d of %d: %w", i+1, len(addrs), err)
		}
		clients, names = append(clients, client), append(names, name)
	}
	c, err := newClient(clients, names, opts)
	if err != nil {
		closeAll(clients)
		return nil, err
	}
	if err := c.engine().Greet(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Close ends all waits with ErrClosed, ends the context of every lock that is
// still held, and releases those locks. It sends what is queued and finishes a
// repair whose wait is over, so that short-lived clients too bring a restarted
// master back. That takes a few seconds at most, also if a master is dead or
// frozen. A second call does nothing.
func (c *Client) Close() error { return c.engine().Close() }

// Shutdown is Close for a process that lets its work finish. It ends all waits
// and refuses new locks with ErrClosed, while those that are held go on being
// renewed. A call whose context carries a held lock belongs to that work, and
// may still wait for and take any lock. It closes once they are all released.
// If ctx ends first they are lost, and the error matches ctx.Err(). The closing
// itself takes as long as Close, whatever ctx says.
func (c *Client) Shutdown(ctx context.Context) error { return c.engine().Shutdown(ctx) }

func closeAll(clients []redis.UniversalClient) {
	for _, client := range clients {
		_ = client.Close() // none has connected
	}
}
