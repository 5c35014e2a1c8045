package master

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// A go-redis client that the user passed in is theirs. When its connections seem
// to be dead, or to lead to the wrong server, we neither drop them nor cut calls
// on them short, which its pool and its Limiter would take for Redis's failure.
// We go round it instead, on a client of our own with the same address and login,
// and come back as soon as the user's client shows that it works.

const (
	// returnPause spaces the tries of the user's client while a detour is in use.
	returnPause = 5 * time.Second
	// redialPause spaces the detours that are made because an address may have moved.
	redialPause = time.Second
	// maxSteps bounds the goroutines and connections that the steps of one purpose can leave waiting on one route.
	maxSteps = 8
)

// route is one go-redis client that leads to the master.
type route struct {
	// kind is client, or the go-redis client inside it.
	client, kind redis.UniversalClient
	// steps holds an item for each step under way, by its purpose.
	steps [purposes]chan struct{}
	// stepsAnswered counts the steps that the master has answered on it.
	stepsAnswered atomic.Uint64

	// The rest is only for a detour.

	// moved says that the user's client may lead to another server, so that an answer from it proves nothing.
	moved bool
	made  time.Time
	// run is the identity of the server that last answered on it.
	run atomic.Pointer[string]
	// users counts its calls, and one more while it is in use. The last one closes it.
	users atomic.Int32
}

func newRoute(client redis.UniversalClient) *route {
	r := &route{client: client, kind: underlying(client)}
	for p := range r.steps {
		r.steps[p] = make(chan struct{}, maxSteps)
	}
	return r
}

// routes is the ways to one master.
type routes struct {
	given *route
	// stateKey tells a Cluster which of its nodes is meant.
	stateKey string
	detour   atomic.Pointer[route]

	mu sync.Mutex
	// turn picks the node of a Cluster that the next detour begins with.
	turn int
	// triedAt is when the user's client was last given a call, and trying says that this has yet to end.
	triedAt time.Time
	trying  bool
	// made has the detours that may be open, since a call can hang on one that has been replaced.
	made   []*route
	closed bool
}

// enter returns the route to use now. The caller ends its call with leave.
func (rs *routes) enter() *route {
	if rs.detour.Load() == nil {
		return rs.given
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	detour := rs.detour.Load()
	if detour == nil {
		return rs.given
	}
	detour.users.Add(1)
	return detour
}

func (rs *routes) leave(r *route) {
	if r != rs.given && r.users.Add(-1) == 0 {
		_ = r.client.Close() // no call is left on it
	}
}

// replace makes next the detour, or goes back to the user's client if it is nil.
// It does nothing if the route that was in use, old, no longer is.
func (rs *routes) replace(old, next *route) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.made = slices.DeleteFunc(rs.made, func(r *route) bool { return r.users.Load() == 0 })
	if next != nil {
		rs.made = append(rs.made, next)
	}
	detour := rs.detour.Load()
	if rs.closed || (old != detour && (detour != nil || old != rs.given)) {
		detour = next
	} else {
		rs.detour.Store(next)
		if detour == nil {
			rs.triedAt = time.Now()
		}
	}
	if detour != nil {
		rs.leave(detour)
	}
}

func (rs *routes) current() *route {
	if detour := rs.detour.Load(); detour != nil {
		return detour
	}
	return rs.given
}

// isFresh reports whether every connection of r was dialled within age.
func (rs *routes) isFresh(r *route, age time.Duration) bool {
	return r != rs.given && time.Since(r.made) < age
}

// goRound leaves old for new connections. With a Cluster they lead to address,
// or if that is empty to another node, which says where the group is now.
func (rs *routes) goRound(ctx context.Context, old *route, moved bool, address string) {
	if old != rs.current() || (moved && address == "" && old.moved && time.Since(old.made) < redialPause) {
		return
	}
	var options *redis.Options
	switch client := rs.given.kind.(type) {
	case *redis.Client:
		options = client.Options()
	case *redis.ClusterClient:
		// go-redis does not reload the Cluster's state by itself for a command that is sent only once.
		client.ReloadState(ctx)
		options = rs.nextNode(ctx, client)
	}
	if options == nil {
		return
	}
	next := newRoute(newDetour(options, address))
	next.moved, next.made = moved || old.moved, time.Now()
	next.users.Store(1)
	rs.replace(old, next)
}

