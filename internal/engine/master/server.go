package master

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
)

// mostCalls is the most calls that a lane has in flight.
const mostCalls = 16

// errReidentified asks for a call to be made again.
var errReidentified = errors.New("its identity was read anew")

// Server runs scripts on one master.
type Server struct {
	routes
	caller *script.Caller
	crew   *Crew
	// identity is nil while scripts read INFO themselves. If they cannot, it is what INFO shows outside a script.
	identity atomic.Pointer[string]
	// Doubted says that the server may be an old primary, so that each call needs a connection that was just dialled.
	Doubted atomic.Bool
}

// NewServer sends nothing. Its calls run under the context of crew.
func NewServer(client redis.UniversalClient, caller *script.Caller, crew *Crew) *Server {
	if plain, ok := client.(*redis.Client); ok && plain.Options().ReadTimeout == 0 {
		// Without a timeout, a dead connection would keep its goroutine for ever.
		client = plain.WithTimeout(time.Minute)
	}
	s := &Server{caller: caller, crew: crew}
	s.given, s.stateKey = newRoute(client), caller.Layout.State
	return s
}

// Answer is a script's reply.
type Answer struct {
	script.Reply
	// Refused is why the master refuses writes.
	Refused error
	// Fresh says that the call went on a connection that was within quorum.ConnectionLifetime.
	Fresh bool
}

// run is the identity of the server that answered, if the reply shows one.
func (a Answer) run() string {
	run, _, _ := strings.Cut(a.Presence, " ")
	return run
}

// sentOnce stops go-redis from sending a command again when its reply is lost:
// the lane must know of every call that may have run.
type sentOnce struct{ *redis.Cmd }

func (sentOnce) NoRetry() bool { return true }

// Run calls a script on the route that is in use. giveUpAt, unless it is zero,
// cuts the call short if that route is our own.
func (s *Server) Run(command script.Command, giveUpAt time.Time) (Answer, error) {
	ctx := s.crew.Context()
	for followed := false; ; followed = true {
		if r := s.current(); s.Doubted.Load() && !s.isFresh(r, quorum.ConnectionLifetime*3/4) {
			s.goRound(ctx, r, true, "")
		}
		r := s.enter()
		fresh := s.isFresh(r, quorum.ConnectionLifetime)
		a, err := s.runOn(ctx, r, command, giveUpAt)
		a.Fresh = fresh
		s.leave(r)
		if r == s.given {
			return a, err
		}
		if s.shouldTryGiven() {
			s.tryGiven()
		}
		// A node of a Cluster says where the keys are, and has run nothing.
		address, elsewhere := redis.IsMovedError(err)
		if !elsewhere || followed {
			return a, err
		}
		s.goRound(ctx, r, r.moved, address)
	}
}

// tryGiven makes a call on the user's client that changes nothing.
func (s *Server) tryGiven() {
	s.crew.Start(func() {
		defer s.tried()
		// The result is not needed, since the call itself tells the routes whether this one works.
		_, _ = s.runOn(s.crew.Context(), s.given, script.Step{Name: "status"}.Encode(s.caller), time.Time{})
	})
}

// Reconnect has the next calls made on new connections, since those in use may be dead.
func (s *Server) Reconnect() { s.goRound(s.crew.Context(), s.current(), false, "") }

// Redial is Reconnect for an address that may lead to another server by now.
func (s *Server) Redial() { s.goRound(s.crew.Context(), s.current(), true, "") }

// Subscribe starts a subscription on the user's client.
func (s *Server) Subscribe(ctx context.Context, channels []string) *redis.PubSub {
	return s.given.client.Subscribe(ctx, channels...)
}

func (s *Server) runOn(ctx context.Context, r *route, command script.Command, giveUpAt time.Time) (Answer, error) {
	if !giveUpAt.IsZero() && r != s.given {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, giveUpAt)
		defer cancel()
	}
	a, err := s.evaluate(ctx, r, command)
	switch {
	case err != nil && !giveUpAt.IsZero() && !time.Now().Before(giveUpAt):
		return a, ErrSilent
	case err != nil:
		s.failed(ctx, r, err)
		err = Explain(err)
	case a.Refused != nil && demoted(a.Refused):
		s.failed(ctx, r, a.Refused)
	case s.detour.Load() != nil:
		s.answered(r, a.run())
	}
	return a, err
}

var noIdentity string

func (s *Server) evaluate(ctx context.Context, r *route, command script.Command) (a Answer, err error) {
	identity := s.identity.Load()
	shown := &noIdentity
	if identity != nil {
		shown = identity
	}
	value, err := s.send(ctx, r, command.ByHash(shown), identity)
	if err != nil && redis.HasErrorPrefix(err, "NOSCRIPT") {
		value, err = s.send(ctx, r, command.BySource(shown), identity)
	}
	if err != nil {
		if err = translate(err); identity == nil && errors.Is(err, ErrNoIdentity) {
			// Some servers allow INFO only outside a script. This fails too, but may ask for the call to be made again.
			err = s.identify(ctx, r, nil, &noIdentity)
		}
		return a, err
	}
	return parseAnswer(command, value)
}

