// Package doctor looks at the masters, and says what is wrong and how to fix it.
// Survey and Examine gather the facts; Diagnose judges them without I/O.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/redlock"
)

const (
	// probeLimit bounds the questions to a master that has only just answered.
	probeLimit = 5 * time.Second
	// connectLimit is the further time that a silent master gets to connect.
	connectLimit = 3 * time.Second
)

// Target is the masters to look at. Addrs and Clients are in the order that Locks has them.
type Target struct {
	Locks   *redlock.Client
	Addrs   []string
	Clients []redis.UniversalClient
	Prefix  string
	// WithoutMembership says that Locks has that option.
	WithoutMembership bool
}

// Master is what one master showed.
type Master struct {
	redlock.MasterStatus
	// Index is its place in the list.
	Index int

	prefix string            // of its keys
	info   map[string]string // empty if INFO is denied
	needs  needs
	// wrongMode is "cluster" or "sentinel" for such a server behind a plain client.
	wrongMode string
}

// Version is the server's name and version, or empty if it does not say.
func (m Master) Version() string {
	for _, product := range []string{"valkey", "redis"} { // Valkey also gives a redis_version
		if version := m.info[product+"_version"]; version != "" {
			return product + " " + version
		}
	}
	return ""
}

// MissesRestarts reports whether the master has shown its state, and no identity with it.
func (m Master) MissesRestarts() bool { return m.Err == nil && !m.isOutdated() && !m.SeesRestarts }

// isOutdated reports whether the master waits for its upgrade. Status gives that cause only in words.
func (m Master) isOutdated() bool { return strings.Contains(m.Detail, master.ErrOutdated.Error()) }

// showsTwoGroups reports whether the master is stopped by a list that shows more than one group. That too is only in words.
func (m Master) showsTwoGroups() bool {
	return m.Stuck && strings.Contains(m.Detail, "more than one group")
}

// Facts is what the masters showed.
type Facts struct {
	// Masters has the whole list once for each group, of which a Cluster may have several.
	Masters []Master
	// Twins says that two addresses lead to one server.
	Twins error

	withoutMembership bool

	prefix   string
	listed   int
	jobs     []redlock.Job
	jobsErr  error
	jobsRead time.Time
}

// Look reads every master's status. Like Survey and Examine, it changes nothing.
func Look(ctx context.Context, g Target) (Facts, error) {
	statuses, err := g.Locks.Status(ctx)
	if statuses == nil {
		return Facts{}, err
	}
	facts := Facts{Twins: err, prefix: g.Prefix, listed: len(g.Addrs), withoutMembership: g.WithoutMembership}
	for i, status := range statuses {
		index := i % len(g.Addrs)
		m := Master{MasterStatus: status, Index: index, prefix: cmp.Or(status.Group, g.Prefix)}
		if g.WithoutMembership && m.Err == nil && !m.isOutdated() {
			// Such a client counts the vote of every master that answers, whatever it has lost.
			m.State, m.Stuck, m.CatchUp, m.Detail = redlock.Member, false, 0, ""
		}
		facts.Masters = append(facts.Masters, m)
	}
	return facts, ctx.Err()
}

// LookPatiently is Look with more time for the masters in await. A first call
// to a distant one takes five round trips or more, and can pass for silence.
func LookPatiently(ctx context.Context, g Target, await quorum.Set) (Facts, error) {
	facts, err := Look(ctx, g)
	connecting, cancel := context.WithTimeout(ctx, connectLimit)
	defer cancel()
	var calls sync.WaitGroup
	var heard atomic.Bool
	for _, m := range facts.Masters {
		if await.Has(m.Index) && errors.Is(m.Err, master.ErrSilent) {
			calls.Go(func() {
				err := g.Clients[m.Index].Exists(connecting, script.NewLayout(m.prefix).State).Err()
				if failure, ok := errors.AsType[net.Error](err); !ok || !failure.Timeout() {
					heard.Store(true)
				}
			})
		}
	}
	calls.Wait()
	if heard.Load() {
		return Look(ctx, g)
	}
	return facts, err
}

// Survey is LookPatiently with each master's INFO, and the cause of errors that do not show their own.
func Survey(ctx context.Context, g Target) (Facts, error) {
	facts, err := LookPatiently(ctx, g, quorum.All(len(g.Addrs)))
	if err != nil {
		return facts, err
	}
	facts.probe(ctx, g, (*Master).readInfo)
	facts.explain(ctx, g)
	return facts, ctx.Err()
}

// Examine is Survey with a try of all that locking needs of each master, and the jobs' records.
func Examine(ctx context.Context, g Target) (Facts, error) {
	facts, err := Survey(ctx, g)
	if err != nil {
		return facts, err
	}
	facts.probe(ctx, g, (*Master).tryNeeds)
	if facts.Worst().Quorum() {
		facts.jobs, facts.jobsErr = g.Locks.Jobs(ctx, "")
		facts.jobsRead = time.Now()
	}
	return facts, ctx.Err()
}

// probe asks the masters that answered, if only with a refusal, all at once.
func (f Facts) probe(ctx context.Context, g Target, ask func(*Master, context.Context, redis.UniversalClient)) {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	var probes sync.WaitGroup
	for i, m := range f.Masters {
		if m.Err == nil || master.Answered(m.Err) {
			probes.Go(func() { ask(&f.Masters[i], ctx, g.Clients[m.Index]) })
		}
	}
	probes.Wait()
}

func (m *Master) readInfo(ctx context.Context, client redis.UniversalClient) {
	cluster, sharded := client.(*redis.ClusterClient)
	if sharded {
		node, err := cluster.MasterForKey(ctx, m.prefix)
		if err != nil {
			return
		}
		client = node
	}
	m.info = map[string]string{}
	for line := range strings.Lines(client.Info(ctx).Val()) {
		if field, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			m.info[field] = value
		}
	}
	if mode := cmp.Or(m.info["redis_mode"], m.info["server_mode"]); mode != "standalone" && !sharded {
		m.wrongMode = mode
	}
}
