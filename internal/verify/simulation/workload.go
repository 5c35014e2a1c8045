package simulation

import (
	"context"
	"errors"
	"hash/crc32"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/multilock"
	"github.com/redfence/redfence/redlock"
)

const (
	mainName   = "a"
	jobName    = "job"
	choreName  = "chore"
	officeName = "office"
)

// siblingName shares its token counter with mainName.
var siblingName = func() string {
	counter := func(name string) uint32 { return crc32.ChecksumIEEE([]byte(name)) % counters }
	for i := 0; ; i++ {
		if name := "a" + strconv.Itoa(i); counter(name) == counter(mainName) {
			return name
		}
	}
}()

// workload is what the callers of a random schedule do.
type workload struct {
	length time.Duration
	ttl    time.Duration // the longest lease
	work   time.Duration // the longest that a holder works
	idle   time.Duration // the longest pause between two calls
	// lists are the masters of each process; nil stands for the group.
	lists [][]*master

	names   []string
	kinds   []lease // without their times
	actions []action
}

// action is one use of the public API, from the call to the release.
type action func(*caller)

// actions is every use. A schedule draws a few, so that each meets the others often.
var actions = []action{
	(*caller).tryOne, (*caller).tryOne, (*caller).waitForOne, (*caller).waitForOne, (*caller).do, (*caller).extend,
	(*caller).reenter, (*caller).tryEach, (*caller).takeAll, (*caller).handOver, (*caller).runJob, (*caller).runJob,
	(*caller).force, (*caller).look, (*caller).runChore, (*caller).runChore, (*caller).stand,
}

// run starts the callers, in processes that now and then stop and start again.
func (w *world) run(load workload) {
	load.names = oneOf(w.random, []string{mainName}, []string{mainName, siblingName}, []string{mainName, siblingName, "b"})
	load.actions = shuffled(w.random, actions)[:oneOf(w.random, 2, 3, 5)]
	plain, shared, limited := lease{}, lease{shared: true}, lease{limit: 2}
	load.kinds = oneOf(w.random, []lease{plain}, []lease{plain}, []lease{plain, shared, shared}, []lease{limited}, []lease{plain, shared, limited, {limit: 3}})
	if load.lists == nil {
		load.lists = make([][]*master, oneOf(w.random, 2, 2, 3))
	}
	end := w.now() + load.length
	for _, list := range load.lists {
		r := w.fork()
		w.tasks.Go(func() {
			time.Sleep(r.upTo(load.idle))
			for w.now() < end {
				w.runProcess(r, &load, list, end)
			}
		})
	}
}

func (w *world) runProcess(r random, load *workload, list []*master, end time.Duration) {
	if list == nil {
		w.locked(func() { list = w.group })
	}
	c := w.newClient(r, list)
	stopAt := min(end, w.now()+r.upTo(4*load.length))
	var callers sync.WaitGroup
	for range oneOf(r, 1, 1, 2) {
		k := &caller{client: c, random: r.fork(), load: load}
		callers.Go(func() {
			for k.sleep(load.idle); w.now() < stopAt; k.sleep(load.idle) {
				oneOf(k.random, load.actions...)(k)
			}
		})
	}
	if stopAt < end {
		time.Sleep(stopAt - w.now())
		oneOf(r, c.close, c.crash)()
	}
	callers.Wait()
}

// caller is one goroutine of a client.
type caller struct {
	*client
	random
	load *workload
}

// sleep takes up to limit, and longer if the process is paused.
func (k *caller) sleep(limit time.Duration) {
	time.Sleep(k.upTo(limit))
	var resumeAt time.Duration
	k.world.locked(func() { resumeAt = k.resumeAt })
	time.Sleep(resumeAt - k.world.now())
}

func (k *caller) pick() string { return oneOf(k.random, k.load.names...) }

func (k *caller) lease() lease {
	return lease{ttl: oneOf(k.random, k.load.ttl, k.load.ttl/2), fixed: k.chance(0.25)}
}

// anyLease may also be shared or limited.
func (k *caller) anyLease() lease {
	l, kind := k.lease(), oneOf(k.random, k.load.kinds...)
	l.shared, l.limit = kind.shared, kind.limit
	return l
}

func (k *caller) patience() time.Duration { return ms + k.upTo(2*k.load.work+k.load.idle) }

// work writes to the resource without asking whether the lock is still held, as a paused holder would.
func (k *caller) work(holds ...*hold) {
	k.sleep(k.load.work)
	for _, h := range holds {
		k.world.write(h)
	}
}

func (k *caller) finish(h *hold) {
	if h != nil {
		k.work(h)
		h.release()
	}
}

func (k *caller) tryOne() { k.finish(k.try(k.pick(), k.anyLease())) }

