package simulation

import (
	"slices"
	"time"
)

// Scenarios lists every scenario. The first seven are random throughout. The
// rest aim at one rule, and leave the sizes, roles, faults and timing to the seed.
var Scenarios = []Scenario{
	{"contention", 3, contention},
	{"bad-network", 3, badNetwork},
	{"lost-minority", 3, lostMinority},
	{"lost-majority", 2, lostMajority},
	{"differing-lists", 3, differingLists},
	{"recover-under-load", 2, recoverUnderLoad},
	{"resize-under-load", 3, resizeUnderLoad},

	{"bare-majorities", 1, bareMajorities},
	{"overtaken-attempt", 1, overtakenAttempt},
	{"resent-attempt", 1, resentAttempt},
	{"shared-counter", 1, sharedCounter},
	{"hot-counter", 1, hotCounter},
	{"late-write", 1, lateWrite},
	{"two-job-holders", 2, twoJobHolders},
	{"late-release", 1, lateRelease},
	{"late-acquire", 1, lateAcquire},
	{"hot-name", 2, hotName},
	{"parked-and-gone", 1, parkedAndGone},
	{"lost-renewal", 1, lostRenewal},
	{"piecemeal-loss", 1, piecemealLoss},
	{"stolen-lock", 1, stolenLock},
	{"second-resume", 1, secondResume},
	{"overtaking-release", 1, overtakingRelease},
	{"readers", 1, readers},
	{"semaphore", 1, semaphore},
	{"forced-slots", 1, forcedSlots},
	{"evicted-lock", 1, evictedLock},
	{"late-force", 2, lateForce},
	{"forced-comeback", 1, forcedComeback},
	{"shutdown", 1, shutDownWhileWorking},
	{"unfinished-job", 1, unfinishedJob},
	{"succession", 1, succession},
	{"lagging-observer", 1, laggingObserver},
	{"down-spare", 1, downSpare},
	{"own-leftover", 1, ownLeftover},
	{"cancelled-leftover", 1, cancelledLeftover},
	{"wait-runs-out", 1, waitRunsOut},
	{"same-instant", 1, sameInstant},
	{"hung-minority", 1, hungMinority},
	{"close", 1, closeWhileHolding},
	{"slow-observer", 1, slowObserver},
	{"silent-drop", 1, silentDrop},
	{"dead-subscription", 1, deadSubscription},
	{"demoted-master", 1, demotedMaster},

	{"overload", 1, twiceTheLoad},
	{"narrow-link", 1, narrowLink},
	{"refused-release", 1, refusedRelease},
	{"short-pause", 1, shortPause},

	{"rejoin", 1, rejoin},
	{"forgotten-vote", 1, forgottenVote},
	{"lone-source", 1, loneSource},
	{"inherited-floor", 1, inheritedFloor},
	{"expiring-copy", 1, expiringCopy},
	{"renewed-copy", 1, renewedCopy},
	{"lost-source", 1, lostSource},
	{"stalled-copy", 1, stalledCopy},
	{"stalled-admission", 1, stalledAdmission},
	{"restarted-target", 1, restartedTarget},
	{"stalled-founder", 1, stalledFounder},
	{"recover", 1, recoverUnderHolder},
	{"kept-through-recover", 1, keptThroughRecover},
	{"forced-recovery", 1, forcedRecovery},
	{"rival-founders", 1, rivalFounders},
	{"gated-roll", 1, gatedRoll},
	{"release-crosses-copy", 1, releaseCrossesCopy},
	{"distant-repairers", 1, distantRepairers},

	{"ungated-roll", 1, ungatedRoll},
	{"blank-majority", 1, blankMajority},
	{"growing-list", 1, growingList},
	{"wrong-address", 1, wrongAddress},
	{"split-failover", 1, splitFailover},
	{"lingering-connection", 1, lingeringConnection},
	{"failover-and-back", 1, failoverAndBack},
	{"existing-group", 1, existingGroup},
	{"replaced-mid-round", 1, replacedMidRound},
	{"replaced-mid-record", 1, replacedMidRecord},
	{"twice-replaced", 1, twiceReplaced},
	{"marked-stand-in", 1, markedStandIn},

	{"wiped-group", 2, wipedGroup},
	{"forgotten-lease", 1, forgottenLease},
	{"stand-in-beside-majority", 1, standInBesideMajority},
	{"replaced-beside-majority", 1, replacedBesideMajority},
	{"forced-and-restarted", 1, forcedAndRestarted},

	{"resize", 3, resizeWithHolders},
	{"half-sealed", 1, halfSealed},
	{"half-admitted", 1, halfAdmitted},
	{"absent-newcomer", 1, absentNewcomer},
	{"rival-recoverers", 1, rivalRecoverers},
	{"lost-newcomers", 1, lostNewcomers},
}

