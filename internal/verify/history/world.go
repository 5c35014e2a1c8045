package history

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/verify/promise"
	"github.com/redfence/redfence/redlock"
)

// facts is what the search knows beside the servers' contents. It is a value:
// its slices and maps are replaced, and never changed in place.
type facts struct {
	start  Start
	events []string
	// themes are those that all the events so far have in common.
	themes theme

	running set
	denied  [serverCount]string
	// policies has each server's eviction policy, if it has a memory limit.
	policies [serverCount]string
	// promoted says that a replica has taken over.
	promoted bool
	// upgraded says that the history has had its upgrade from format 1.
	upgraded bool
	// zeros are the servers whose replication id is always zeros.
	zeros set
	// replicas is how many follow the first server, and lagging what one has that is behind.
	replicas int
	lagging  *disk
	// addresses has the letter in each server's address. One that replaces another takes that one's.
	addresses [serverCount]int
	// disks has each server's early snapshot, from the first time that it was used.
	disks [serverCount]*disk
	// list is what the operator gives to clients, and lists is every list that clients have had.
	list     set
	lists    []set
	memories []*memory
	// aliased says that new clients know the servers by other names, and
	// otherLayout that some take them for the other kind of server.
	aliased, otherLayout bool

	truths [maxGroups]truth
	// others are the groups beside the true one, which neighbours have or uninformed clients have begun.
	others []branch
	// owners says which server each nonce was written to.
	owners map[string]int
	// stakes is what the last process took before it was cut off.
	stakes stakes
	// held says that the start's holder still has its lock, and holderList is the list that it has.
	held       bool
	holderList set
	// handover stands for a writer between two events.
	handover string
}

// disk is a snapshot, and what a server shows after it has started from it.
type disk struct {
	keys   testbed.Snapshot
	stored [maxGroups]stored
}

// memory is a client that has looked at the servers once, and has been cut off
// since. It is kept as what it saw, so that it can be made again for each use.
type memory struct {
	settings
	after int // how many events
	saw   *checkpoint
}

// checkpoint is a world at one moment.
type checkpoint struct {
	facts
	images   [serverCount]testbed.Image
	stored   [serverCount][maxGroups]stored
	contents [serverCount][maxGroups]contents
	// serverTime is what the servers' clocks showed, and clientTime the bubble's.
	serverTime, clientTime time.Time
}

// world is six servers and their clients, in a synctest bubble.
type world struct {
	servers [serverCount]*testbed.Server
	// lag is how far the servers' clocks are behind, since each return to a checkpoint sets them back.
	lag     atomic.Int64
	closing sync.WaitGroup
	holder  *holder
	failure *Failure
	// excused says that something has happened which only an excuse allows.
	excused bool

	// mu guards the rest against the clients' goroutines, which run the servers' commands.
	mu sync.Mutex
	facts
	lives  [serverCount]int
	stored [serverCount][maxGroups]stored
	texts  [serverCount][maxGroups][6]string // from which stored was read
	// uninformed is the list of a client at work that cannot know the truth, if there is one.
	uninformed set
	// ousted is the first server's process from before a failover, which keeps the connections of oustedLife.
	ousted     *testbed.Server
	oustedLife int
	// watch, if set, is called whenever a server's state has changed.
	watch func()
	// ran, if set, is called with each request that a server has run.
	ran func(request []string)
}

// holder is the process that lives through a history.
type holder struct {
	*client
	lock *redlock.Lock
	// memory is what it saw when it took the lock up.
	memory *memory
	// split says that a partition has cut it off from the servers that it does not reach, and its rivals from the rest.
	split bool
}

func newWorld() *world {
	w := &world{oustedLife: noLife}
	for i := range w.servers {
		w.servers[i] = must(testbed.NewServer(nil, w.now))
	}
	return w
}

// now is the time on the servers.
func (w *world) now() time.Time { return time.Now().Add(-time.Duration(w.lag.Load())) }

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (f *facts) prefixes() []string { return f.start.layout.prefixes() }

func (f *facts) settingsFor(list set) settings {
	return settings{list: list, layout: f.start.layout, aliased: f.aliased}
}

