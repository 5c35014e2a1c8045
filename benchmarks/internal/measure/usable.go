package measure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redfence/redfence/benchmarks/internal/contender"
)

var errLocalServer = errors.New("its server would be local, which is no fair match for --masters")

func (r *runner) skip(what, reason string) {
	r.run.Skipped = append(r.run.Skipped, what+": "+reason)
	fmt.Fprintf(r.Progress, "skipping %s: %s\n", what, reason)
}

func (r *runner) usableWorkloads() (usable []Workload) {
	var faulty []string
	for _, w := range r.Workloads {
		switch {
		case !slices.ContainsFunc(r.Contenders, func(c contender.Contender) bool { return r.pairs(w, c) }):
		case (w.fault != fault{} || w.primaries > 0 || w.needs != nil) && r.masters.own == nil:
			faulty = append(faulty, w.Name)
		case w.needs == nil:
			usable = append(usable, w)
		default:
			if err := w.needs(); err != nil {
				r.skip(w.Name, "not measured: "+err.Error())
			} else {
				usable = append(usable, w)
			}
		}
	}
	if len(faulty) > 0 {
		r.skip(strings.Join(faulty, ", "), "no fault, delay, profiler or Cluster is set up with --masters")
	}
	return usable
}

// usableContenders starts the servers that they need.
func (r *runner) usableContenders(ctx context.Context) (usable []contender.Contender) {
	for _, c := range r.Contenders {
		if !slices.ContainsFunc(r.Workloads, func(w Workload) bool { return r.pairs(w, c) }) {
			continue
		}
		if err := r.provideFor(ctx, c); err != nil {
			r.skip(c.Name, err.Error())
		} else {
			usable, r.run.Nodes[c.Name] = append(usable, c), max(c.Masters, 1)
		}
	}
	return usable
}

func (r *runner) provideFor(ctx context.Context, c contender.Contender) error {
	switch {
	case c.Masters > len(r.masters.addrs):
		return fmt.Errorf("it needs %d masters, and --masters lists %d", c.Masters, len(r.masters.addrs))
	case c.Serve == nil:
		return nil
	case r.masters.own == nil:
		return errLocalServer
	}
	fmt.Fprintf(r.Progress, "starting the server of %s\n", c.Name)
	server, err := c.Serve(ctx)
	if err != nil {
		return err
	}
	r.servers[c.Name], r.run.Servers[c.Name] = server, server.Version
	// A new server is slow until its caches are full and, for Java, its code is compiled.
	r.try(ctx, entry{contender: c, workload: Workload{Name: "start", goroutines: 256, stretch: 8, run: (*trial).cycles}}, -1)
	return nil
}

func (r *runner) stopServers() {
	for _, server := range r.servers {
		server.Close()
	}
}
