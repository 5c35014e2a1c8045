package chaos

import (
	"math/rand/v2"
	"time"
)

// deck deals its cards in a random order, and all of them before any comes again.
type deck[T any] struct {
	cards []T
	left  []int
}

func (d *deck[T]) draw(random *rand.Rand) T {
	if len(d.left) == 0 {
		d.left = random.Perm(len(d.cards))
	}
	card := d.cards[d.left[0]]
	d.left = d.left[1:]
	return card
}

// Each fault returns the function that heals it.

func pauseMaster(m *Master) func() {
	m.Pause()
	return m.Resume
}

func wipeMaster(m *Master) func() {
	m.Kill()
	return func() { m.Restart(false) }
}

// crashMaster brings a master back from its append-only file, or from a
// snapshot that may be many rounds old.
func crashMaster(m *Master) func() {
	if !m.hasAOF && !m.hasSnapshot {
		m.Snapshot()
	}
	m.Kill()
	return func() { m.Restart(true) }
}

func failOverMaster(m *Master) func() {
	m.addLaggingReplica()
	return m.failOver
}

func (n *nemesis) jumpMaster(m *Master) func() {
	jump := n.between(time.Second, 4*time.Second)
	m.JumpClock(jump)
	return func() { m.JumpClock(-jump) }
}

func (n *nemesis) pauseBusyHolder() func() { return n.pauseAHolder(n.traffic.busy...) }

func (n *nemesis) pauseAnyWorker() func() {
	w := n.workers[n.random.IntN(len(n.workers))]
	w.Pause()
	return w.Resume
}

func (n *nemesis) killAnyWorker() func() {
	w := n.workers[n.random.IntN(len(n.workers))]
	w.Kill()
	return func() { n.traffic.start(n.Worker(w.name)) }
}