func (k *caller) waitForOne() { k.finish(k.acquire(k.pick(), k.anyLease(), k.patience())) }

func (k *caller) do() {
	name := k.pick()
	call := k.begin("Do", k.lease(), name)
	call.failed(k.Do(context.Background(), name, func(ctx context.Context, token fencing.Token) error {
		h := call.holdsDuring(ctx, name, token)
		k.work(h)
		k.world.checkKept(h)
		return nil
	}, append(call.lease.options(), redlock.WithWait(k.patience()))...))
}

func (k *caller) extend() {
	l := k.anyLease()
	l.ttl, l.fixed = k.load.ttl/2, true
	h := k.acquire(k.pick(), l, k.patience())
	if h == nil {
		return
	}
	k.work(h)
	k.world.locked(func() { h.longest = k.load.ttl })
	if call := k.begin("Extend", lease{ttl: k.load.ttl}, h.name); !call.failed(h.lock.Extend(context.Background(), k.load.ttl)) {
		k.world.reach(call.what)
	}
	k.finish(h)
}

// reenter releases an inner lock, which must leave the outer one held.
func (k *caller) reenter() {
	h := k.acquire(k.pick(), k.anyLease(), k.patience())
	if h == nil {
		return
	}
	if inner, err := k.TryAcquire(h.lock.Context(), h.name, h.lease.options()...); err == nil {
		k.world.reach("re-entry")
		k.work(h)
		_ = inner.Release(context.Background()) // a loss shows on h
	}
	k.finish(h)
}

func (k *caller) tryEach() {
	call := k.begin("TryEach", k.anyLease(), k.load.names...)
	locks, err := k.TryEach(context.Background(), k.load.names, call.lease.options()...)
	if call.failed(err) {
		return
	}
	locks = slices.DeleteFunc(locks, func(lock *redlock.Lock) bool { return lock == nil })
	var holds []*hold
	for _, lock := range locks {
		holds = append(holds, call.holdsLock(lock, nil))
	}
	k.work(holds...)
	k.world.log("%s releases all", k.name)
	call.failed(redlock.ReleaseAll(context.Background(), locks...))
}

func (k *caller) takeAll() {
	names := shuffled(k.random, k.load.names)
	call := k.begin("multilock", k.lease(), names...)
	lock, err := multilock.Acquire(context.Background(), k.Client, names, append(call.lease.options(), redlock.WithWait(k.patience()))...)
	if call.failed(err) {
		return
	}
	var holds []*hold
	for _, name := range names {
		holds = append(holds, call.holds(name, lock.Token(name), func() bool { return lock.Validity() > 0 }))
	}
	k.work(holds...)
	k.world.log("%s releases all", k.name)
	call.failed(lock.Release(context.Background()))
}

func (k *caller) handOver() {
	h := k.acquire(k.pick(), k.lease(), k.patience())
	if h == nil {
		return
	}
	text, err := h.lock.Handover(context.Background())
	if h.failed(err) {
		h.release()
		return
	}
	k.sleep(k.load.work)
	receiver := oneOf(k.random, append(k.world.liveClients(), k.client)...)
	call := receiver.begin("Resume", h.lease, h.name)
	call.start = h.start // what befell the first holder's keys befalls these
	resumed := call.holdsLock(receiver.Resume(context.Background(), text, h.lease.options()...))
	if resumed != nil {
		k.world.expect(TokensRise, resumed.token == h.token, "%s resumed the lock of %s", resumed, h)
	}
	k.finish(resumed)
}

func (k *caller) slot() int64 {
	return int64(4*k.world.now()/k.load.length) - oneOf[int64](k.random, 0, 0, 1)
}

func (k *caller) runJob() {
	k.once(k.slot(), k.lease(), oneOf(k.random, 0, k.patience()), func(h *hold) { k.work(h) })
}

var errChore = errors.New("the chore has failed")

func (k *caller) runChore() {
	_, _ = k.ensure(k.slot(), k.lease(), oneOf(k.random, 0, k.patience()), func(h *hold) error { // the judge has seen the outcome
		k.work(h)
		return oneOf(k.random, nil, errChore)
	})
}

// stand campaigns while it follows the election.
func (k *caller) stand() {
	limit := k.patience()
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	k.world.tasks.Go(func() { k.observe(limit) })
	k.campaign(ctx, k.lease(), func(_ context.Context, h *hold) { k.work(h) })
}

func (k *caller) force() {
	k.forceRelease(oneOf(k.random, k.pick(), k.pick(), jobName, choreName, officeName))
}

// look must change nothing. What it sees may be out of date, so it is not judged.
func (k *caller) look() {
	call := k.begin("List", lease{})
	if _, err := k.List(context.Background(), ""); !call.failed(err) {
		k.world.reach(call.what)
	}
	_, err := k.Status(context.Background())
	call.failed(err)
}
