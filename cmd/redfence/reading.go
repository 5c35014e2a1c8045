package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/doctor"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/master"
)

// read runs the search of a command that only reads. Whoever is on call needs an
// answer most during a pause, so it gives one then too, and says that it may be incomplete.
func read[T any](cmd *cobra.Command, g doctor.Target, search func(context.Context) ([]T, error)) ([]T, error) {
	ctx, partial := engine.AllowPartial(cmd.Context())
	found, err := search(ctx)
	switch {
	case err != nil:
		return nil, err
	case partial():
		fmt.Fprintln(cmd.ErrOrStderr(), "redfence: this may be incomplete: Redis has restarted or lost data, and is yet to be repaired. See `redfence status`.")
		return found, nil
	case len(found) == 0:
		return nil, confirmEmpty(cmd, g)
	default:
		return found, nil
	}
}

// confirmEmpty follows a search that found nothing. Blank masters have nothing
// to find, whatever the masters that did not answer hold.
func confirmEmpty(cmd *cobra.Command, g doctor.Target) error {
	facts, err := doctor.Look(cmd.Context(), g)
	if err != nil {
		return err
	}
	// A master that refuses writes has answered the search like any other.
	refusesWrites := func(m doctor.Master) bool { return errors.Is(m.Err, master.ErrRefusesWrites) }
	blank := slices.DeleteFunc(facts.Groups(), func(group doctor.Votes) bool { return !group.Blank() || slices.ContainsFunc(group, refusesWrites) })
	for _, m := range slices.Concat(blank...) {
		if m.Err != nil {
			return exitError{status: exitNoQuorum, cause: fmt.Errorf("the masters that answer have no data, and the locks may be on %s: %w", m.Addr, m.Err)}
		}
	}
	if at := slices.IndexFunc(facts.Masters, refusesWrites); at >= 0 {
		notify(cmd.ErrOrStderr(), "%s can take no locks: %v", facts.Masters[at].Addr, facts.Masters[at].Err)
	}
	if len(blank) == len(facts.Groups()) {
		notify(cmd.ErrOrStderr(), "every master is blank: the prefix %q is new, or its group has lost all its data", g.Prefix)
	}
	return nil
}
