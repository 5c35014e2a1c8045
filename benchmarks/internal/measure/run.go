package measure

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"runtime/pprof"
	"slices"
	"strconv"
	"time"

	"github.com/redfence/redfence/benchmarks/internal/contender"
)

// KeyPrefix starts every Redis key of every run.
const KeyPrefix = "redfence-bench:"

// Plan says what to measure.
type Plan struct {
	Workloads  []Workload
	Contenders []contender.Contender
	// Wanted, if set, picks among the pairs of the two.
	Wanted   func(workload, contender string) bool
	Masters  []string // the user's; without them the run starts its own
	Rounds   int
	Duration time.Duration // of one measurement
	Lease    time.Duration // of held locks and leaders, if not each workload's own
	Progress io.Writer
}

// runner carries out a plan.
type runner struct {
	Plan
	run     *Run
	prefix  string
	masters *masters
	servers map[string]*contender.Server // by contender
}

// entry is a trial that is yet to run.
type entry struct {
	round     int
	workload  Workload
	contender contender.Contender
}

// Execute carries out the plan. If ctx ends, it returns what it has so far.
func (p Plan) Execute(ctx context.Context) (run *Run, err error) {
	r := &runner{Plan: p, prefix: KeyPrefix + rand.Text()[:6] + ":", servers: map[string]*contender.Server{}}
	if r.masters, err = openMasters(ctx, p.Masters); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.masters.sweep(ctx, r.prefix), r.masters.close()) }()
	r.run = &Run{
		Started: time.Now().UTC().Truncate(time.Second), Machine: thisMachine(ctx),
		Servers: map[string]string{"Redis": r.masters.version(ctx)}, Nodes: map[string]int{},
		Rounds: p.Rounds, Duration: p.Duration, Lease: p.Lease,
	}
	defer r.stopServers()
	entries := r.schedule(r.usableWorkloads(), r.usableContenders(ctx))
	if len(entries) == 0 {
		return nil, errors.New("nothing to measure: none of these workloads suits any of these contenders")
	}
	for i, e := range entries {
		result := r.try(ctx, e, i)
		if ctx.Err() != nil {
			return r.run, context.Cause(ctx)
		}
		r.run.Results = append(r.run.Results, result)
		fmt.Fprintf(p.Progress, "%3d/%d %5.0fs  round %d  %-19s %-21s %s\n",
			i+1, len(entries), time.Since(r.run.Started).Seconds(), e.round, result.Workload, result.Contender, result.gist())
	}
	return r.run, nil
}

// schedule runs the contenders of a workload back to back, so that the
// machine's moods touch them alike, and lets another go first in each round.
func (p Plan) schedule(workloads []Workload, contenders []contender.Contender) (entries []entry) {
	for round := 1; round <= p.Rounds; round++ {
		for _, w := range workloads {
			suited := slices.DeleteFunc(slices.Clone(contenders), func(c contender.Contender) bool { return !p.pairs(w, c) })
			if w.once && round < p.Rounds {
				continue
			}
			for i := range suited {
				entries = append(entries, entry{round, w, suited[(i+round-1)%len(suited)]})
			}
		}
	}
	return entries
}

func (p Plan) pairs(w Workload, c contender.Contender) bool {
	return w.suits(c) && (p.Wanted == nil || p.Wanted(w.Name, c.Name))
}

func (r *runner) try(ctx context.Context, e entry, serial int) Result {
	c := e.contender
	t := &trial{Workload: e.workload, opener: c.Open, admin: r.masters.admin[:c.Masters]}
	t.warming, t.duration = r.Duration/5, r.Duration*time.Duration(max(t.stretch, 1))
	t.site = contender.Site{
		Addrs: r.masters.addrs[:c.Masters], Prefix: r.prefix + strconv.Itoa(serial) + ":", Lease: contender.Lease,
	}
	if t.locks > 0 || t.lease > 0 {
		t.site.Lease = cmp.Or(r.Lease, t.lease, contender.Lease)
	}
	if server := r.servers[c.Name]; server != nil {
		t.opener, t.site.Addrs = server.Open, []string{server.Addr}
	}
	if r.masters.own != nil {
		t.servers = r.masters.own.Masters[:c.Masters]
	}
	result := Result{Workload: t.Name, Contender: c.Name, Round: e.round}
	var err error
	pprof.Do(ctx, pprof.Labels("workload", t.Name, "contender", c.Name), func(ctx context.Context) {
		result.Figures, err = t.measure(ctx)
	})
	if r.masters.own != nil { // the user's may have many keys to scan, so they are swept once
		err = errors.Join(err, r.masters.sweep(ctx, t.site.Prefix))
	}
	if err != nil {
		result.Figures, result.Error = nil, err.Error()
	} else if failure := t.firstFailure.Load(); failure != nil {
		result.FirstFailure = (*failure).Error()
	}
	return result
}

func (r Result) gist() string {
	if r.Error != "" {
		return "error: " + r.Error
	}
	for _, metric := range []Metric{Failover, GrantPause, RepairTime} {
		if seconds, ok := r.Figures[metric]; ok {
			return fmt.Sprintf("%8.2f s", seconds)
		}
	}
	if count, ok := r.Figures[Instructions]; ok {
		return fmt.Sprintf("%8.0f instructions", count)
	}
	if lost, ok := r.Figures[Lost]; ok {
		return fmt.Sprintf("%8.0f lost", lost)
	}
	return fmt.Sprintf("%8.0f cycles/s", r.Figures[Rate])
}
