package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/redfence/redfence/cmd/redfence/internal/config"
	"github.com/redfence/redfence/cmd/redfence/internal/doctor"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/redlock"
)

var looksLikeMaster = regexp.MustCompile(`://|,$|:\d{4,5}$|^[\d.]{7,15}$`)

func addGroupFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringArray("masters", nil, "comma-separated `list` of host:port or URLs (or REDFENCE_MASTERS)")
	flags.String("config", "", "YAML `file` with the masters, their login and TLS, and any of these settings")
	flags.String("prefix", "", "`prefix` of the group's keys (or REDFENCE_PREFIX; default \"lock:\")")
	flags.Bool("existing-group", false, "take blank masters for a group that lost its data, never a new one (or REDFENCE_EXISTING_GROUP)")
	flags.Bool("without-membership", false, "let any master vote, so that a restart can give a lock two holders (or REDFENCE_WITHOUT_MEMBERSHIP)")
	flags.String("recovery-wait", "", "pause grants at most this `duration` after Redis restarts; at least 3s (or REDFENCE_RECOVERY_WAIT; default 1m)")
}

func loadConfig(cmd *cobra.Command) (config.Config, error) {
	flags := cmd.Flags()
	given := func(name string) *string {
		if !flags.Changed(name) {
			return nil
		}
		return new(flags.Lookup(name).Value.String())
	}
	sources := config.Flags{File: given("config"), Prefix: given("prefix"), RecoveryWait: given("recovery-wait")}
	if existing, _ := flags.GetBool("existing-group"); flags.Changed("existing-group") {
		sources.ExistingGroup = &existing
	}
	if without, _ := flags.GetBool("without-membership"); flags.Changed("without-membership") {
		sources.WithoutMembership = &without
	}
	// Repeats add up: keeping only the last would quietly shrink the group.
	if lists, _ := flags.GetStringArray("masters"); flags.Changed("masters") {
		sources.Masters = new(strings.Join(lists, "\n"))
		if strings.HasSuffix(*sources.Masters, ",") && looksLikeMaster.MatchString(flags.Arg(0)) && cmd.ArgsLenAtDash() != 0 {
			return config.Config{}, errors.New("the shell split --masters at a space; put the list in quotes")
		}
	}
	settings, err := config.Load(sources, os.Getenv)
	for i, m := range settings.Masters {
		if slices.ContainsFunc(settings.Masters[:i], m.Same) {
			return config.Config{}, duplicateError{m.Addr}
		}
	}
	return settings, err
}

// withGroup makes a command's body out of work on the configured masters.
func withGroup(work func(cmd *cobra.Command, args []string, g doctor.Target) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		settings, err := loadConfig(cmd)
		if err != nil {
			return err
		}
		return connect(settings, func(g doctor.Target) error { return work(cmd, args, g) })
	}
}

func connect(settings config.Config, work func(doctor.Target) error, opts ...redlock.Option) (err error) {
	g := doctor.Target{Prefix: settings.Prefix, WithoutMembership: settings.WithoutMembership}
	defer func() { closeAll(g.Clients) }()
	for _, m := range settings.Masters {
		g.Addrs, g.Clients = append(g.Addrs, m.Addr), append(g.Clients, m.NewClient())
	}
	opts = append(opts, redlock.WithPrefix(g.Prefix), engine.Option[redlock.Option](func(config *engine.Config) { config.Names = g.Addrs }))
	if settings.RecoveryWait != 0 {
		opts = append(opts, redlock.WithRecoveryWait(time.Duration(settings.RecoveryWait)))
	}
	if settings.ExistingGroup {
		opts = append(opts, redlock.WithExistingGroup())
	}
	if settings.WithoutMembership {
		opts = append(opts, redlock.WithoutMembership())
	}
	if g.Locks, err = redlock.New(g.Clients, opts...); err != nil {
		return err
	}
	defer g.Locks.Close()
	if err = work(g); err != nil && settings.SpacedPassword && classify(context.Background(), err).status == exitNoQuorum {
		fmt.Fprintln(os.Stderr, "redfence: the password's file has spaces or more than one line end, and they count as part of the password")
	}
	return err
}

func closeAll(clients []redis.UniversalClient) {
	for _, client := range clients {
		_ = client.Close() // the program is about to end
	}
}

type duplicateError struct{ addr string }

func (e duplicateError) Error() string { return "master " + e.addr + " is listed twice" }

func addJSONFlag(cmd *cobra.Command, asJSON *bool) {
	cmd.Flags().BoolVar(asJSON, "json", false, "print JSON, for scripts")
}
