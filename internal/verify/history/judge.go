package history

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/redfence/redfence/internal/verify/promise"
)

// Kind is a way for a history to fail.
type Kind string

// The kinds of failure.
const (
	TwoHolders   Kind = "two holders"
	TokenRepeats Kind = "a token repeats"
	SlotRepeats  Kind = "a slot runs twice"
	LockedOut    Kind = "locked out"
	WrongMembers Kind = "the members change without a resize"
	NeedsForce   Kind = "only force helps, though every server works"
	HalfRefused  Kind = "a refused resize changes the group"
	NewGroup     Kind = "the group loses its id"
	LockLost     Kind = "a holder loses its lock"
)

// breaches has the kind of failure that a broken promise is.
var breaches = map[promise.Promise]Kind{promise.OneHolder: TwoHolders, promise.TokensRise: TokenRepeats, promise.JobsRunOnce: SlotRepeats}

// Failure is what went wrong.
type Failure struct {
	Kind   Kind
	Detail string
}

func (f *Failure) kind() Kind {
	if f == nil {
		return ""
	}
	return f.Kind
}

// rival is a client that tries for what another has staked.
type rival struct {
	settings
	memory *memory // nil for a new process
	reach  set
}

func (r rival) String() string {
	who := "a new client that " + r.settings.String()
	if r.memory != nil {
		who = fmt.Sprintf("a client that %v, has slept since event %d,", r.settings, r.memory.after)
	}
	return fmt.Sprintf("%s and reaches %v", who, r.reach)
}

// judge judges states. What a client does depends only on what it reaches and
// remembers, so the judge plays each such situation once, whichever state it is part of.
type judge struct {
	verdicts sync.Map // the *Failure of each situation, or nil
}

// judge sets the world's failure if the state at c is a bad one.
func (j *judge) judge(w *world, c *checkpoint) {
	// The last process may still be at work under its lease.
	if c.serverTime.Before(c.stakes.until) {
		j.contest(w, c, func(list set) []set { return []set{list, list.first(list.majority())} }, c.stakes.until.Sub(c.serverTime)-time.Second/2)
	}
	j.split(w, c)
	var renamed set
	lists := c.currentLists()
	if former := c.truths[0].former; former != 0 && !c.running.isMajorityOf(c.voters()) {
		lists = append(lists, former)
	}
	for _, list := range lists {
		// A list that shows two groups may stop, until an operator corrects it.
		witnessed := w.witness(c, c.settingsFor(list&^(c.strangers()&^c.voters())))
		if witnessed == nil {
			continue
		}
		voters := witnessed.voters()
		j.contest(w, witnessed, func(list set) []set {
			return []set{list, list &^ voters, list.last(list.majority())}
		}, c.patience())
		renamed |= witnessed.renamed()
	}
	// This comes last, so that it hides no worse failure.
	if renamed != 0 {
		w.fail(NewGroup, "after a new client, %v vote in a group with another id", renamed)
	}
}

// split judges a partition that keeps a repair from happening. A process takes new stakes
// on a majority that has lost nothing, and its rivals reach only the other servers.
func (j *judge) split(w *world, c *checkpoint) {
	side := c.intact(c.voters())
	if w.failure != nil || side == c.voters() || !side.isMajorityOf(c.voters()) || side&c.strangers() != 0 {
		return
	}
	w.restore(c)
	client := w.newClient(c.settingsFor(c.list))
	client.reachOnly(side)
	granted := c.informed(side, nil) && client.awaitGrant() == nil && client.stake() == nil
	if client.vanish(); granted {
		w.keepStakes()
		j.contest(w, w.checkpoint(), func(list set) []set { return []set{list &^ side} }, c.patience())
	}
}

