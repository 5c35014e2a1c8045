package master

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
)

var standingNames = [...]string{
	quorum.Unmarked: "unmarked", quorum.Marked: "marked", quorum.Member: "member", quorum.Sealed: "sealed", quorum.Spare: "spare",
}

// Health is how a master stood when last heard of.
type Health struct {
	Cause error // why it does not vote; nil if it does
	Blind bool  // it cannot show that it has restarted
	Seats int   // of the group
}

// Electorate is the group as a round finds it when it begins.
type Electorate struct {
	quorum.Config
	serial uint64
}

// view is what the client has seen of its masters.
type view struct {
	config *Config
	names  []string

	electorate atomic.Pointer[Electorate]
	twins      atomic.Pointer[error]
	allHeard   chan struct{} // closed once every master has answered or failed

	mu       sync.Mutex
	memory   quorum.Memory
	texts    []string // of each master's last presence
	voidedAt []uint64 // the serial from which a master's earlier votes are void
	failures []error  // of its last call
	told     []Health
	seen     quorum.Set
}

func newView(config *Config, names []string) *view {
	n := len(names)
	v := &view{
		config: config, names: names, allHeard: make(chan struct{}), memory: quorum.NewMemory(names, config.Existing),
		texts: make([]string, n), voidedAt: make([]uint64, n), failures: make([]error, n), told: make([]Health, n),
	}
	v.electorate.Store(&Electorate{Config: quorum.Of(n)})
	return v
}

// parsePresence reads the first item of a script's reply. It also returns the text of the seating.
func (v *view) parsePresence(text string) (p quorum.Presence, seating string) {
	fields := append(strings.SplitN(text, " ", 6), make([]string, 5)...)
	p.Run, p.Nonce, seating = fields[0], fields[4], fields[5]
	if !v.config.Membership {
		return quorum.Presence{Standing: quorum.Member, Run: p.Run, Seats: len(v.names)}, seating
	}
	p.Standing = max(quorum.Unmarked, quorum.Standing(max(0, slices.Index(standingNames[:], fields[1]))))
	millis, _ := strconv.ParseInt(fields[3], 10, 64)
	p.MaxTTL = time.Duration(millis) * time.Millisecond
	if json.Unmarshal([]byte(seating), &p.Seating) != nil || len(p.Seating.Roster.Seats) > quorum.MaxMasters {
		p.Seating = quorum.Seating{}
	}
	var err error
	if p.Seats, err = strconv.Atoi(fields[2]); err != nil && fields[2] != "" {
		p.Seats = max(1, len(p.Seating.Roster.Seats)) // it is or was sealed, or a spare
	}
	return p, seating
}

// observe takes in an answer before any of its results is counted. It returns
// what holds for all of them, and whether the master may need a repair.
func (v *view) observe(master int, a answer) (r result, damaged bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	changed := a.refusal != nil || v.failures[master] != nil
	v.failures[master] = a.refusal
	if a.presence != v.texts[master] {
		v.texts[master], changed = a.presence, true
		p, _ := v.parsePresence(a.presence)
		void := v.memory.Observe(master, p)
		if old := v.electorate.Load(); void != 0 || old.Config != v.memory.Membership.Config {
			for i := range void.Each() {
				v.voidedAt[i] = old.serial + 1
			}
			v.electorate.Store(&Electorate{Config: v.memory.Membership.Config, serial: old.serial + 1})
		}
	}
	if changed {
		v.update(master)
	}
	p, config := v.memory.Last[master], v.memory.Membership.Config
	// In a list with spares, a majority of marked masters may be spares alone.
	r.marked = p.Standing == quorum.Marked && p.Seats == config.Listed && p.Seats == config.Seats
	r.standing = v.standing(master)
	return r, v.config.Membership && (r.standing != nil && p.Standing != quorum.Spare || !p.Seated()) || v.seatless(master)
}

// seatless reports whether a spare is listed where a member should be.
func (v *view) seatless(master int) bool {
	config := v.memory.Membership.Config
	return v.memory.Last[master].Standing == quorum.Spare && v.memory.Membership.Voters.Len() < config.Seats
}

func (v *view) failed(master int, cause error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.failures[master] = cause
	v.update(master)
}

func (v *view) standing(master int) error {
	return StandingError(v.memory.Membership, master, v.memory.Last[master])
}

// StandingError is why a master that has answered may not vote, or nil.
func StandingError(m quorum.Membership, master int, p quorum.Presence) error {
	switch {
	case m.Config.Seats > m.Config.Listed:
		return sizeError(strconv.Itoa(m.Config.Seats))
	case m.Voters.Has(master):
		return nil
	case m.Strangers.Has(master):
		return ErrStranger
	case p.Standing == quorum.Spare:
		return ErrSpare
	default:
		return ErrOutsider
	}
}

// update follows news of master, which may also change how the others stand. The caller holds mu.
func (v *view) update(master int) {
	v.findTwins()
	first := !v.seen.Has(master)
	v.seen |= quorum.Only(master)
	for i := range v.seen.Each() {
		before := v.told[i]
		now := Health{Cause: v.failures[i], Blind: before.Blind}
		if now.Cause == nil {
			now = Health{Cause: v.standing(i), Blind: v.memory.Last[i].Run == ""}
		}
		now.Seats = v.memory.Membership.Config.Seats
		v.told[i] = now
		if first && i == master || now.Blind != before.Blind || now.Seats != before.Seats || kindOf(now.Cause) != kindOf(before.Cause) {
			v.config.OnHealth(v.names[i], now)
		}
	}
	if first && v.seen == quorum.All(len(v.names)) {
		close(v.allHeard)
	}
}

// kindOf tells voting, catching up, being a spare and failing apart.
func kindOf(cause error) int {
	return slices.IndexFunc([]error{nil, ErrOutsider, ErrSpare}, func(kind error) bool { return errors.Is(cause, kind) })
}

func (v *view) findTwins() {
	for i, p := range v.memory.Last {
		for j, other := range v.memory.Last[:i] {
			// The address of one that has failed may lead elsewhere by now.
			same := p.Run != "" && p.Run == other.Run || p.Nonce != "" && p.Nonce == other.Nonce
			if same && v.failures[i] == nil && v.failures[j] == nil {
				v.twins.Store(new(fmt.Errorf("masters %s and %s are the same server: list each master once", v.names[j], v.names[i])))
				return
			}
		}
	}
	v.twins.Store(nil)
}

// stands reports whether votes, cast since e, may be counted together.
func (v *view) stands(e Electorate, votes quorum.Set) bool {
	now := v.electorate.Load()
	if now.serial == e.serial {
		return true
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	return now.Config == e.Config && votes&quorum.Where(v.voidedAt, func(serial uint64) bool { return serial > e.serial }) == 0
}
