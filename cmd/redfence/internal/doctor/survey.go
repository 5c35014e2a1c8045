// Package doctor looks at the masters, and says what is wrong and how to fix it.
// Survey and Examine gather the facts; Diagnose judges them without I/O.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/quorum"
	"github.com/redfence/redfence/redlock"
)

// probeLimit bounds the questions to a master that has only just answered.
const probeLimit = 5 * time.Second

var (
	errFull  = errors.New("out of memory: it has reached maxmemory, and refuses new locks")
	errStuck = errors.New("it lost its data, and too few members answer to copy from: bring them back, or see `redfence recover`")
)

// Group is the masters to look at. Addrs and Clients are in the order that Locks has them.
type Group struct {
	Locks   *redlock.Client
	Addrs   []string
	Clients []redis.UniversalClient
	Prefix  string
}

// Master is what one master showed.
type Master struct {
	redlock.MasterStatus
	info   map[string]string // empty if INFO is denied
	denied rights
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

// Facts is what a group showed.
type Facts struct {
	Masters []Master
	// Twins says that two addresses lead to one server.
	Twins  error
	prefix string
}

// Voters counts the masters that vote, or will as soon as a lock is asked for.
func (f Facts) Voters() (count int) {
	for _, m := range f.Masters {
		if m.State == redlock.Member || m.State == redlock.Unused {
			count++
		}
	}
	return count
}

// Outage is a quorum error if no repair can give the group a quorum, and else nil.
func (f Facts) Outage() error {
	n := len(f.Masters)
	outage := &redlock.QuorumError{Needed: quorum.Size(n), Total: n}
	blank := 0
	for _, m := range f.Masters {
		cause := m.Err
		if m.State == redlock.CatchingUp {
			blank, cause = blank+1, errStuck
		}
		if cause != nil {
			outage.Failures = append(outage.Failures, redlock.Failure{Master: m.Addr, Err: cause})
		}
	}
	voters := f.Voters()
	if blank >= outage.Needed || voters >= quorum.Blocking(n) && voters+blank >= outage.Needed {
		return nil
	}
	return outage
}

// Survey reads every master's status and INFO. It changes nothing.
func Survey(ctx context.Context, g Group) (Facts, error) {
	statuses, err := g.Locks.Status(ctx)
	if statuses == nil {
		return Facts{}, err
	}
	facts := Facts{Masters: make([]Master, len(statuses)), Twins: err, prefix: g.Prefix}
	for i, status := range statuses {
		status.Addr = g.Addrs[i]
		facts.Masters[i].MasterStatus = status
	}
	facts.probe(ctx, func(ctx context.Context, i int) { facts.Masters[i].readInfo(ctx, g.Clients[i], g.Prefix) })
	return facts, ctx.Err()
}

// Examine is Survey with a test of each master's ACL. It changes nothing.
func Examine(ctx context.Context, g Group) (Facts, error) {
	facts, err := Survey(ctx, g)
	if err != nil {
		return facts, err
	}
	facts.probe(ctx, func(ctx context.Context, i int) { facts.Masters[i].denied = probeRights(ctx, g.Clients[i], g.Prefix) })
	return facts, ctx.Err()
}

// probe asks the masters that answered, if only with a refusal, all at once.
func (f Facts) probe(ctx context.Context, ask func(ctx context.Context, i int)) {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	var probes sync.WaitGroup
	for i, m := range f.Masters {
		if m.Err == nil || !unreachable(m.Err) {
			probes.Go(func() { ask(ctx, i) })
		}
	}
	probes.Wait()
}

func (m *Master) readInfo(ctx context.Context, client redis.UniversalClient, prefix string) {
	cluster, sharded := client.(*redis.ClusterClient)
	if sharded {
		node, err := cluster.MasterForKey(ctx, prefix)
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
	if m.Err == nil && m.isFull() {
		m.State, m.Err = redlock.Failing, errFull
	}
}

func (m Master) isFull() bool {
	bytes := func(field string) int64 {
		number, _ := strconv.ParseInt(m.info[field], 10, 64) // 0 if INFO is denied
		return number
	}
	limit := bytes("maxmemory")
	return m.info["maxmemory_policy"] == "noeviction" && limit > 0 && bytes("used_memory")-bytes("mem_not_counted_for_evict") > limit
}