// working is the servers that run, refuse nothing, and keep the keys that have no TTL.
func (f *facts) working() set {
	return f.running.where(func(server int) bool { return f.denied[server] == "" && f.policies[server] != evictsAny })
}

// fail keeps the first failure.
func (w *world) fail(kind Kind, format string, args ...any) {
	if w.failure == nil {
		w.failure = &Failure{Kind: kind, Detail: fmt.Sprintf(format, args...)}
	}
}

// breach fails the history for a broken promise, unless one of the circumstances excuses that.
func (w *world) breach(p promise.Promise, circumstances promise.Circumstances, format string, args ...any) {
	if _, excused := circumstances.Excuse(p); excused {
		w.excused = true
		return
	}
	w.fail(breaches[p], format, args...)
}

// afterCommandLocked keeps up with what the clients write.
func (w *world) afterCommandLocked(server int) {
	for group, groupPrefix := range w.prefixes() {
		s, key := w.servers[server], stateKey(groupPrefix)
		texts := [...]string{s.Field(key, "v"), s.Field(key, "nonce"), s.Field(key, "standing"), s.Field(key, "n"), s.Field(key, "seating"), s.Field(key, "told")}
		if texts == w.texts[server][group] {
			continue
		}
		w.texts[server][group], w.stored[server][group] = texts, readStored(s, groupPrefix)
		w.learnLocked(server, group)
		if w.watch != nil {
			w.watch()
		}
	}
}

// becomeLocked puts another process in a server's place, which closes its connections.
func (w *world) becomeLocked(server int, image testbed.Image) {
	w.lives[server]++
	check(w.servers[server].Become(image))
	w.rereadLocked(server)
}

// rereadLocked follows a change to a server that no client has made.
func (w *world) rereadLocked(server int) {
	for group, groupPrefix := range w.prefixes() {
		w.texts[server][group], w.stored[server][group] = [6]string{}, readStored(w.servers[server], groupPrefix)
	}
}

func (w *world) stopLocked(servers set) {
	w.running &^= servers
	for server := range servers.each() {
		w.lives[server]++
	}
}

func (w *world) checkpoint() *checkpoint {
	w.mu.Lock()
	defer w.mu.Unlock()
	c := &checkpoint{facts: w.facts, stored: w.stored, serverTime: w.now(), clientTime: time.Now()}
	for i, server := range w.servers {
		c.images[i], c.contents[i] = must(server.Image()), w.contentsLocked(i)
	}
	return c
}

// restore takes the servers and their clocks back to c. The clients' clock only goes on.
func (w *world) restore(c *checkpoint) {
	time.Sleep(time.Until(c.clientTime))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lag.Store(int64(time.Since(c.serverTime)))
	w.facts, w.uninformed, w.oustedLife = c.facts, 0, noLife
	for i, image := range c.images {
		w.becomeLocked(i, image)
	}
}

// useList gives clients a list from now on.
func (w *world) useList(list set) {
	w.list = list
	if !slices.Contains(w.lists, list) {
		w.lists = append(slices.Clip(w.lists), list)
	}
}

// saveDisks has each of servers take its early snapshot, unless it has one.
func (w *world) saveDisks(servers set) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for server := range (servers & w.running).each() {
		if w.disks[server] == nil {
			w.disks[server] = &disk{keys: must(w.servers[server].Snapshot()), stored: w.stored[server]}
		}
	}
}

// remember leaves a client that sees the servers as they are now, and then sleeps.
func (w *world) remember(s settings) {
	// The holder is the client with a memory in the histories that have one.
	if w.start.holder == noHolder {
		w.memories = append(slices.Clip(w.memories), &memory{settings: s, after: len(w.events), saw: w.checkpoint()})
	}
}

// wake returns the world to now, with a client that remembers m.
func (w *world) wake(m *memory, now *checkpoint) *client {
	w.restore(m.saw)
	c := w.newClient(m.settings)
	c.look()
	w.restore(now)
	return c
}

// end lets every goroutine of the bubble finish.
func (w *world) end() {
	w.closing.Wait()
	for _, server := range w.servers {
		server.Close()
	}
	if w.ousted != nil {
		w.ousted.Close()
	}
	time.Sleep(time.Minute)
}
