package chaos

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/chaos/internal/report"
	"github.com/redfence/redfence/chaos/internal/store"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/redlock"
)

const (
	masterCount = 5
	// patience is how long a step may take before the run fails. It is far above
	// what any step needs, so that a busy machine does not reach it.
	patience  = time.Minute
	pollEvery = 5 * time.Millisecond
)

// Stage is one run of a script: five masters, a store of resources, and the
// workers that the script asks for. Each step returns once it has taken effect.
// A step that fails, or takes a minute, ends the script and fails the run. Use a
// Stage, its workers and its masters only from the script's goroutine.
type Stage struct {
	ctx      context.Context
	abort    context.CancelCauseFunc
	backend  testbed.Backend
	scenario Scenario
	setup    Setup
	defended bool
	say      func(text string)

	recorder    *recorder
	store       *store.Store
	masters     []*Master
	strays      []testbed.Master // servers that only some workers take for a master
	workers     []*Worker
	processes   int64
	figures     []report.Figure
	freeRunning bool // some worker has been given a load
}

// Defended reports whether this is the defended run, and not the control.
func (s *Stage) Defended() bool { return s.defended }

// Failf ends the script and fails the run.
func (s *Stage) Failf(format string, args ...any) {
	s.abort(fmt.Errorf(format, args...))
	runtime.Goexit()
}

// Master returns one of the masters, which are numbered from 1 to 5.
func (s *Stage) Master(number int) *Master {
	s.require(number >= 1 && number <= masterCount, "there is no master %d: they are numbered from 1 to %d", number, masterCount)
	return s.masters[number-1]
}

// Worker returns the worker of that name, and starts its process if none is running.
func (s *Stage) Worker(name string) *Worker { return s.workerListing(name, masterCount) }

// workerListing is Worker with only the first so many masters in the list of a new one.
func (s *Stage) workerListing(name string, listed int) *Worker {
	at := slices.IndexFunc(s.workers, func(w *Worker) bool { return w.name == name })
	if at < 0 {
		s.require(plainName.MatchString(name), "%q cannot name a worker: %s", name, plainNameRule)
		at, s.workers = len(s.workers), append(s.workers, &Worker{stage: s, name: name, listed: listed})
		s.recorder.with(func(h *history.History) { h.Workers = append(h.Workers, name) })
		s.workers[at].connect()
	}
	if s.workers[at].process == nil {
		s.workers[at].start()
	}
	return s.workers[at]
}

// AwaitMembers returns once all five masters vote, or are spares after a Resize. It repairs nothing: a master
// that lost its data is repaired by the first worker to meet it. With a lock
// that has no membership it returns at once.
func (s *Stage) AwaitMembers() {
	missing := s.awaitVotes(s.addrs(), patience)
	s.require(missing == "", "waited %v for every master to be a member: %s", patience, missing)
	s.recorder.with(func(h *history.History) { h.Whole = append(h.Whole, s.now()) })
	s.lookAtMasters()
}

// awaitVotes waits for the servers of a list to be whole, and says what is missing if the time runs out.
func (s *Stage) awaitVotes(addrs []string, within time.Duration) (missing string) {
	if !s.setup.hasMembership() {
		return ""
	}
	client := s.dial(addrs)
	defer client.Close()
	for deadline := s.now() + within; ; s.sleep(10 * pollEvery) {
		statuses, err := client.Status(s.ctx)
		s.must(err)
		if missing = missingVotes(statuses); missing == "" || s.now() >= deadline {
			return missing
		}
	}
}

// missingVotes is empty if every seat is filled, and every other master is a spare.
func missingVotes(statuses []redlock.MasterStatus) string {
	var missing []string
	members := 0
	for i, status := range statuses {
		switch status.State {
		case redlock.Member:
			members++
		case redlock.Spare:
		case redlock.Failing:
			missing = append(missing, fmt.Sprintf("M%d is failing: %v", i+1, status.Err))
		default:
			missing = append(missing, fmt.Sprintf("M%d: %s", i+1, status.Detail))
		}
	}
	if seats := statuses[0].Seats; members != seats {
		missing = append(missing, fmt.Sprintf("%d of %d seats are filled", members, seats))
	}
	return strings.Join(missing, "; ")
}

func (s *Stage) addrs() []string {
	addrs := make([]string, len(s.masters))
	for i, m := range s.masters {
		addrs[i] = m.server.Addr()
	}
	return addrs
}

func (s *Stage) dial(addrs []string, opts ...redlock.Option) *redlock.Client {
	quiet := redlock.WithLogger(slog.New(slog.DiscardHandler)) // the faults are no news
	client, err := redlock.Dial(s.ctx, addrs, append(opts, quiet)...)
	s.must(err)
	return client
}

