package master

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/engine/quorum"
)

// errReidentified asks for a call to be made again.
var errReidentified = errors.New("its identity was read anew")

// server is the caller's go-redis client for one master, and what it takes to
// run a script through it.
type server struct {
	client redis.UniversalClient
	layout *Layout
	// identity is nil while scripts read INFO themselves. If they cannot, it is
	// what INFO shows outside a script, which may be nothing.
	identity atomic.Pointer[string]
}

func newServer(client redis.UniversalClient, layout *Layout) *server {
	if plain, ok := client.(*redis.Client); ok && plain.Options().ReadTimeout <= 0 {
		client = plain.WithTimeout(quorum.RoundLimit) // or a dead connection would keep its goroutine for ever
	}
	return &server{client: client, layout: layout}
}

// answer is a script's reply.
type answer struct {
	presence string // empty if the state was not read
	refusal  error  // of writes
	results  []any
}

// sentOnce stops go-redis from sending a command again when its reply is lost:
// the lane must know of every call that may have run.
type sentOnce struct{ *redis.Cmd }

func (sentOnce) NoRetry() bool { return true }

// run calls a script. args is a command line in which run fills in the first
// two words, and the first one after the keys.
func (s *server) run(ctx context.Context, script *script, args []any) (answer, error) {
	identity := s.identity.Load()
	args[0], args[1], args[3+args[2].(int)] = "evalsha", &script.hash, ""
	if identity != nil {
		args[3+args[2].(int)] = identity
	}
	reply, err := s.send(ctx, args, identity)
	if err != nil && redis.HasErrorPrefix(err, "NOSCRIPT") {
		args[0], args[1] = "eval", &script.source
		reply, err = s.send(ctx, args, identity)
	}
	if err != nil {
		return answer{}, translate(err)
	}
	if len(reply) < 2 {
		return answer{}, fmt.Errorf("unexpected reply %v", reply)
	}
	a := answer{results: reply[2:]}
	a.presence, _ = reply[0].(string)
	if refusal, _ := reply[1].(string); refusal != "" {
		a.refusal = fmt.Errorf("%w: %s", ErrRefusesWrites, refusal)
	}
	if identity == nil && strings.HasPrefix(a.presence, " ") {
		return a, s.identify(ctx, nil, new(string))
	}
	return a, nil
}

func (s *server) send(ctx context.Context, args []any, identity *string) ([]any, error) {
	cmd := redis.NewCmd(ctx, args...)
	cmd.SetFirstKeyPos(3)
	var err error
	if identity == nil || *identity == "" {
		err = s.client.Process(ctx, sentOnce{cmd})
	} else {
		err = s.identify(ctx, cmd, identity)
	}
	if err != nil {
		return nil, err
	}
	return cmd.Slice()
}

// identify reads INFO on the same connection as cmd, and after it. If that
// shows another server than cmd was told of, its reply must not be used.
func (s *server) identify(ctx context.Context, cmd *redis.Cmd, assumed *string) error {
	node, err := s.node(ctx)
	if err != nil {
		return err
	}
	pipe := node.Pipeline()
	if cmd != nil {
		_ = pipe.Process(ctx, sentOnce{cmd}) // only queues it
	}
	sections := []*redis.StringCmd{pipe.Info(ctx, "server"), pipe.Info(ctx, "replication")}
	if _, err := pipe.Exec(ctx); err != nil && (!Answered(err) || cmd != nil && cmd.Err() != nil) {
		return err
	}
	var shown string
	for line := range strings.Lines(sections[0].Val() + sections[1].Val()) {
		if field, _, _ := strings.Cut(line, ":"); slices.Contains([]string{"run_id", "role", "master_replid", "master_replid2"}, field) {
			shown += line
		}
	}
	if !strings.Contains(shown, "run_id:") && !strings.Contains(shown, "master_replid:") {
		shown = ""
	}
	s.identity.Store(&shown)
	if shown != *assumed {
		return errReidentified
	}
	return nil
}

