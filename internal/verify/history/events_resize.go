package history

import (
	"context"
	"fmt"
	"strings"
)

// mishap is what cuts a resize short. It strikes once its moment has come.
type mishap struct {
	name   string
	moment func(sealed, admitted, old set) bool
	// killsNewcomers says that the new masters die, and not the operator's command.
	killsNewcomers bool
	// basic says that the theme fewCuts has it, up to the length shallow.
	basic bool
}

func allSealed(sealed, _, old set) bool { return sealed == old }

var majoritySealed = mishap{name: ", cut after a majority of seals", moment: func(sealed, _, old set) bool { return sealed.isMajorityOf(old) }}

var mishaps = []mishap{
	{name: "", moment: func(_, _, _ set) bool { return false }},
	{name: ", cut after the first seal", moment: func(sealed, _, _ set) bool { return sealed != 0 }, basic: true},
	{name: ", cut after all seals", moment: allSealed, basic: true},
	{name: ", cut after the first admission", moment: func(_, admitted, _ set) bool { return admitted != 0 }},
	{name: ", whose new masters die after the seals", moment: allSealed, killsNewcomers: true},
}

func (f *facts) resizes() (events []event) {
	voters := f.voters()
	var targets []set
	if more := f.newcomers(2); more != 0 {
		targets = append(targets, voters|more)
	}
	if voters.len() > 1 {
		targets = append(targets, voters.first(voters.len()-2))
	}
	if other := f.newcomers(1); other != 0 {
		targets = append(targets, voters&^voters.last(1)|other)
	}
	if others := f.newcomers(voters.len()); others != 0 {
		targets = append(targets, others)
	}
	add := func(target set, m mishap) {
		themes := allCuts
		if m.name == "" || (m.basic && len(f.events) < shallow) {
			themes |= fewCuts
		}
		if target == targets[0] && !f.upgraded {
			themes |= upgrading
		}
		if f.start.neighbours&target != 0 && m.name == "" {
			themes = doubting
		}
		events = append(events, event{name: fmt.Sprintf("resize to %v%s", target, m.name), themes: themes, apply: func(w *world) { w.resize(target, m) }})
	}
	for _, target := range targets {
		for _, m := range mishaps {
			if !m.killsNewcomers || target&^voters != 0 {
				add(target, m)
			}
		}
	}
	// These are played in one form only, which keeps the search within its time.
	if others := f.newcomers(voters.majority()); others != 0 && voters.len() > 1 {
		add(voters.first(voters.len()-others.len())|others, mishaps[0])
		add(targets[0], majoritySealed)
	}
	return events
}

func (w *world) resize(target set, m mishap) {
	w.rollOut(w.list | target)
	operator := w.newActor(w.list)
	ctx, cancel := context.WithTimeout(context.Background(), w.patience())
	defer cancel()
	struck := false
	w.locked(func() {
		old, resizedAt := w.voters()&w.running, w.truths[0].resizedAt
		w.watch = func() {
			t := w.truths[0]
			sealed := old.where(func(server int) bool { return w.stored[server][0].sealed() })
			admitted := target.where(func(server int) bool {
				s := w.stored[server][0]
				return s.member() && t.resizedAt > resizedAt && s.seating.Roster.Epoch >= t.resizedAt
			})
			if struck || !m.moment(sealed, admitted, old) {
				return
			}
			struck = true
			if m.killsNewcomers {
				w.stopLocked(target &^ old)
			} else {
				operator.reach = 0
				cancel()
			}
		}
	})
	var addresses []string
	for server := range target.each() {
		addresses = append(addresses, operator.address(server))
	}
	before := w.checkpoint().truths
	err := operator.Resize(ctx, addresses)
	w.locked(func() { w.watch = nil })
	if err != nil {
		operator.vanish()
		for group, t := range w.checkpoint().truths {
			// It may have finished a resize that an earlier command began.
			begun := (t.proposed != 0 && t.proposedEpoch > before[group].proposedEpoch) || t.resizedAt > max(before[group].resizedAt, before[group].proposedEpoch)
			if begun && strings.Contains(err.Error(), "was refused") {
				w.fail(HalfRefused, "%v", err)
			}
		}
		return
	}
	w.succeed()
	for group := range w.prefixes() {
		if t := w.truths[group]; t.voters != target {
			w.fail(WrongMembers, "Resize returns with no error, and %v still vote", t.voters)
		}
	}
	w.leaveHealthy(operator)
	for _, list := range w.currentLists() {
		w.useList(list)
	}
	w.list = operator.list
}
