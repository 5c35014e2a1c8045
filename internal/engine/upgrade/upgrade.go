// Package upgrade turns what earlier releases stored, format 1, into format 2. No other
// package knows that format: they only see that a master is outdated, and leave it to Run.
//
// Each master is upgraded by itself, in three steps of upgrade.lua. The first raises the version,
// so that old clients are refused, and their locks last only until their leases end. The second scans
// the keys once, and builds the ledger. The third writes the membership in its new form, and only then
// does a new client use the master. To either kind of client, a master that it cannot use is like one
// that is out of reach, so the majorities that keep P1, P2 and Jobs hold through a cut at any step.
package upgrade

import (
	"context"
	_ "embed" // for the script
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/step"
)

//go:embed upgrade.lua
var lua string

var steps = sync.OnceValue(func() script.Steps { return script.NewSteps(lua) })

// Run implements repair.Upgrader.
func Run(ctx context.Context, masters step.Membership, survey quorum.Survey, asked, force bool) map[int]error {
	outdated := quorum.Where(survey.Statuses, func(s quorum.Status) bool { return errors.Is(s.Err, master.ErrOutdated) })
	states := make([]state, len(survey.Statuses))
	// The masters that are not outdated show whether the upgrade has begun, and may complete a roster.
	errs := each(outdated|survey.Answered(), func(i int) (err error) {
		states[i], err = read(ctx, masters, i, "look")
		return err
	})
	// The group is assessed as if its masters were upgraded already.
	statuses, found := slices.Clone(survey.Statuses), findings{able: survey.Answered()}
	for i := range outdated.Each() {
		if errs[i] == nil {
			statuses[i] = states[i].status(states)
		}
		switch {
		case errs[i] == nil && states[i].obstacle == "":
			found.able |= quorum.Only(i)
		case errs[i] == nil:
			errs[i] = errors.New(states[i].obstacle)
			found.unfit |= quorum.Only(i)
		case master.Answered(errs[i]):
			found.unfit |= quorum.Only(i)
		}
	}
	// A blank master that a new client has only marked shows nothing of the group.
	inGroup := outdated | quorum.Where(survey.Statuses, func(s quorum.Status) bool { return s.Seats > 0 })
	found.begun = inGroup & quorum.Where(states, state.isBegun)
	group := quorum.NewSurvey(statuses, masters.View.Memory())
	chosen, refusal := choose(group, found, asked, force)
	maps.Copy(errs, each(outdated&chosen, func(i int) error { return convert(ctx, masters, i, states) }))
	left := map[int]error{}
	for i := range outdated.Each() {
		if errs[i] == nil && !chosen.Has(i) {
			errs[i] = refusal
		}
		switch {
		case group.Strangers.Has(i) && !group.Tied && !chosen.Has(i):
			// Its format is no concern of this group's. As an outdated master it would hold up a Recover.
			left[i] = master.ErrStranger
		case errors.Is(errs[i], master.ErrMoved):
			// Another client has finished it, which the next survey shows.
		case errs[i] != nil:
			left[i] = fmt.Errorf("%w, and is not upgraded: %w", master.ErrOutdated, errs[i])
		}
	}
	return left
}

// findings is what a look at the masters has shown.
type findings struct {
	// able are in format 2, or can be brought to it. unfit have answered, and cannot.
	able, unfit quorum.Set
	// begun show the group in a later format than 1.
	begun quorum.Set
}

// choose returns those of the able masters that are to be upgraded, and why it leaves the others.
//
// An upgrade stops the group's old clients. So it is not made where that could leave nobody able to
// lock, nor to another group, to which a mistyped address may lead. One unfit master is reason enough not
// to begin: the others may need a Recover afterwards, and none is made beside a master of another format.
func choose(s quorum.Survey, found findings, asked, force bool) (chosen quorum.Set, refusal error) {
	ours := found.able &^ s.Strangers
	switch {
	case force:
		return found.able, nil
	case s.Tied:
		return 0, errors.New("the list has the masters of two groups: check it for a wrong address")
	case found.begun&ours != 0:
		return ours, nil
	case !asked:
		return 0, errors.New("the first lock does that, and so does `redfence status --wait`")
	case found.unfit&^s.Strangers != 0:
		return 0, errors.New("another master of the group is not fit for that")
	case !s.HasMajorityAmong(ours):
		return 0, errors.New("that takes a majority of the group's masters, each listed once and within reach")
	default:
		return ours, nil
	}
}

// each calls masters at once, and returns their errors.
func each(masters quorum.Set, call func(master int) error) map[int]error {
	var mu sync.Mutex
	var calls sync.WaitGroup
	errs := map[int]error{}
	for i := range masters.Each() {
		calls.Go(func() {
			err := call(i)
			mu.Lock()
			defer mu.Unlock()
			errs[i] = err
		})
	}
	calls.Wait()
	return errs
}

// convert upgrades one master. peers has the states of all, which complete its rosters.
func convert(ctx context.Context, masters step.Membership, index int, peers []state) error {
	s, err := read(ctx, masters, index, "begin")
	if err != nil {
		return err
	}
	layout := masters.Layout()
	// While a Cluster moves the hash slot, a scan would miss the keys that are on the other
	// node. It refuses a call at such a time if that names two keys, of which one is missing.
	scan := script.Step{Of: steps(), Name: "scan", Keys: []string{layout.State + ":probe"}, Args: []string{layout.Match("*")}}
	for {
		page, err := masters.Run(ctx, index, scan)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			break
		}
		converting := script.Step{Of: steps(), Name: "convert", Args: slices.Clone(page[:3])}
		for _, key := range page[3:] {
			if name := strings.TrimPrefix(key, layout.Prefix); isStored(name) {
				converting.Keys, converting.Args = append(converting.Keys, key), append(converting.Args, script.CounterField(int(script.CounterOf(name))))
			}
		}
		// The cursor moves on with the next step, so the jobs of this page come first.
		if err := convertJobs(ctx, masters, index, converting.Keys); err != nil {
			return err
		}
		if _, err := masters.Run(ctx, index, converting); err != nil {
			return err
		}
	}
	_, err = masters.Run(ctx, index, script.Step{Of: steps(), Name: "finish", Args: s.finishing(peers)})
	return err
}

// isStored reports whether the key of name is a lock, a slot, a job's record or the note of a forced
// release. A set of holders goes with its lock, and the keys of the wait queues stay as they are.
func isStored(name string) bool {
	_, kind, reserved := strings.Cut(name, script.Reserved)
	if slot, isSlot := strings.CutPrefix(kind, "slot"); isSlot {
		return isStored(slot)
	}
	return !reserved || kind == "once" || strings.HasPrefix(kind, "forced:")
}