// contention packs short leases into a moment, on a network that reorders them.
func contention(w *world) {
	w.found(oneOf(w.random, 2, 3, 3, 4, 5)) // a founding takes longer than the whole workload
	w.quality = quality{latency: ms, slow: oneOf(w.random, 0.1, 0.4), lag: 30 * ms, broken: oneOf(w.random, 0, 0.03)}
	load := workload{length: 500 * ms, ttl: oneOf(w.random, 100*ms, 400*ms), work: oneOf(w.random, ms, 40*ms), idle: 30 * ms}
	w.run(load)
	w.strike(load.length, 80*ms, 150*ms, w.some(networkFaults), oneOf(w.random, nil, clockFaults))
}

const longestSlowLease = 8 * second

// slowWork starts callers whose leases outlast a repair, on a network that may be noisy.
func (w *world) slowWork(length time.Duration, lists ...[]*master) time.Duration {
	w.locked(func() {
		w.quality.slow, w.quality.lag = oneOf(w.random, 0, 0, 0.03), oneOf(w.random, 200*ms, 4*second)
		w.quality.broken = oneOf(w.random, 0, 0, 0.02)
	})
	w.run(workload{
		length: length, ttl: oneOf(w.random, 2*second, longestSlowLease), work: oneOf(w.random, 300*ms, 4*second), idle: 2 * second, lists: lists,
	})
	return length
}

func badNetwork(w *world) {
	w.startOrFound(oneOf(w.random, 1, 2, 3, 3, 3, 4, 5))
	w.strike(w.slowWork(8*second), 2*second, 6*second, w.some(networkFaults), oneOf(w.random, nil, nil, clockFaults))
}

func lostMinority(w *world) {
	w.startOrFound(oneOf(w.random, 2, 3, 3, 3, 4, 5))
	w.strike(w.slowWork(10*second), 1500*ms, 4*second, minorityFaults, w.some(networkFaults), oneOf(w.random, nil, nil, nil, clockFaults))
}

func lostMajority(w *world) {
	w.startOrFound(oneOf(w.random, 1, 1, 2, 3, 3, 5))
	w.strike(w.slowWork(10*second), 3*second, 4*second, majorityFaults, w.some(minorityFaults), w.some(networkFaults))
}

// differingLists has processes disagree on where one address leads, or two.
func differingLists(w *world) {
	w.foundOdd()
	w.blame(ListsDiffer)
	lists := [][]*master{nil, nil, nil}
	for i := range w.IntN(3) {
		lists[i] = slices.Clone(w.group)
		lists[i][w.IntN(len(w.group))] = w.newMaster("")
		lists[i] = shuffled(w.random, lists[i])
	}
	faults := []fault{(*world).splitMaster, (*world).partition, (*world).partition, (*world).partition}
	w.strike(w.slowWork(12*second, lists...), 1500*ms, 4*second, faults, w.some(networkFaults), oneOf(w.random, nil, w.some(minorityFaults)))
}

// recoverUnderLoad loses majorities under clients that can tell, so that no lock gets a second holder.
func recoverUnderLoad(w *world) {
	w.foundKnowing(oneOf(w.random, 1, 3, 3, 5), longestSlowLease)
	w.blameDespiteOutage(RecoverWaits)
	w.strike(w.slowWork(14*second), 4*second, 4*second, []fault{(*world).loseMajority}, w.some(networkFaults))
}

// halves are two majorities with one master in common.
type halves struct {
	pivot       *master
	left, right []*master // each starts with the pivot
}

func (w *world) halves() halves {
	masters, q := shuffled(w.random, w.group), majority(len(w.group))
	return halves{pivot: masters[0], left: masters[:q], right: slices.Concat(masters[:1], masters[q:])}
}

// foundOdd founds a group of three or five.
func (w *world) foundOdd() halves {
	w.found(oneOf(w.random, 3, 3, 5))
	return w.halves()
}

// patience is enough for an acquire of a free name, with a first connection.
const patience = 500 * ms

// challenge has a new client ask for name. The judge sees if it gets a lock that is held.
func (w *world) challenge(name string, wait time.Duration, reachable ...*master) {
	w.reach(OnTarget)
	rival := w.clientOn(reachable...)
	rival.acquire(name, lease{ttl: second}, wait).release()
	rival.close()
}