// administer makes one call through a new client, as an operator's command does.
func (s *Stage) administer(
	addrs []string, within time.Duration, call func(*redlock.Client, context.Context) error, opts ...redlock.Option,
) error {
	client := s.dial(addrs, opts...)
	defer client.Close()
	ctx, cancel := context.WithTimeout(s.ctx, within)
	defer cancel()
	return call(client, ctx)
}

func (s *Stage) require(ok bool, format string, args ...any) {
	if !ok {
		s.Failf(format, args...)
	}
}

func (s *Stage) must(err error) { s.require(err == nil, "%w", err) }

func (s *Stage) now() time.Duration { return s.recorder.clock.Now() }

func (s *Stage) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-s.ctx.Done():
		runtime.Goexit()
	}
}

func (s *Stage) await(what string, done func() bool) {
	for deadline := s.now() + patience; !done(); s.sleep(pollEvery) {
		s.require(s.now() < deadline, "waited %v for %s", patience, what)
	}
}

// demand records that updates are due, and a grant of each of names. It waits
// until they came or the time is up. Whether they did is for the checker to say.
func (s *Stage) demand(updates int, within time.Duration, names ...string) {
	accesses, now := s.recorder.since(), s.now()
	demand := history.Demand{Updates: updates, Names: names, From: now, Until: now + within}
	s.recorder.with(func(h *history.History) { h.Demands = append(h.Demands, demand) })
	ungranted := s.recorder.ungranted(names, now)
	for (ungranted() > 0 || !demand.Met(accesses())) && s.now() <= demand.Until {
		s.sleep(4 * pollEvery)
	}
}

// firstGrant returns the first lease that was granted after a time.
func (s *Stage) firstGrant(after time.Duration) (first history.Lease, found bool) {
	s.recorder.with(func(h *history.History) {
		for _, lease := range h.Leases {
			if lease.From > after && (!found || lease.From < first.From) {
				first, found = lease, true
			}
		}
	})
	return first, found
}

func (s *Stage) measure(name, format string, args ...any) {
	s.figures = append(s.figures, report.Figure{Name: name, Value: fmt.Sprintf(format, args...)})
}

// record plays the script and stops all that it started. After an error the
// history is what was recorded until then.
func (s *Stage) record(ctx context.Context) (history.History, error) {
	s.ctx, s.abort = context.WithCancelCause(ctx)
	defer s.abort(nil)
	s.recorder = newRecorder()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		s.play()
	}()
	<-ended
	end := s.now()
	err := s.strike()
	return s.recorder.finish(end), errors.Join(context.Cause(s.ctx), err)
}

func (s *Stage) play() {
	finished := false
	defer func() {
		if cause := recover(); cause != nil {
			s.abort(fmt.Errorf("the script panicked: %v\n%s", cause, debug.Stack()))
		} else if !finished {
			s.abort(errors.New("the script did not run to its end")) // the first cause stays
		}
	}()
	s.build()
	s.scenario.Script(s)
	finished = true
}

// newServers spares the stage the wait of its first founding. Workers have the default options.
var newServers = engine.Option[redlock.Option](func(c *engine.Config) { c.NewServers = true })

func (s *Stage) build() {
	var starts errgroup.Group
	for number := 1; number <= masterCount; number++ {
		m := newMaster(s, number)
		s.masters = append(s.masters, m)
		s.recorder.with(func(h *history.History) { h.Masters = append(h.Masters, m.name) })
		starts.Go(func() (err error) {
			m.server, err = m.launch()
			return err
		})
	}
	s.must(starts.Wait())
	if s.setup.hasMembership() {
		// The first founds the group while it is whole, and the second marks any spares.
		for _, listed := range []int{masterCount - s.scenario.spares, masterCount} {
			s.must(s.administer(s.addrs()[:listed], patience, (*redlock.Client).Repair, newServers))
		}
	}
	s.recorder.clock = history.NewClock()
	var err error
	s.store, err = store.Start(s.recorder.clock)
	s.must(err)
}

// strike takes the stage down, and records what the store is left with.
func (s *Stage) strike() error {
	var stops errgroup.Group
	for _, w := range s.workers {
		stops.Go(w.close)
	}
	err := stops.Wait()
	if s.store != nil {
		unacknowledged := s.store.Close()
		s.recorder.with(func(h *history.History) {
			h.Accesses, h.Final = append(h.Accesses, unacknowledged...), s.store.Values()
		})
	}
	for _, m := range s.masters {
		stops.Go(m.close)
	}
	for _, server := range s.strays {
		stops.Go(server.Close)
	}
	return errors.Join(err, stops.Wait())
}
