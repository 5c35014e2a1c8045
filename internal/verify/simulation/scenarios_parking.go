package simulation

import "time"

// parkedBehind returns a holder of mainName, and a client that will park its attempts when it waits for that.
func (w *world) parkedBehind(l lease) (*hold, *client) {
	holder, c := w.clientOn(w.group...), w.clientOn(w.group...)
	first := holder.acquire(mainName, l, patience)
	w.tasks.Go(func() {
		time.Sleep(300 * ms)
		first.release()
	})
	c.acquire(mainName, l, patience).release()
	return holder.acquire(mainName, l, patience), c
}

// parkedAndGone has a parked acquire outlive its connection and its caller, and run when the name is free.
func parkedAndGone(w *world) {
	w.foundOdd()
	long := lease{ttl: 60 * second}
	held, c := w.parkedBehind(long)
	wait := 700*ms + w.upTo(second)
	w.tasks.Go(func() { c.acquire(mainName, long, wait).release() })
	time.Sleep(400 * ms)
	var parked []*conn
	w.locked(func() {
		for _, l := range c.links {
			for _, conn := range l.conns {
				if conn.popEnds != 0 {
					conn.trapped, parked = true, append(parked, conn)
					conn.resetLocked()
					l.trouble.touch(w.now())
				}
			}
		}
	})
	time.Sleep(wait)
	held.release()
	time.Sleep(oneOf(w.random, 0, second, 8*second))
	w.locked(func() {
		for _, conn := range parked {
			conn.trapped = false
			conn.serveLocked()
		}
	})
	if len(parked) > 0 {
		w.reach(OnTarget)
		time.Sleep(1200 * ms)
		w.expectFree(NothingStranded, 6*second, mainName)
	}
}

// hotName has clients take turns on one name, with leases long enough to park, while the network and the masters fail.
func hotName(w *world) {
	const length = 4 * second
	w.foundOdd()
	w.quality = quality{latency: ms, slow: oneOf(w.random, 0, 0.05), lag: 100 * ms, broken: oneOf(w.random, 0, 0.002)}
	end := w.now() + length
	for range 3 {
		c, r := w.clientOn(w.group...), w.fork()
		w.tasks.Go(func() {
			for w.now() < end {
				held := c.acquire(mainName, lease{ttl: 3 * second}, oneOf(r, 150*ms, 2*second))
				time.Sleep(20*ms + r.upTo(100*ms))
				held.release()
			}
		})
	}
	r := w.fork()
	w.tasks.Go(func() {
		time.Sleep(second + r.upTo(length))
		oneOf(r, w.group...).loseData(r)
	})
	w.strike(length, second, 300*ms, w.some(networkFaults))
	w.tasks.Wait()
	w.locked(func() { w.result.Reached[OnTarget] += w.result.Reached["parked acquire woken"] })
}
