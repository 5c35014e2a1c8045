package history

import (
	"context"
	"fmt"

	"github.com/redfence/redfence/redlock"
)

// replacements bring a further server into the last voter's place, for some clients and not for others.
func (f *facts) replacements() []event {
	old, other := f.voters().last(1), f.newcomers(1)
	if f.start.masters == 1 || f.truths[0].rivalsForASeat != 0 || other == 0 {
		return nil
	}
	list := f.list&^old | other
	events := []event{{name: fmt.Sprintf("some clients list %v in place of %v", other, old), themes: doubting, apply: func(w *world) {
		right := w.list
		w.useList(list)
		w.list, w.truths[0].rivalsForASeat = right, old|other
		w.remember(w.settingsFor(list))
	}}}
	if other&f.start.neighbours != 0 {
		return events
	}
	for _, by := range []string{"a blank server", "its replica"} {
		name := fmt.Sprintf("%v is replaced under its address by %s, and still serves some clients", old, by)
		events = append(events, event{name: name, themes: doubting, apply: func(w *world) {
			w.locked(func() {
				if by == "its replica" {
					primary := must(w.servers[old.lowest()].Image())
					w.becomeLocked(other.lowest(), primary.Promoted(primary.Keys))
				}
				w.addresses[other.lowest()] = old.lowest()
				w.truths[0].voters, w.truths[0].rivalsForASeat = list, old|other
			})
			w.useList(list)
			operator := w.newActor(list)
			_ = within(w.patience(), operator.Repair) // it never ends while a server is down
			w.leaveHealthy(operator)
		}})
	}
	return events
}

// partitions cut the holder off from some servers and its rivals from the rest, for longer than a restart takes.
func (f *facts) partitions() (events []event) {
	if !f.held {
		return nil
	}
	add := func(e event, reach set) {
		e.name, e.last = fmt.Sprintf("%s while the holder reaches %s", e.name, reach.or("nothing")), true
		apply := e.apply
		e.apply = func(w *world) {
			w.holder.split = true
			w.holder.reachOnly(reach)
			apply(w)
		}
		events = append(events, e)
	}
	for _, l := range []loss{restartWithData, restartEmpty, restartEarly, flush} {
		add(l.on(f.voters(), hosting), 0)
	}
	if list := f.holderList; list.len() == 3 {
		for _, l := range []loss{restartWithData, restartEmpty} {
			add(l.on(list.first(1), doubting), list.last(2))
			add(l.on(list.first(1), doubting), list.first(1)|list.last(1))
		}
		name, other := list.first(1), list.first(2).last(1)
		add(event{name: fmt.Sprintf("the holder's name for %v comes to lead to %v", name, other), themes: doubting, apply: func(w *world) {
			w.locked(func() { w.holder.misled, w.holder.misledTo = name, other.lowest() })
		}}, other)
	}
	return events
}

// forcedReleases take the holder's lock from it on all voters but the last.
func (f *facts) forcedReleases() (events []event) {
	voters := f.voters()
	if !f.held || voters.len() < 3 {
		return nil
	}
	missed := voters.last(1)
	name := fmt.Sprint("a forced release misses ", missed)
	events = append(events, event{name: name, themes: hosting, last: true, apply: func(w *world) { w.forceOut(missed, func(*world) {}) }})
	for _, then := range []event{restartEmpty.on(voters.first(1), hosting), flush.on(voters.first(1), hosting)} {
		events = append(events, event{name: name + ", then " + then.name, themes: hosting, last: true, apply: func(w *world) { w.forceOut(missed, then.apply) }})
	}
	return events
}

// forceOut has an operator release the holder's lock, and a successor take it, before then happens.
func (w *world) forceOut(missed set, then func(*world)) {
	defer w.dropHolder()
	operator := w.newActor(w.list)
	operator.reachOnly(w.list &^ missed)
	_, err := operator.ForceRelease(context.Background(), holderName)
	if operator.vanish(); err != nil {
		return
	}
	successor := w.newActor(w.list)
	defer successor.vanish()
	lock, err := successor.TryAcquire(context.Background(), holderName, redlock.WithTTL(lease))
	if err != nil {
		return
	}
	then(w)
	w.checkForcedOut(lock)
}
