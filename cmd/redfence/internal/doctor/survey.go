// Package doctor looks at the masters, and says what is wrong and how to fix it.
// Survey and Examine gather the facts; Diagnose judges them without I/O.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/master"
	"github.com/redfence/redfence/internal/quorum"
	"github.com/redfence/redfence/redlock"
)

// probeLimit bounds the questions to a master that has only just answered.
const probeLimit = 5 * time.Second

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

// Config is the shape of the group.
func (f Facts) Config() quorum.Config {
	return quorum.Config{Listed: len(f.Masters), Seats: f.Masters[0].Seats}
}

// Voters counts the masters that vote, or will as soon as a lock is asked for.
func (f Facts) Voters() int {
	return quorum.Where(f.Masters, func(m Master) bool { return m.State == redlock.Member || m.State == redlock.Unused && !m.Stuck }).Len()
}

// Outage is a quorum error if no repair can give the group a quorum, and else nil.
func (f Facts) Outage() error {
	outage := &redlock.QuorumError{Needed: f.Config().Majority(), Total: f.Config().Seats}
	var hopeful quorum.Set
	for i, m := range f.Masters {
		switch {
		case m.Err != nil:
			outage.Failures = append(outage.Failures, redlock.Failure{Master: m.Addr, Err: m.Err})
		case m.Stuck:
			outage.Failures = append(outage.Failures, redlock.Failure{Master: m.Addr, Err: errors.New(m.Detail)})
		case m.State != redlock.Spare:
			hopeful |= quorum.Only(i)
		}
	}
	if f.Config().IsMajority(hopeful) {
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
		if m.Err == nil || master.Answered(m.Err) {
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
}