// node is the client of the one server that has the group's keys.
func (s *server) node(ctx context.Context) (redis.UniversalClient, error) {
	if cluster, ok := s.client.(*redis.ClusterClient); ok {
		return cluster.MasterForKey(ctx, s.layout.State)
	}
	return s.client, nil
}

// heal follows a call that failed with err. If its connection is dead or leads
// to a former master, so do the others in the pool, and finding that out one by
// one would take seconds for each.
func (s *server) heal(ctx context.Context, err error) {
	if cluster, ok := s.client.(*redis.ClusterClient); ok {
		cluster.ReloadState(ctx) // which it does not do for a command that is sent once
	}
	if errors.Is(err, errReidentified) || Answered(err) && !strings.Contains(err.Error(), "READONLY") {
		return
	}
	s.redial(ctx)
}

// redial drops the idle connections, so that the next ones follow the address to where it leads now.
func (s *server) redial(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, minStall)
	defer cancel()
	node, err := s.node(ctx)
	if plain, ok := node.(*redis.Client); ok && err == nil {
		// go-redis drops a connection whose command times out.
		hasty := plain.WithTimeout(time.Nanosecond)
		for left := plain.PoolStats().IdleConns; left > 0 && plain.PoolStats().IdleConns > 0; left-- {
			_ = hasty.Process(ctx, sentOnce{redis.NewCmd(ctx, "time")}) // meant to fail
		}
	}
}

// mostCalls is how many of its pool's connections a lane may use at once.
func (s *server) mostCalls() int {
	const most = 16
	if plain, ok := s.client.(*redis.Client); ok {
		return max(1, min(most, plain.Options().PoolSize*4/5))
	}
	return most / 2
}

// placeName is the name of a master whose client does not show an address.
func placeName(master int) string { return fmt.Sprintf("master %d", master+1) }

// hasGroupAt reports whether any of the state keys shows a past. They may be in different slots of a Cluster.
func (s *server) hasGroupAt(ctx context.Context, keys []string) (bool, error) {
	sizes, err := s.client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, key := range keys {
			pipe.HGet(ctx, key, "n")
		}
		return nil
	})
	if err != nil && !Answered(err) {
		return false, err
	}
	return slices.ContainsFunc(sizes, func(size redis.Cmder) bool { return size.Err() == nil }), nil
}

// NameAll checks a list of masters, and returns their addresses without credentials.
func NameAll(clients []redis.UniversalClient) ([]string, error) {
	if len(clients) == 0 {
		return nil, errors.New("no masters: give at least one")
	}
	if len(clients) > quorum.MaxMasters {
		return nil, fmt.Errorf("%d masters: the limit is %d", len(clients), quorum.MaxMasters)
	}
	names := make([]string, len(clients))
	for i, client := range clients {
		value := reflect.ValueOf(client)
		if client == nil || value.Kind() == reflect.Pointer && value.IsNil() {
			return nil, fmt.Errorf("master %d is nil", i+1)
		}
		name := placeName(i)
		switch client := client.(type) {
		case *redis.Client:
			const sentinelPlaceholder = "FailoverClient"
			if addr := client.Options().Addr; addr != sentinelPlaceholder {
				name = addr
			}
		case *redis.ClusterClient:
			// One that routes reads behind Sentinel has no addresses.
			name = cmp.Or(strings.Join(client.Options().Addrs, "+"), name)
		case *redis.Ring, *redis.MultiDBClient:
			return nil, fmt.Errorf("%s is a %T, which moves keys between servers and so can give a lock two holders: list each server as a master of its own", name, client)
		}
		if slices.Contains(names[:i], name) || value.Comparable() && slices.Contains(clients[:i], client) {
			return nil, fmt.Errorf("master %s is listed twice: a duplicate is not an independent master", name)
		}
		names[i] = name
	}
	return names, nil
}
