package script

// A parked acquire waits at a master behind a blocking pop. To the vote it is an acquire that was slow
// to arrive. No lane keeps later requests behind it, so the master has to tell whether it is still wanted.
// operations.parked takes nothing in any of these cases:
//
//   - Its release has come first. The release of a claim that is still parked anywhere fills the claim's own
//     wake-up list, which ends the pop, and has a TTL of as long as a silent waiter keeps its place.
//     If Redis evicts that list, the acquire may take a free name, and is released again when its reply comes.
//   - Its waiter's place has gone, or has a later ticket. A waiter that goes on after an acquire that was not
//     answered raises its ticket, so that acquire takes nothing, however long the network has kept it.
//   - The name is its holder's already, by the key or the entry. A renewal has put it there,
//     and its lease must not be shortened (P1).

// NeverVoid is the number of a parked call. The calls that a lane gives up say nothing of it.
const NeverVoid = 1 << 52

// WakeUpLists returns the lists that a parked acquire waits on: that of its place, which
// gets an item when its turn has come, and its own, which gets items when it is withdrawn.
func (l Layout) WakeUpLists(a *Acquire) [2]string {
	stem := l.Prefix + Reserved + "turn:"
	return [2]string{stem + a.Place.Value, stem + a.Claim.Value}
}

// IsParked reports whether the claim's acquire may yet run on some master, outside the order of the lanes.
func (c *Claim) IsParked() bool { return c.Parked.bits.Load() != 0 }
