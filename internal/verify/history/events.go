package history

import (
	"fmt"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/testbed"
)

// event is one thing that an operator does, or that happens to one.
type event struct {
	name   string
	themes theme
	apply  func(*world)
	// last says that it ends the part of the start's holder, and so the history.
	last bool
}

// next returns the events that can follow. Each depends only on how the group
// stands, and none on what went wrong before.
func (f *facts) next() []event {
	// New settings change no server, so they lose nothing by coming last.
	if f.aliased || f.otherLayout {
		return nil
	}
	themes := f.themes
	if len(f.events) >= shallow {
		themes &= f.start.deep
	}
	all := slices.Concat(
		f.restarts(), f.outages(), f.growth(), f.resizes(), f.processes(), f.newSettings(),
		f.evictions(), f.blindness(), f.failovers(), f.rollbacks(), f.replacements(), f.partitions(), f.forcedReleases(), f.upgrades(),
	)
	var distinct []event
	for _, e := range all {
		if e.themes&themes != 0 && !slices.ContainsFunc(distinct, func(other event) bool { return other.name == e.name }) {
			distinct = append(distinct, e)
		}
	}
	return distinct
}

// begin founds the group, and that of the neighbours.
func (w *world) begin(start Start) {
	w.facts = facts{start: start, themes: start.themes, running: everyServer, owners: map[string]int{}}
	for server := range w.addresses {
		w.addresses[server] = server
	}
	w.setReplicas(start.replicas)
	w.useList(everyServer.first(start.masters))
	for group := range w.prefixes() {
		w.truths[group].voters = w.list
	}
	founder := w.newClient(w.settingsFor(w.list))
	check(within(w.commandLimit(), founder.Repair))
	if start.neighbours != 0 {
		neighbour := w.newActor(start.neighbours)
		check(within(w.commandLimit(), neighbour.Repair))
		if start.used {
			check(neighbour.awaitGrant())
		}
		neighbour.vanish()
		w.uninformed, w.excused = 0, false
	}
	w.leaveHealthy(founder)
	if start.holder != noHolder {
		w.startHolder()
	}
	w.lagging = w.disks[0]
}

// play applies an event. If there is a holder, it does so twice from the same state:
// once with rivals that ask for its lock at once, and once to see that it lives on by itself.
func (w *world) play(e event) {
	w.events, w.themes, w.uninformed = append(slices.Clip(w.events), e.name), w.themes&e.themes, 0
	defer w.succeed()
	if !w.held {
		e.apply(w)
		return
	}
	before := w.checkpoint()
	if w.resumeHolder(); w.held {
		e.apply(w)
	}
	if w.held {
		w.challengeHolder()
	}
	if e.last {
		return
	}
	w.restore(before)
	if w.resumeHolder(); w.held {
		e.apply(w)
	}
	if w.held {
		w.followHolder(before)
	}
}

// leaveHealthy ends a process. If the group grants, the process leaves its
// stakes behind, the servers their first snapshots, and a sleeper its memory.
func (w *world) leaveHealthy(c *client) {
	defer c.vanish()
	if c.awaitGrant() != nil {
		return
	}
	// What a client gets from another group is no stake in this one.
	if !w.checkpoint().informed(c.list, nil) {
		w.remember(c.settings)
	} else if c.stake() == nil {
		if w.start.holder == noHolder || w.held {
			w.saveDisks(c.list)
		}
		w.remember(c.settings)
	}
}

// newActor starts a process that is part of the history.
func (w *world) newActor(list set) *client {
	if !w.checkpoint().informed(list, nil) {
		w.locked(func() { w.uninformed = list })
	}
	return w.newClient(w.settingsFor(list))
}

// loss is a way for a server to lose its data, or to seem to.
type loss struct {
	// form takes the servers' letters.
	form   string
	strike func(w *world, server int)
}

var (
	restartWithData = restart("with the data", func(w *world, server int) testbed.Snapshot { return must(w.servers[server].Snapshot()) })
	restartEmpty    = restart("empty", func(*world, int) testbed.Snapshot { return nil })
	restartEarly    = restart("from an early snapshot", func(w *world, server int) testbed.Snapshot {
		if w.disks[server] == nil {
			return nil
		}
		return w.disks[server].keys
	})
	flush = loss{"flush %v", func(w *world, server int) {
		check(w.servers[server].Load(nil))
		w.rereadLocked(server)
	}}
)

