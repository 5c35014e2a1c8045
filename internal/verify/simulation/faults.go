package simulation

import (
	"fmt"
	"slices"
	"time"
)

// fault strikes once, on the scenario's goroutine. One that lasts ends within span.
type fault func(w *world, span time.Duration)

var (
	networkFaults = []fault{
		(*world).disturbLink, (*world).disturbLink, (*world).breakLink, (*world).partition, (*world).partition,
		(*world).pauseClient, (*world).freezeMaster, (*world).overload, (*world).narrowLinks, (*world).fillDisk,
		(*world).evictKeys, (*world).evictKeys,
	}
	clockFaults    = []fault{(*world).jumpClock}
	minorityFaults = []fault{(*world).takeSnapshot, (*world).loseMinority, (*world).loseMinority, (*world).replaceMaster}
	majorityFaults = []fault{(*world).loseMajority, (*world).loseMajority, (*world).forceRecovery}
)

// some draws a few faults. With all at once little gets done, and so little can go wrong.
func (w *world) some(faults []fault) []fault {
	return shuffled(w.random, faults)[:1+w.IntN(min(3, len(faults)))]
}

// strike injects faults for length, at most gap apart.
func (w *world) strike(length, gap, span time.Duration, faults ...[]fault) {
	all := slices.Concat(faults...)
	for end := w.now() + length; w.now() < end; {
		time.Sleep(w.upTo(gap))
		oneOf(w.random, all...)(w, span)
	}
	w.reach(OnTarget)
}

// endAfter calls each of ends after d.
func (w *world) endAfter(d time.Duration, ends ...func()) {
	w.tasks.Go(func() {
		time.Sleep(d)
		for _, end := range ends {
			end()
		}
	})
}

// someLinks returns those of one live client, in a random order.
func (w *world) someLinks() []*link {
	r, live := w.fork(), w.liveClients()
	if len(live) == 0 {
		return nil
	}
	return shuffled(r, oneOf(r, live...).links)
}

func (w *world) disturbLink(span time.Duration) {
	how, lasting := oneOf(w.random, (*link).stall, (*link).mute, (*link).refuse), w.upTo(span)
	if links := w.someLinks(); links != nil {
		w.endAfter(lasting, how(links[0]))
	}
}

func (w *world) breakLink(time.Duration) {
	how, all := oneOf(w.random, (*link).reset, (*link).drop), w.chance(0.3)
	for i, l := range w.someLinks() {
		if all || i == 0 {
			how(l)
		}
	}
}

// partition leaves a client with a bare majority.
func (w *world) partition(span time.Duration) {
	how, lasting := oneOf(w.random, (*link).stall, (*link).refuse), w.upTo(2*span)
	links := w.someLinks()
	for _, l := range links[min(len(links), majority(len(links))):] {
		w.endAfter(lasting, how(l))
	}
}

// pauseClient stops a client's callers and its traffic. Its timers cannot be stopped.
func (w *world) pauseClient(span time.Duration) {
	lasting := w.upTo(span)
	for _, l := range w.someLinks() {
		w.locked(func() { l.client.resumeAt = max(l.client.resumeAt, w.now()+lasting) })
		w.endAfter(lasting, l.stall(), l.mute())
	}
	w.reach("pause")
}

func (w *world) freezeMaster(span time.Duration) {
	i, lasting := w.IntN(len(w.group)), w.upTo(span)
	for _, c := range w.liveClients() {
		if i < len(c.links) {
			w.endAfter(lasting, c.links[i].stall())
		}
	}
	w.reach("freeze")
}

// overload slows every master. Now and then a client also asks for more locks than
// one call can carry, which is too dear to simulate every time.
func (w *world) overload(span time.Duration) {
	cost, lasting, crowded := oneOf(w.random, ms, 5*ms, 50*ms), w.upTo(span), w.chance(0.15)
	if crowded {
		cost = ms // or the crowd's requests would keep the masters busy long after span
	}
	for _, m := range w.group {
		w.endAfter(lasting, m.slowDown(cost))
	}
	if links := w.someLinks(); links != nil && crowded {
		stem := fmt.Sprint("crowd-", w.Uint32(), "-")
		for i := range 600 {
			w.tasks.Go(func() { _ = links[0].client.cycle(fmt.Sprint(stem, i), 0) }) // only the others' calls are judged
		}
		w.reach("crowd")
	}
	w.reach("overload")
}

