package replies

import (
	"fmt"

	"github.com/redfence/redfence/internal/engine/quorum"
)

// view stands for master/view.go during one round. It is the only code of this
// package that uses quorum.Memory.
type view struct {
	memory  quorum.Memory
	began   quorum.Config // the electorate that the round found
	revoked quorum.Set    // since the round began
}

func newView(addresses []string) view { return view{memory: quorum.NewMemory(addresses, false)} }

// begin stands for round.begin.
func (v view) begin() view {
	v.began, v.revoked = v.memory.Membership.Config, 0
	return v
}

// observe stands for view.observe. It leaves v as it was.
func (v view) observe(master int, p quorum.Presence) view {
	v.memory = v.memory.Clone()
	v.revoked |= v.memory.Observe(master, p)
	return v
}

// mayVote stands for StandingError, for a master whose reply was just observed.
func (v view) mayVote(master int) bool {
	m := v.memory.Membership
	return !m.Outgrown && m.Voters.Has(master)
}

// stands stands for view.stands.
func (v view) stands(votes quorum.Set) bool {
	return v.memory.Membership.Config == v.began && votes&v.revoked == 0
}

// fingerprint is equal for views that behave alike.
func (v view) fingerprint() string { return fmt.Sprintf("%#v", v) }