// nextNode returns the options of each node in turn that might know where the
// group is. The user's client would ask a hung node, and wait out its timeout.
func (rs *routes) nextNode(ctx context.Context, cluster *redis.ClusterClient) *redis.Options {
	own, err := cluster.MasterForKey(ctx, rs.stateKey)
	if err != nil {
		return nil
	}
	var others []*redis.Client
	note := func(node *redis.Client, err error) {
		if err == nil && node != own && !slices.Contains(others, node) {
			others = append(others, node)
		}
	}
	// Servers whose hash slots the user has laid out by hand would not send us on.
	if cluster.Options().ClusterSlots == nil {
		for _, tag := range shardTags {
			note(cluster.MasterForKey(ctx, tag))
		}
		note(cluster.SlaveForKey(ctx, rs.stateKey))
	}
	if len(others) == 0 {
		return own.Options()
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.turn++
	return others[rs.turn%len(others)].Options()
}

// newDetour returns a client that connects and logs in as one with these options does.
func newDetour(o *redis.Options, address string) *redis.Client {
	if address == "" {
		address = o.Addr
	}
	// A client that sets no deadlines may have connections that refuse them. Its options have -1 for the -2 that it was given.
	var timeout time.Duration
	if o.ReadTimeout < 0 {
		timeout = -2
	}
	return redis.NewClient(&redis.Options{
		ReadTimeout: timeout, WriteTimeout: timeout,
		Network: o.Network, Addr: address, Dialer: dialerOf(o), DialTimeout: o.DialTimeout, TLSConfig: o.TLSConfig,
		OnConnect: o.OnConnect, Protocol: o.Protocol, ClientName: o.ClientName, DB: o.DB,
		Username: o.Username, Password: o.Password, AuthEmptyPassword: o.AuthEmptyPassword, CredentialsProvider: o.CredentialsProvider,
		CredentialsProviderContext: o.CredentialsProviderContext, StreamingCredentialsProvider: o.StreamingCredentialsProvider,
		ReadBufferSize: o.ReadBufferSize, WriteBufferSize: o.WriteBufferSize, PoolSize: 2 * (mostCalls + int(purposes)*maxSteps),
		ContextTimeoutEnabled: true, DialerRetries: 1, MaxRetries: -1, DisableIdentity: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
}

// sentinelAddress is what go-redis has for the address of a master behind Sentinel.
const sentinelAddress = "FailoverClient"

// dialerOf is the dialler of o, for a detour. Sentinel's asks one sentinel for the address, and turns to
// the others only if that fails before the dial's context has ended. So a detour lets it take that long.
func dialerOf(o *redis.Options) func(ctx context.Context, network, address string) (net.Conn, error) {
	if o.Addr != sentinelAddress {
		return o.Dialer
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Minute)
		defer cancel()
		return o.Dialer(ctx, network, address)
	}
}

// answered follows a reply on r from the server with the identity run, which may be empty.
func (rs *routes) answered(r *route, run string) {
	detour := rs.detour.Load()
	switch {
	case detour == nil:
	case r != rs.given:
		if run != "" {
			r.run.Store(&run)
		}
	case !detour.moved:
		rs.replace(detour, nil)
	default:
		if same := detour.run.Load(); same != nil && *same == run {
			rs.replace(detour, nil)
		}
	}
}

// failed follows a call on r that ended with err.
func (rs *routes) failed(ctx context.Context, r *route, err error) {
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case ctx.Err() != nil:
		// It was given up, which says nothing of the route.
	case errors.Is(err, errReidentified):
		// The route works, and may have led to the new primary.
	case demoted(err):
		rs.goRound(ctx, r, true, "")
	case timeout != nil && timeout.Timeout():
		rs.goRound(ctx, r, false, "")
	case r != rs.given && (!Answered(err) || errors.Is(err, ErrNoIdentity)):
		// A detour that does not work either is no use, and the user's client may have a way in that it lacks.
		rs.replace(r, nil)
	}
	if cluster, ok := rs.given.kind.(*redis.ClusterClient); ok && !errors.Is(err, ErrMoved) && !errors.Is(err, ErrBusy) {
		cluster.ReloadState(context.WithoutCancel(ctx))
	}
}

// shouldTryGiven reports whether the user's client is due a try. The caller ends that with tried.
func (rs *routes) shouldTryGiven() bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	due := !rs.trying && !rs.closed && time.Since(rs.triedAt) >= returnPause
	rs.trying = rs.trying || due
	return due
}

func (rs *routes) tried() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.trying, rs.triedAt = false, time.Now()
}

// Close ends the detours, and the calls that wait on them.
func (rs *routes) Close() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.closed = true
	rs.detour.Store(nil)
	for _, detour := range rs.made {
		// The group is closing, so an error here is of no use.
		_ = detour.client.Close()
	}
}
