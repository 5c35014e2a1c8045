package history

import (
	"strings"
	"time"

	"github.com/redfence/redfence/internal/testbed"
)

// The eviction policies.
const (
	evictsVolatile = "volatile-lru"
	evictsAny      = "allkeys-lru"
)

func eviction(what, policy string, choose func(key string, expires bool) bool) loss {
	return loss{"evict " + what + " from %v", func(w *world, server int) {
		if w.policies[server] != evictsAny {
			w.policies[server] = policy
		}
		w.servers[server].SetPolicy(w.policies[server])
		w.servers[server].Evict(choose)
		w.rereadLocked(server)
	}}
}

// evictions give servers a policy, and have them evict under it before any client has seen that.
func (f *facts) evictions() (events []event) {
	isState := func(key string, _ bool) bool { return strings.HasSuffix(key, stateKey("")) }
	volatile := eviction("the keys with a TTL", evictsVolatile, func(_ string, expires bool) bool { return expires })
	for _, servers := range f.victims() {
		events = append(events, volatile.on(servers, hosting|upgrading))
	}
	return append(events,
		eviction("the state", evictsAny, isState).on(f.voters(), hosting),
		eviction("all but the state", evictsAny, func(key string, expires bool) bool { return !isState(key, expires) }).on(f.voters(), hosting),
	)
}

// blindness has the voters hide who they are from now on. They take a new snapshot
// between two processes, so that there is something for a restart to lose.
func (f *facts) blindness() []event {
	voters := f.voters()
	if f.denied[voters.lowest()] == "INFO" || f.zeros != 0 {
		return nil
	}
	hide := func(form string, how func(w *world, server int)) event {
		e := loss{form, how}.on(voters, hosting)
		strike := e.apply
		e.apply = func(w *world) {
			strike(w)
			w.takeALock(w.list)
			for server := range voters.each() {
				w.disks[server] = nil
			}
			w.saveDisks(voters)
			w.takeALock(w.list)
		}
		return e
	}
	events := []event{hide("deny INFO on %v", func(w *world, server int) {
		w.denied[server] = "INFO"
		w.servers[server].Deny("INFO")
	})}
	if f.start.masters == 1 && f.start.replicas == 0 && f.start.holder == noHolder {
		events = append(events, hide("%v shows a replication id of zeros", func(w *world, server int) {
			w.zeros |= only(server)
			w.servers[server].ZeroReplicationID()
		}))
	}
	return events
}

// rollbacks have a lone master take in a backup as a replica, and be promoted again. No client
// comes until it has forgotten that, which takes an hour, so they are not played beside a holder.
func (f *facts) rollbacks() []event {
	if f.start.masters > 1 || f.start.holder != noHolder || f.zeros != 0 {
		return nil
	}
	return []event{{name: "A is rolled back by replication, and nobody comes for an hour", themes: hosting, apply: func(w *world) {
		w.locked(func() {
			check(w.servers[0].Load(w.disks[0].keys))
			w.servers[0].ForgetPromotion()
			w.rereadLocked(0)
		})
		time.Sleep(time.Hour)
	}}}
}

func (w *world) setReplicas(count int) {
	w.replicas = count
	w.servers[0].SetReplicas(count)
}

// failovers are what the replicas of a lone master do. With several masters, a failover is a restart or a replacement.
func (f *facts) failovers() (events []event) {
	const mostReplicas = 2
	if f.start.masters > 1 || f.zeros != 0 || f.start.layout == sharded || f.start.holder == longWriter {
		return nil
	}
	add := func(name string, apply func(w *world)) {
		events = append(events, event{name: name, themes: hosting, apply: func(w *world) { w.locked(func() { apply(w) }) }})
	}
	if f.replicas < mostReplicas {
		add("a replica attaches", func(w *world) {
			w.setReplicas(w.replicas + 1)
			w.lagging = &disk{keys: must(w.servers[0].Snapshot()), stored: w.stored[0]}
		})
	}
	if f.replicas == 0 {
		return events
	}
	add("a replica dies", func(w *world) { w.setReplicas(w.replicas - 1) })
	for _, behind := range []bool{false, true} {
		name := "a replica is promoted"
		if behind {
			name = "a replica that is behind is promoted"
		}
		add(name+", and the old primary is gone", func(w *world) { w.promoteLocked(behind) })
		if f.held {
			add(name+", and open connections stay on the old primary", func(w *world) {
				w.oustLocked()
				w.promoteLocked(behind)
			})
		}
	}
	return events
}

// scratch is a seventh server, which no address leads to.
func (w *world) scratch() *testbed.Server {
	if w.ousted == nil {
		w.ousted = must(testbed.NewServer(nil, w.now))
	}
	return w.ousted
}

// oustLocked keeps the first server's process for the connections that it has, and takes one replica from it.
func (w *world) oustLocked() {
	check(w.scratch().Become(must(w.servers[0].Image())))
	w.ousted.SetReplicas(w.replicas - 1)
	w.oustedLife = w.lives[0]
}

// promoteLocked has the first server's address lead to one of its replicas.
func (w *world) promoteLocked(behind bool) {
	primary := must(w.servers[0].Image())
	keys := primary.Keys
	if behind {
		keys = w.lagging.keys
	}
	w.replicas, w.promoted = w.replicas-1, true
	w.bootLocked(0, primary.Promoted(keys))
}
