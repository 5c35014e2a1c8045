package chaos

import (
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/chaos/internal/worker"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/link"
)

// Worker is an OS process that holds one lock at a time, and updates the
// resource of the same name. It never checks that it still has the lock.
type Worker struct {
	stage     *Stage
	name      string
	listed    int      // how many of the masters it knows of
	process   *process // nil after Kill
	links     []*link.Link
	storeLink *link.Link
	pause     *fault
	outages   []outage
}

// Acquire waits for the lock name. Redfence renews the lease while the worker runs.
func (w *Worker) Acquire(name string, ttl time.Duration) {
	w.do(worker.Order{Verb: worker.Acquire, Names: []string{name}, TTL: ttl})
}

// TryAcquire asks for the lock name without waiting, and reports whether it got it.
func (w *Worker) TryAcquire(name string, ttl time.Duration) bool {
	return w.do(worker.Order{Verb: worker.Try, Names: []string{name}, TTL: ttl})
}

// lead waits to win the election name. Release steps down.
func (w *Worker) lead(name string, ttl time.Duration) {
	w.do(worker.Order{Verb: worker.Acquire, Kind: history.Election, Names: []string{name}, TTL: ttl})
}

// Read reads the resource, and reports whether the store allowed it.
func (w *Worker) Read() bool { return w.do(worker.Order{Verb: worker.Read}) }

// Write stores what Read saw plus one, and reports whether the store accepted it.
func (w *Worker) Write() bool { return w.do(worker.Order{Verb: worker.Write}) }

// Release gives the lock up, or forgets it if it was lost.
func (w *Worker) Release() { w.do(worker.Order{Verb: worker.Release}) }

// Pause stops the process with SIGSTOP.
func (w *Worker) Pause() {
	w.requireRunning()
	w.stage.must(testbed.Suspend(w.process.cmd.Process))
	w.notePause()
	w.stage.lookAtMasters()
}

func (w *Worker) notePause() {
	w.pause = w.stage.recorder.begin(history.WorkerPaused, w.name, "paused")
	w.pause.landed(true)
}

// Resume lets a paused worker go on.
func (w *Worker) Resume() {
	w.stage.require(w.pause != nil, "worker %s is not paused", w.name)
	w.pause.end()
	w.pause = nil
	w.stage.must(testbed.Continue(w.process.cmd.Process))
}

// Kill ends the process with SIGKILL. [Stage.Worker] starts a new one.
func (w *Worker) Kill() {
	w.stage.require(w.process != nil, "worker %s was killed already", w.name)
	f := w.stage.recorder.begin(history.WorkerKilled, w.name, "killed")
	w.stage.must(w.process.kill())
	w.pause.end()
	w.process, w.pause = nil, nil
	f.landed(true)
	f.end()
	w.stage.lookAtMasters()
}

// insist is TryAcquire a few times, since the first may go to a connection that a fault has broken.
func (w *Worker) insist(name string, ttl time.Duration) bool {
	for range 3 {
		if w.TryAcquire(name, ttl) {
			return true
		}
	}
	return false
}

// allowRepair waits until all the servers that the worker reaches vote, or the time for that is up.
func (w *Worker) allowRepair() { w.stage.awaitVotes(w.addrs(), repairAllowance) }

func (w *Worker) addrs() (addrs []string) {
	for _, l := range w.links[:w.listed] {
		addrs = append(addrs, l.Addr())
	}
	return addrs
}

// update makes one whole update under a lock that the worker holds, and releases it.
func (w *Worker) update() {
	w.stage.require(w.Read() && w.Write(), "the store rejected %s, the latest holder", w.name)
	w.Release()
}

func (w *Worker) work(load worker.Load) {
	w.stage.freeRunning = true
	w.stage.recorder.with(func(h *history.History) { h.Keys = nil }) // they would go out of date
	w.do(worker.Order{Verb: worker.Work, Load: load})
}

func (w *Worker) do(order worker.Order) bool {
	w.begin(order)
	ok := w.finish(string(order.Verb))
	if order.Verb != worker.Read && order.Verb != worker.Write {
		w.stage.lookAtMasters()
	}
	return ok
}

func (w *Worker) begin(order worker.Order) {
	w.requireRunning()
	w.stage.must(w.process.orders.Encode(order))
}

// finish waits for the outcome of the order that begin sent.
func (w *Worker) finish(what string) bool {
	select {
	case reply := <-w.process.replies:
		return reply.OK
	case <-time.After(patience):
		w.stage.Failf("waited %v for worker %s to %s", patience, w.name, what)
	case <-w.stage.ctx.Done():
		runtime.Goexit()
	}
	return false
}

func (w *Worker) requireRunning() {
	w.stage.require(w.process != nil, "worker %s was killed: ask the stage for it again", w.name)
	w.stage.require(w.pause == nil, "worker %s is paused: resume it first", w.name)
}

func (w *Worker) start() {
	s := w.stage
	s.processes++
	config := worker.Config{
		Name: w.name, Serial: s.processes, Clock: s.recorder.clock, Masters: w.addrs(), Store: w.storeLink.Addr(),
		Lock: worker.Lock(s.setup.Lock), Fence: worker.Fence(s.setup.Fence), KeepSet: s.scenario.keepSet,
	}
	var err error
	w.process, err = startProcess(w.note, func(err error) { s.abort(fmt.Errorf("worker %s failed: %w", w.name, err)) })
	s.must(err)
	s.must(w.process.orders.Encode(config))
	w.finish("start")
}

func (w *Worker) note(message worker.Message) {
	w.stage.recorder.note(message)
	if len(message.Accesses) > 0 {
		w.stage.store.Acknowledge(message.Accesses[0].ID)
	}
}

func (w *Worker) close() (err error) {
	w.endOutages()
	if w.process != nil {
		err = w.process.kill()
	}
	for _, l := range w.allLinks() {
		err = errors.Join(err, l.Close())
	}
	return err
}
