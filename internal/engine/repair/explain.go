package repair

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/view"
)

// stops gives the cause of each stop, and what ends it.
var stops = map[quorum.Stop]string{
	quorum.TooFewMembers: "too few members answer to copy from: bring them back, or force a recovery with `redfence recover --force`",
	quorum.TooFewToFound: "a new group needs a majority of blank masters, and none that refuses to answer: " +
		"fix those that `redfence doctor` names, or found it without those that refuse with `redfence recover --force`",
	quorum.ResizeCut: "a resize has begun, and too few of its old or new masters answer: list both and bring them back, " +
		"or stop the missing ones for good and run `redfence recover --force`",
	quorum.ShortList: "its data is of a larger group: list all of that group's masters, " +
		"or if the group has been made smaller since, run `redfence recover --force`",
	quorum.Unrecognised: "nothing shows whether the servers that lost their data are the ones that vote: " +
		"list only the masters that vote and run `redfence status --wait`, or if the list is that already, `redfence recover --force`",
	quorum.SeatTaken: "another server has taken the seat of one that is listed: list that server in its place, " +
		"or stop it for good and run `redfence recover --force`",
	quorum.OtherFormat: "the other masters have the group in another format: " +
		"`redfence doctor` shows which, and whether this client or they must be upgraded",
	quorum.TwoGroups: "the list shows more than one group: correct it, or empty the stray servers and run `redfence status --wait`, " +
		"or stop both and make them one with `redfence recover --force`",
	quorum.Twins: "two addresses lead to one server: list each master once, as `redfence doctor` shows",
}

// reasonFor is the cause of a stop, and what ends it.
func reasonFor(survey quorum.Survey, stop quorum.Stop) string {
	if stop != quorum.TwoGroups {
		return stops[stop]
	}
	var groups []string
	for _, group := range survey.Contenders {
		groups = append(groups, "one on "+cmp.Or(survey.NamesOf(survey.Showing(group)), "servers that are silent or blank now"))
	}
	return stops[stop] + " (" + strings.Join(groups, "; ") + ")"
}

// errLayout is what a client is told that cannot follow the stored layout.
var errLayout = fmt.Errorf("%w: it is one group on plain servers and sixteen on a Cluster, and the two would not exclude each other. "+
	"To move between them, stop every client, wait for the longest lease, and start the clients with only the new masters listed. "+
	"A prefix with a hash tag, such as \"{lock}:\", is one group on both, and `redfence resize` can move it", master.ErrLayout)

// LayoutError matches master.ErrLayout if the masters have the prefix in the other key layout, and is otherwise nil.
func LayoutError(survey quorum.Survey) error {
	if survey.InOtherLayout() {
		return fmt.Errorf("redlock: %w", errLayout)
	}
	return nil
}

// Cause is why a master in a survey may not vote, or nil.
func Cause(survey quorum.Survey, index int) error {
	if err := survey.Statuses[index].Err; err != nil {
		return err
	}
	return view.StandingError(survey.Membership, index, survey.Statuses[index].Presence)
}

// Explain says what a non-member is waiting for.
func (r *Repairer) Explain(index int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return Explain(r.progress, index, time.Until(r.ripeAt))
}

// Explain says what a non-member is waiting for, when the plan's wait has left to go.
func Explain(progress Progress, index int, left time.Duration) error {
	err, survey, plan := master.ErrOutsider, progress.Survey, progress.Plan
	if index >= len(survey.Statuses) {
		return err
	}
	left = (left + 99*time.Millisecond).Truncate(100 * time.Millisecond)
	if left > 0 && plan.Case == quorum.Found {
		err = fmt.Errorf("%w: it is blank, and a new group begins in %v unless a client remembers an earlier one", err, left)
	} else if left > 0 && plan.Case == quorum.Recover {
		err = fmt.Errorf("%w: %s, and grants resume in %v", err, lossOf(survey, index), left)
	} else if left > 0 {
		err = fmt.Errorf("%w: %s, and it votes again in %v", err, lossOf(survey, index), left)
	}
	switch status := survey.Statuses[index]; {
	case survey.InOtherLayout():
		return errLayout
	case errors.Is(status.Err, master.ErrOutdated):
		return status.Err
	case status.Refused:
		return fmt.Errorf("%w, but its repair fails: %w", err, status.Err)
	case status.Contested:
		return fmt.Errorf("%w: another server took its seat, so check that all clients list the same masters", err)
	case plan.Case == quorum.Stuck:
		return fmt.Errorf("%w, but %s", err, reasonFor(survey, plan.Stop))
	case progress.Err != nil && !errors.Is(progress.Err, master.ErrBusy):
		return fmt.Errorf("%w: %w", err, progress.Err)
	case survey.Next != nil:
		return fmt.Errorf("%w: a resize is under way", err)
	case progress.Err != nil:
		return fmt.Errorf("%w: %w", err, progress.Err)
	default:
		return err
	}
}

// lossOf says what has happened to a master that must be repaired.
func lossOf(survey quorum.Survey, index int) string {
	if survey.Statuses[index].Stored == "" {
		return "Redis restarted empty or was flushed"
	}
	return "Redis restarted or failed over"
}

// notMembers names the masters that do not vote, and why.
func (r *Repairer) notMembers(survey quorum.Survey) error {
	out := r.rounds.Outage(func(i int) error { return Cause(survey, i) })
	if !survey.Config.IsMajority(survey.Voters) {
		return r.rounds.Publish(out)
	}
	var errs []error
	for _, failure := range out.Failures {
		errs = append(errs, fmt.Errorf("%s: %w", failure.Master, failure.Err))
	}
	return errors.Join(errs...)
}