func restart(how string, keys func(w *world, server int) testbed.Snapshot) loss {
	return loss{"restart %v " + how, func(w *world, server int) {
		if w.running |= only(server); w.denied[server] != "INFO" {
			w.denied[server] = ""
		}
		w.bootLocked(server, testbed.Boot(keys(w, server)))
	}}
}

// bootLocked starts a new process in a server's place, with that server's configuration.
func (w *world) bootLocked(server int, image testbed.Image) {
	w.becomeLocked(server, image)
	w.servers[server].Deny(w.denied[server])
	w.servers[server].SetPolicy(w.policies[server])
	if w.zeros.has(server) {
		w.servers[server].ZeroReplicationID()
	}
	w.setReplicas(w.replicas)
}

// on is the event in which the loss strikes servers.
func (l loss) on(servers set, themes theme) event {
	return event{name: fmt.Sprintf(l.form, servers), themes: themes, apply: func(w *world) {
		w.mu.Lock()
		defer w.mu.Unlock()
		for server := range servers.each() {
			l.strike(w, server)
		}
	}}
}

// victims are one voter, a majority, and all of them.
func (f *facts) victims() []set {
	voters := f.voters()
	return []set{voters.first(1), voters.first(voters.majority()), voters}
}

func (f *facts) restarts() (events []event) {
	for _, servers := range append(f.victims(), f.list&^f.voters(), f.list) {
		if servers != 0 {
			events = append(events, restartWithData.on(servers, anyTheme), restartEmpty.on(servers, anyTheme), restartEarly.on(servers, anyTheme))
		}
	}
	for _, servers := range f.victims() {
		events = append(events, flush.on(servers, hosting))
	}
	return events
}

// outages stop servers, or have one deny a command that a copy or a lock needs.
func (f *facts) outages() (events []event) {
	voters := f.voters()
	for _, servers := range []set{voters.last(voters.len() - voters.majority()), f.list &^ voters} {
		if servers&f.running != 0 {
			events = append(events, event{name: fmt.Sprint("stop ", servers), themes: anyTheme, apply: func(w *world) { w.locked(func() { w.stopLocked(servers) }) }})
		}
	}
	if f.working() != f.running {
		return events
	}
	deny := func(servers set, command string) {
		for server := range (servers & f.running).each() {
			events = append(events, event{name: fmt.Sprintf("%v denies %s", servers, command), themes: resizing, apply: func(w *world) {
				w.locked(func() { w.denied[server] = command })
				w.servers[server].Deny(command)
			}})
		}
	}
	deny(voters.last(1), "HSCAN")
	deny(f.newcomers(1), "HSCAN")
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
	return []event{{name: fmt.Sprint("add the spares ", spares), themes: resizing, apply: func(w *world) {
		w.rollOut(w.list | spares)
		operator := w.newActor(w.list)
		_ = within(w.patience(), operator.Repair) // it never ends while a server is down
		w.leaveHealthy(operator)
	}}}
}

// processes are clients that come and go. Beside a holder they add nothing, since that repairs by itself.
func (f *facts) processes() (events []event) {
	if f.start.holder != noHolder {
		return nil
	}
	for _, list := range f.lists {
		events = append(events, event{
			name: fmt.Sprintf("a process with the list %v takes a lock", list), themes: anyTheme, apply: func(w *world) { w.takeALock(list) },
		})
	}
	return append(events, event{name: "a client looks once, and is cut off", themes: resizing | hosting, apply: func(w *world) {
		c := w.newActor(w.list)
		w.remember(c.settings)
		c.look()
		c.vanish()
		time.Sleep(time.Millisecond)
	}})
}

func (w *world) takeALock(list set) {
	c := w.newActor(list)
	_ = c.awaitGrant(w.patience()) // the judge says whether it should have got one
	w.leaveHealthy(c)
}

// newSettings are ways to configure the same servers differently.
func (f *facts) newSettings() []event {
	if f.start.holder != noHolder {
		return nil
	}
	return []event{
		{name: "new clients know the servers by other names", themes: resizing, apply: func(w *world) { w.aliased = true }},
		{name: "some clients switch between plain servers and Clusters", themes: resizing, apply: func(w *world) { w.otherLayout = true }},
	}
}
