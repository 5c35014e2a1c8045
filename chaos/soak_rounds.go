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