func parseAnswer(command script.Command, value any) (a Answer, err error) {
	if a.Reply, err = command.ParseReply(value); err != nil {
		return a, err
	}
	if a.Refusal != "" {
		a.Refused = Explain(fmt.Errorf("%w: %s", ErrRefusesWrites, a.Refusal))
	}
	return a, nil
}

func (s *Server) send(ctx context.Context, r *route, words []any, identity *string) (any, error) {
	cmd := redis.NewCmd(ctx, words...)
	cmd.SetFirstKeyPos(script.FirstKey)
	var err error
	if identity == nil {
		err = r.client.Process(ctx, sentOnce{cmd})
	} else {
		err = s.identify(ctx, r, cmd, identity)
	}
	if err != nil {
		return nil, err
	}
	return cmd.Result()
}

// node is the one server behind r that has the group.
func (s *Server) node(ctx context.Context, r *route) (redis.UniversalClient, error) {
	if cluster, ok := r.kind.(*redis.ClusterClient); ok {
		return cluster.MasterForKey(ctx, s.stateKey)
	}
	return r.client, nil
}

// identityFields are the lines of INFO that the scripts read.
var identityFields = []string{"redis_version", "run_id", "role", "master_replid", "master_replid2", "maxmemory", "maxmemory_policy"}

// replicaLine finds the lag of a replica in INFO. state.lua asks only whether that is below 3.
var replicaLine = regexp.MustCompile(`^slave\d+:.*state=online.*lag=(\d+)`)

// identify reads INFO on the same connection as cmd, and after it. If that
// shows another server than cmd was told of, its reply must not be used.
func (s *Server) identify(ctx context.Context, r *route, cmd *redis.Cmd, assumed *string) error {
	node, err := s.node(ctx, r)
	if err != nil {
		return err
	}
	pipe := node.Pipeline()
	if cmd != nil {
		// This only queues the command, so it cannot fail.
		_ = pipe.Process(ctx, sentOnce{cmd})
	}
	sections := []*redis.StringCmd{pipe.Info(ctx, "server"), pipe.Info(ctx, "replication"), pipe.Info(ctx, "memory")}
	if _, err := pipe.Exec(ctx); err != nil && !Answered(err) {
		return err
	}
	// A script refuses by what it was told, so its error may be that of an identity
	// which is out of date. Only if INFO has failed too is there nothing to learn.
	if cmd != nil && cmd.Err() != nil && (sections[0].Err() != nil || sections[1].Err() != nil) {
		return cmd.Err()
	}
	var shown string
	for line := range strings.Lines(sections[0].Val() + sections[1].Val() + sections[2].Val()) {
		if field, _, _ := strings.Cut(line, ":"); slices.Contains(identityFields, field) {
			shown += line
		} else if replica := replicaLine.FindStringSubmatch(line); replica != nil {
			// The offset and the exact lag change all the time, and would make each call seem to have reached another server.
			lag, _ := strconv.Atoi(replica[1])
			shown += fmt.Sprintf("state=online,lag=%d\r\n", min(lag/3*3, 3))
		}
	}
	if !strings.Contains(shown, "run_id:") && !strings.Contains(shown, "master_replid:") {
		// The next call begins anew, since INFO may be refused only for a moment.
		s.identity.Store(nil)
		return ErrNoIdentity
	}
	s.identity.Store(&shown)
	if shown != *assumed {
		return errReidentified
	}
	return nil
}

// HasGroupAt reports whether any of the state keys shows a past. They may be in different hash slots of a Cluster.
func (s *Server) HasGroupAt(keys []string) (bool, error) {
	ctx, client := s.crew.Context(), s.given.client
	if _, clustered := s.given.kind.(*redis.ClusterClient); !clustered {
		r := s.enter()
		defer s.leave(r)
		client = r.client
	}
	sizes, err := client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, key := range keys {
			pipe.HGet(ctx, key, "n")
		}
		return nil
	})
	if err != nil && !Answered(err) {
		return false, Explain(err)
	}
	return slices.ContainsFunc(sizes, func(size redis.Cmder) bool { return size.Err() == nil }), nil
}

// MostCalls is how many of its pool's connections a lane may use at once.
func (s *Server) MostCalls() int {
	if plain, ok := s.given.kind.(*redis.Client); ok {
		return max(1, min(mostCalls, plain.Options().PoolSize*4/5))
	}
	return mostCalls / 2
}
