package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/display"
	"github.com/redfence/redfence/cmd/redfence/internal/doctor"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/quorum"
)

const (
	// readyLimit leaves time for a large copy, which a later probe would have to start over.
	readyLimit = 20 * time.Second
	readyPause = 100 * time.Millisecond
)

// probe is status --ready.
func probe(cmd *cobra.Command, addr string, limit time.Duration, asJSON bool) error {
	settings, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	places, err := settings.Find(addr, "--ready")
	if err != nil {
		return err
	}
	if len(places) > 1 {
		return errors.New("--ready takes one master; --wait is for them all")
	}
	return connect(settings, func(g doctor.Target) error {
		facts, err := awaitVote(cmd.Context(), g, places[0], time.Now().Add(limit))
		switch {
		case asJSON && facts.Masters != nil:
			return errors.Join(err, display.JSON(cmd.OutOrStdout(), summarize(facts)))
		case err == nil && facts.Worst().Blank():
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is blank, and ready for a first lock or a resize.\n", display.Text(g.Addrs[places[0]]))
		case err == nil:
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s votes.\n", display.Text(g.Addrs[places[0]]))
		}
		return err
	})
}

// awaitVote repairs until one master votes, and returns what it saw last. The
// masters keep the time of a repair's wait, so a later call goes on with it.
//
// It founds no group. New servers may be meant for a group that is on others, and a list that showed both would stop.
func awaitVote(ctx context.Context, g doctor.Target, place int, deadline time.Time) (doctor.Facts, error) {
	var repairer sync.WaitGroup
	defer repairer.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	repairing := map[string]bool{}
	startRepair := func(prefix string) {
		if !repairing[prefix] {
			repairing[prefix] = true
			repairer.Go(func() { repairGroup(ctx, g, prefix) })
		}
	}
	for lastWait := time.Duration(0); ; time.Sleep(readyPause) {
		facts, err := doctor.LookPatiently(ctx, g, quorum.Only(place))
		if err != nil || facts.Twins != nil {
			return facts, errors.Join(err, facts.Twins)
		}
		groups := facts.Groups()
		groups = slices.DeleteFunc(groups, func(group doctor.Votes) bool { return group[place].CanVote() })
		if len(groups) == 0 {
			return facts, nil
		}
		m, left := groups[0][place], time.Until(deadline)
		obstacle := m.Obstacle()
		// A wait that has grown shorter has begun, and runs on without this process.
		if obstacle == nil && (left <= 0 || (left < m.CatchUp && m.CatchUp < lastWait)) {
			obstacle = errors.New(m.Detail)
		}
		if obstacle != nil {
			return facts, exitError{status: exitNoQuorum, cause: fmt.Errorf("%s does not vote: %w", m.Addr, obstacle)}
		}
		for _, group := range groups {
			if !group.Blank() {
				startRepair(group.Prefix())
			}
		}
		lastWait = m.CatchUp
	}
}

// repairGroup repairs one group until all its masters vote, and leaves a Cluster's others alone, since they may be blank.
func repairGroup(ctx context.Context, g doctor.Target, prefix string) {
	// The caller sees the outcome in the master's state.
	_ = (*engine.Client)(g.Locks).Each(func(group *engine.Group) error {
		if group.Prefix() != prefix {
			return nil
		}
		return group.Repair(ctx)
	})
}