func (w *world) narrowLinks(span time.Duration) {
	rate, lasting, all := oneOf(w.random, 1<<10, 8<<10, 64<<10), w.upTo(span), w.chance(0.5)
	for i, l := range w.someLinks() {
		if all || i == 0 {
			w.endAfter(lasting, l.narrow(rate))
		}
	}
}

func (w *world) fillDisk(span time.Duration) {
	w.endAfter(w.upTo(span), oneOf(w.random, w.group...).refuseWrites())
}

// evictKeys has some masters or all evict keys, several times. The ledger is to make that harmless, so it excuses nothing.
func (w *world) evictKeys(span time.Duration) {
	r := w.fork()
	masters, share := shuffled(r, w.group)[:oneOf(r, 1, majority(len(w.group)), len(w.group))], oneOf(r, 0.5, 1)
	w.tasks.Go(func() {
		for range 4 {
			for _, m := range masters {
				m.evict(func() bool { return r.chance(share) })
			}
			time.Sleep(r.upTo(span / 4))
		}
	})
}

func (w *world) jumpClock(span time.Duration) {
	m, by := oneOf(w.random, w.group...), oneOf(w.random, w.upTo(2*span), w.upTo(2*span), -w.upTo(min(span, second)))
	var member bool
	w.locked(func() { member = m.memberLocked() })
	// A jump that shortens a rejoin could break any promise, so the judge would have to excuse too much.
	if member || by < 0 {
		m.jumpClock(by)
	}
}

func (w *world) takeSnapshot(time.Duration) { oneOf(w.random, w.group...).save() }

// expendable reports whether non-members would be a minority of every list even with m among them.
func (w *world) expendable(m *master) (ok bool) {
	bears := func(list []*master) bool {
		others := slices.DeleteFunc(slices.Clone(list), func(other *master) bool { return other == m })
		return outsidersLocked(others)+1 < majority(len(list))
	}
	w.locked(func() {
		ok = bears(w.group) && !slices.ContainsFunc(w.clients, func(c *client) bool { return !c.closed && !bears(c.mastersLocked()) })
	})
	return ok
}

func (w *world) loseMinority(time.Duration) {
	if m, r := oneOf(w.random, w.group...), w.fork(); w.expendable(m) {
		m.loseData(r)
	}
}

// replaceMaster promotes a replica that lags, and stops or demotes the old master.
func (w *world) replaceMaster(span time.Duration) {
	m, demote := oneOf(w.random, w.group...), w.chance(0.3)
	replica := m.replicate()
	time.Sleep(w.upTo(span / 4))
	if !w.expendable(m) {
		return
	}
	m.failOver(replica)
	if demote {
		m.follow(replica)
		w.endAfter(span, m.kill)
	} else {
		m.kill()
	}
}

// splitMaster promotes a replica, while the old master still serves some clients.
func (w *world) splitMaster(time.Duration) {
	m, r := oneOf(w.random, w.group...), w.fork()
	if w.expendable(m) {
		m.failOver(m.replicate(), slices.DeleteFunc(w.liveClients(), func(*client) bool { return r.chance(0.5) })...)
		w.reach("split failover")
	}
}

func (w *world) loseMajority(time.Duration) {
	n := len(w.group)
	for _, m := range shuffled(w.random, w.group)[:oneOf(w.random, majority(n), n)] {
		m.loseData(w.random)
	}
}

func (w *world) forceRecovery(span time.Duration) {
	if links := w.someLinks(); links != nil {
		w.tasks.Go(func() { links[0].client.forceRecover(span) })
	}
}
