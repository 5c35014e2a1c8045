package history

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redfence/redfence/internal/testbed"
)

// event is one thing that an operator does, or that happens to one.
type event struct {
	name  string
	apply func(*world)
}

// next returns the events that can follow. Each depends only on how the group
// stands, and none on what went wrong before.
func (f *facts) next() []event {
	// New settings change no server, so they lose nothing by coming last.
	if f.aliased || f.otherLayout || (f.start.longest > 0 && len(f.events) >= f.start.longest) {
		return nil
	}
	all := slices.Concat(f.restarts(), f.outages(), f.growth(), f.resizes(), f.processes(), f.newSettings())
	var distinct []event
	for _, e := range all {
		if !slices.ContainsFunc(distinct, func(other event) bool { return other.name == e.name }) {
			distinct = append(distinct, e)
		}
	}
	return distinct
}

// begin founds the group.
func (w *world) begin(start Start) {
	w.facts = facts{start: start, running: everyServer, owners: map[string]int{}}
	w.useList(everyServer.first(start.masters))
	for group := range w.prefixes() {
		w.truths[group].voters = w.list
	}
	founder := w.newClient(w.settingsFor(w.list))
	check(within(commandLimit, founder.Repair))
	w.leaveHealthy(founder)
	if start.holder {
		w.startHolder()
	}
}

// play applies an event, and lets a holder live with it for a while.
func (w *world) play(e event) {
	w.events = append(slices.Clip(w.events), e.name)
	if w.handover != "" {
		w.resumeHolder()
	}
	before := w.checkpoint()
	e.apply(w)
	if w.holder != nil {
		w.followHolder(before)
	}
}

// leaveHealthy ends a process. If the group grants, the process leaves its
// stakes behind, the servers their first snapshots, and a sleeper its memory.
func (w *world) leaveHealthy(c *client) {
	defer c.vanish()
	if c.awaitGrant() == nil && c.stake() == nil {
		if !w.start.holder || w.holder != nil {
			w.saveDisks(c.list)
		}
		w.remember(c.settings)
	}
}

// newActor starts a process that is part of the history.
func (w *world) newActor(list set) *client {
	w.excused = w.excused || !w.checkpoint().informed(list, nil)
	return w.newClient(w.settingsFor(list))
}

func (f *facts) restarts() (events []event) {
	voters := f.voters()
	for _, servers := range []set{voters.first(1), voters.first(voters.majority()), voters, f.list &^ voters, f.list} {
		if servers == 0 {
			continue
		}
		restart := func(how string, keys func(w *world, server int) testbed.Snapshot) event {
			return event{fmt.Sprintf("restart %v %s", servers, how), func(w *world) {
				w.mu.Lock()
				defer w.mu.Unlock()
				for server := range servers.each() {
					w.becomeLocked(server, testbed.Boot(keys(w, server)))
					w.running, w.denied[server] = w.running|only(server), ""
				}
			}}
		}
		events = append(events,
			restart("with the data", func(w *world, server int) testbed.Snapshot { return must(w.servers[server].Snapshot()) }),
			restart("empty", func(*world, int) testbed.Snapshot { return nil }),
			restart("from an early snapshot", func(w *world, server int) testbed.Snapshot {
				if w.disks[server] == nil {
					return nil
				}
				return w.disks[server].keys
			}),
		)
	}
	return events
}

// outages stop servers, or have one deny a command that a copy or a lock needs.
func (f *facts) outages() (events []event) {
	voters := f.voters()
	for _, servers := range []set{voters.last(voters.len() - voters.majority()), f.list &^ voters} {
		if servers&f.running != 0 {
			events = append(events, event{fmt.Sprint("stop ", servers), func(w *world) { w.locked(func() { w.stopLocked(servers) }) }})
		}
	}
	if f.working() != f.running {
		return events
	}
	deny := func(servers set, command string) {
		for server := range (servers & f.running).each() {
			events = append(events, event{fmt.Sprintf("%v denies %s", servers, command), func(w *world) {
				w.locked(func() { w.denied[server] = command })
				w.servers[server].Deny(command)
			}})
		}
	}
	deny(voters.last(1), "SCAN")
	deny(f.newcomers(1), "SCAN")
	return events
}

// newcomers are the servers that an operator would use next: spares first, and then unused ones.
func (f *facts) newcomers(n int) set {
	spares, unused := f.list&^f.voters(), everyServer&^f.list
	if spares.len() >= n {
		return spares.first(n)
	}
	if more := unused.first(n - spares.len()); more != 0 {
		return spares | more
	}
	return 0
}

// growth lengthens the list, which makes spares.
func (f *facts) growth() []event {
	spares := (everyServer &^ f.list).first(2)
	if spares == 0 {
		return nil
	}
	return []event{{fmt.Sprint("add the spares ", spares), func(w *world) {
		w.rollOut(w.list | spares)
		operator := w.newActor(w.list)
		_ = within(patience, operator.Repair) // it never ends while a server is down
		w.leaveHealthy(operator)
	}}}
}

// mishap is what cuts a resize short. It strikes once its moment has come.
type mishap struct {
	name   string
	moment func(sealed, admitted, old set) bool
	// killsNewcomers says that the new masters die, and not the operator's command.
	killsNewcomers bool
}

func allSealed(sealed, _, old set) bool { return sealed == old }

var majoritySealed = mishap{name: ", cut after a majority of seals", moment: func(sealed, _, old set) bool { return sealed.isMajorityOf(old) }}

var mishaps = []mishap{
	{name: "", moment: func(_, _, _ set) bool { return false }},
	{name: ", cut after the first seal", moment: func(sealed, _, _ set) bool { return sealed != 0 }},
	{name: ", cut after all seals", moment: allSealed},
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
		events = append(events, event{fmt.Sprintf("resize to %v%s", target, m.name), func(w *world) { w.resize(target, m) }})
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
	ctx, cancel := context.WithTimeout(context.Background(), patience)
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
	for group := range w.prefixes() {
		if t := w.truths[group]; t.voters != target && !w.excused {
			w.fail(WrongMembers, "Resize returns with no error, and %v still vote", t.voters)
		}
	}
	w.leaveHealthy(operator)
	for _, list := range w.currentLists() {
		w.useList(list)
	}
	w.list = operator.list
}

// processes are clients that come and go. Beside a holder they add nothing, since that repairs by itself.
func (f *facts) processes() (events []event) {
	if f.start.holder {
		return nil
	}
	for _, list := range f.lists {
		events = append(events, event{fmt.Sprintf("a process with the list %v takes a lock", list), func(w *world) {
			c := w.newActor(list)
			_ = c.awaitGrant(patience) // the judge says whether it should have got one
			w.leaveHealthy(c)
		}})
	}
	return append(events, event{"a client looks once, and is cut off", func(w *world) {
		c := w.newActor(w.list)
		w.remember(c.settings)
		c.look()
		c.vanish()
		time.Sleep(time.Millisecond)
	}})
}

// newSettings are ways to configure the same servers differently.
func (f *facts) newSettings() []event {
	if f.start.holder {
		return nil
	}
	return []event{
		{"new clients know the servers by other names", func(w *world) { w.aliased = true }},
		{"some clients switch between plain servers and Clusters", func(w *world) { w.otherLayout = true }},
	}
}
