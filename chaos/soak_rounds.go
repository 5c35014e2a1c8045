package chaos

import "time"

// A round breaks something and heals it again. A new kind is one more card in nemesis.rounds.

// strikeMinority hits two masters, a link and a worker together. While the
// masters catch up, it hits a link and a worker again.
func (n *nemesis) strikeMinority() {
	order := n.random.Perm(masterCount)
	var heals []func()
	for _, index := range order[:2] {
		heals = append(heals, n.masterFaults.draw(n.random)(n.masters[index]))
	}
	n.strikeClients(order[2]+1, heals...)
	n.strikeClients(order[3] + 1)
}

func (n *nemesis) strikeClients(master int, healMasters ...func()) {
	healWorker := n.workerFaults.draw(n.random)()
	at := n.random.IntN(len(n.workers))
	if w := n.workers[at]; w.process == nil || w.pause != nil {
		at = (at + 1) % len(n.workers)
	}
	cutOff := n.workers[at]
	n.linkFaults.draw(n.random)(cutOff, master)
	n.sleep(n.between(200*time.Millisecond, 2*time.Second))
	for _, heal := range healMasters {
		heal()
	}
	cutOff.awaitOutages()
	cutOff.Heal()
	healWorker()
}

func (n *nemesis) strikeMajority() {
	var heals []func()
	strikes := []func(*Master) func(){pauseMaster, wipeMaster, crashMaster}
	strike := strikes[n.random.IntN(len(strikes))]
	for _, index := range n.random.Perm(masterCount)[:3] {
		heals = append(heals, strike(n.masters[index]))
	}
	n.sleep(n.between(200*time.Millisecond, 2*time.Second))
	for _, heal := range heals {
		heal()
	}
}

// rollUngated restarts every master empty, and waits for no repair in between.
func (n *nemesis) rollUngated() {
	gap := n.between(300*time.Millisecond, 2*time.Second)
	for _, index := range n.random.Perm(masterCount) {
		n.masters[index].Restart(false)
		n.sleep(gap)
	}
}

// splitAFailover leaves two workers with the old server, and then gives each
// side a majority that shares no server with the other's.
func (n *nemesis) splitAFailover() {
	order := n.random.Perm(masterCount)
	staying, moving := n.workers[:2], n.workers[2:]
	for _, w := range staying {
		w.Partition(order[1]+1, order[2]+1)
	}
	end := n.masters[order[0]].SplitFailover(staying...)
	n.awaitVotes(n.addrs(), repairAllowance)
	for _, w := range moving {
		w.Partition(order[3]+1, order[4]+1)
	}
	n.sleep(n.between(time.Second, 3*time.Second))
	end()
	for _, w := range n.workers {
		w.Heal()
	}
}

// shrinkAndGrow moves the votes to three masters, to another three, and back to
// all five. Each resize is first cut short, with a worker and a link struck.
func (n *nemesis) shrinkAndGrow() {
	order := n.random.Perm(masterCount)
	for i := range order {
		order[i]++
	}
	for _, voters := range [][]int{order[:3], order[2:], order} {
		cutAfter := n.between(time.Millisecond, 100*time.Millisecond)
		n.strikeClients(order[2], func() { n.resize(voters, cutAfter, patience) })
		n.AwaitMembers()
	}
}

// rollUnderLongLeases looks for released locks that a repair brings back, which
// under a short lease would expire unseen. It must come last: a killed worker
// would now block its names, and a lost majority would cost a minute.
func (n *nemesis) rollUnderLongLeases(masters int) {
	for _, w := range n.workers {
		w.work(n.traffic.lasting)
	}
	names := namesOf(n.traffic.lasting)
	n.demand(0, healingLimit, names...)
	for _, index := range n.random.Perm(masterCount)[:masters] {
		n.masterFaults.draw(n.random)(n.masters[index])()
		n.AwaitMembers()
	}
	n.demand(0, healingLimit, names...)
}