// witness has a new client get a lock, by force if need be, and set new stakes.
// It returns the state after that, if there is anything more to judge in it.
func (w *world) witness(c *checkpoint, s settings) *checkpoint {
	if w.failure != nil || !c.mustGrant(s.list) {
		return nil
	}
	w.restore(c)
	client := w.newActor(s.list)
	defer client.vanish()
	// The second pause is for a repair that has two waits in a row.
	err := client.awaitGrant(c.patience(), c.patience())
	unaided := err
	if err != nil {
		if err = within(c.commandLimit(), client.ForceRecover); err == nil {
			w.acceptForce(s.list)
			err = client.awaitGrant()
		}
	}
	// A forced roster takes its epoch from the clock, so it looks later than a resize that it knows nothing of.
	forcedElsewhere := unaided != nil && w.misplaced() != 0
	if !c.informed(s.list, nil) && (err != nil || forcedElsewhere || !w.checkpoint().informed(s.list, nil)) {
		// Whatever the servers show, a list with no spares says which group the operator means.
		if exact := s.list == c.voters() || s.list == c.truths[0].former; err != nil && exact && c.working().isMajorityOf(s.list) {
			w.fail(LockedOut, "a new client that %v gets no lock, even after ForceRecover: %v", s, err)
		}
		return nil
	}
	if err == nil && client.stake() != nil {
		// A group may grant and then pause, while the client finishes a resize that was cut short.
		w.stakes.slot++
		time.Sleep(2 * time.Second)
		err = client.stake()
	}
	if err != nil {
		w.fail(LockedOut, "a new client that %v gets no lock, even after ForceRecover: %v", s, err)
	} else if servers := w.misplaced(); servers != 0 {
		w.fail(WrongMembers, "after a new client that %v, %v vote in a group that is not %v", s, servers, w.voters())
	} else if unaided != nil && c.list&^c.working() == 0 && s.list == c.list && !s.aliased && s.list&c.strangers() == 0 {
		w.fail(NeedsForce, "a new client that %v gets no lock: %v", s, unaided)
	}
	client.reachOnly(0)
	w.keepStakes()
	return w.checkpoint()
}

// contest has every rival try for the stakes at c, at once and again after a pause.
func (j *judge) contest(w *world, c *checkpoint, reaches func(list set) []set, pause time.Duration) {
	for _, r := range c.rivals(reaches) {
		if w.failure != nil {
			return
		}
		situation := fmt.Sprint(pause > lease, c.situationOf(r))
		if verdict, known := j.verdicts.Load(situation); known {
			w.failure = verdict.(*Failure)
			continue
		}
		w.try(c, r, pause)
		j.verdicts.Store(situation, w.failure)
	}
}

// rivals returns each list that was ever used, new and with each memory, under
// each reach. It leaves out those whose every breach would be excused:
// the ones that cannot know the truth, and those whose address leads to an old primary that passes for the new.
func (c *checkpoint) rivals(reaches func(list set) []set) (rivals []rival) {
	add := func(s settings, m *memory, reaches ...set) {
		for _, reach := range reaches {
			r := rival{settings: s, memory: m, reach: reach & c.running}
			if r.reach != 0 && c.informed(r.reach, m) && !c.leadsToOldPrimary(r.reach) && !slices.Contains(rivals, r) {
				rivals = append(rivals, r)
			}
		}
	}
	for _, list := range c.lists {
		add(c.settingsFor(list), nil, reaches(list)...)
	}
	for _, m := range c.memories {
		add(m.settings, m, reaches(m.list)...)
	}
	if c.otherLayout {
		add(settings{list: c.list, layout: c.start.layout.other()}, nil, c.list)
	}
	return rivals
}

func (w *world) try(c *checkpoint, r rival, pause time.Duration) {
	var client *client
	if r.memory != nil {
		client = w.wake(r.memory, c)
	} else {
		w.restore(c)
		client = w.newClient(r.settings)
	}
	defer client.vanish()
	client.reachOnly(r.reach)
	recorded := w.slotRecorded(r.reach)
	if !client.contest(r.String(), recorded) && pause > 0 {
		time.Sleep(pause)
		client.contest(r.String(), recorded)
	}
	if servers := w.misplaced() & r.reach; servers != 0 {
		w.fail(WrongMembers, "after %v, %v vote in a group that is not %v", r, servers, w.voters())
	}
}
