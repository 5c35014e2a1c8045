package main

func quorumTest(run string) catcher { return unitTest("internal/engine/quorum", run) }

// The histories that several mutants are caught by.
const (
	oldPrimary = "start with A and replicas and a holder; a replica that is behind is promoted, and open connections stay on the old primary"
	replaced   = "start with ABC and a holder; C is replaced under its address by its replica, and still serves some clients; "
	standIn    = "start with ABC; some clients list D in place of C; restart A with the data"
)

// defaultRules has the rules that make one hosted Redis safe with no option set, and those on doubtful lists.
var defaultRules = []mutant{
	// Blank servers.
	{"founding-does-not-wait", site{"repair_found.go", "«left > 0» && p.memory"}, "false", replayed("start with A and a holder; flush A", "two holders")},
	{"memory-founds-again", site{"quorum/survey.go", "s.memory.Seats > 0"}, "false", replayed("start with A; flush A", "two holders")},
	{"founding-fails-a-try", site{"repairer.go", "progress.imminent() || «progress.founding()»"}, "false", unitTest("redlock", "TestTheFirstCallOnNewServers")},

	// An old primary.
	{"old-primary-not-doubted", site{"link/transport.go", "t.view.IsExposed(t.index)"}, "false", replayed(oldPrimary, "two holders")},
	{"old-connection-counts", site{"master/server.go", "fresh := «s.isFresh(r, quorum.ConnectionLifetime)»"}, "true", unitTest("redlock", "TestNoGrantOfAnOldPrimary")},
	{"silent-replica-is-live", site{"state.lua", "tonumber(lag) <= LONGEST_LAG"}, "true", unitTest("redlock", "TestAHolderLeavesAnOldPrimary")},
	{"second-loss-forgotten-early", site{"state.lua", "ends = «live < before» and"}, "not ends", unitTest("redlock", "TestAMissingReplicaIsRemembered")},
	{"unseen-replica-not-missed", site{"state.lua", "listed > most"}, "false", unitTest("redlock", "TestAReplicaThatFellSilent")},
	{"pause-forgets-old-primary", site{"repair_recover.go", "pause += OldPrimaryLifetime"}, skipped, quorumTest("TestThePauseOfARecover")},

	// A long lease.
	{
		"long-lease-outlives-pause", site{"lease/lease.go", "l.stay.Sent.Add(«limit - quorum.Drift(limit)»)"}, "10 * limit",
		replayed("start with A and a holder with a long lease; restart A from an early snapshot while the holder reaches nothing", "two holders"),
	},
	{"new-stay-confirms", site{"view/reading.go", "v.revokedAt[i] <= e.serial"}, "true", unitTest("internal/engine/view", "TestOnlyTheStayThatGranted")},
	{"suspension-not-counted", site{"round/clock.go", "now.Round(0).Sub(start)"}, "now.Sub(start)", unitTest("internal/engine/lease", "TestALeaseEndsThough")},

	// A server's identity.
	{
		"forgotten-rollback-repeats", site{"state.lua", "tonumber(floor or 0), «micros()»)"}, "0",
		replayed("start with A; a process with the list A takes a lock; A is rolled back by replication, and nobody comes for an hour", "a token repeats"),
	},
	{
		"zeros-are-an-identity", site{"server.lua", "id and «find(id, '[^0]')» and id"}, "(label == 'master_replid:' or find(id, '[^0]'))",
		replayed("start with A; A shows a replication id of zeros; restart A from an early snapshot", "two holders|a token repeats"),
	},
	{"no-identity-not-refused", site{"state.lua", "not run and ARGV[2] ~= '0'"}, "false", unitTest("redlock", "TestAMasterThatDeniesInfoAltogether")},
	{"active-replica-votes", site{"state.lua", "role ~= 'master'"}, "role == 'slave'", unitTest("redlock", "TestAnActiveReplica")},
	{"wrapped-ring-accepted", site{"master/names.go", "checkKind(name, client)"}, "nil", unitTest("redlock", "TestAClientInsideAnotherType")},

	// Which servers are the group.
	{
		"two-groups-are-ranked", site{"quorum/membership.go", "m.Tied = «len(m.Contenders) > 1»"}, "false",
		replayed("start with A beside an unused group on BCD; resize to ABC", "two holders|the members change"),
	},
	{"silent-servers-not-counted", site{"contenders.go", "group.isMajority(«seated|unknown»)"}, "seated", quorumTest("TestAListStopsIf")},
	{"branch-passes-for-group", site{"roster.go", "earlier.Epoch < later.Since"}, "earlier.Since < later.Since", quorumTest("TestServersThatWentOn")},
	{"force-leaves-a-group-granting", site{"repair_mark.go", "case «p.Tied»:"}, "false", quorumTest("TestAForcedRecoveryStopsBoth")},
	{"stand-in-recovers", site{"placement.go", "if «roster.exists()» {"}, "false", replayed(standIn, "two holders")},
	{"replaced-master-renews", site{"placement.go", "return «p.Told.Replaced» ||"}, "false", replayed(replaced+"restart A with the data while the holder reaches AC", "two holders")},
	{
		"recovered-over-master-counts", site{"repair_mark.go", `p.Roster.Seats[seat].Nonce != ""`}, "false",
		replayed("start with ABC; restart A with the data; C is replaced under its address by a blank server, and still serves some clients; restart A with the data", "two holders"),
	},
	{
		"old-answer-decides-the-group", site{"contenders.go", "| «memory.Outdated»"}, "0",
		replayed("start with ABC beside a used group on D; some clients list D in place of C; restart ABC empty", "two holders"),
	},
	{"pinned-stand-in-recovers", site{"placement.go", "|| «onlyPinned» ||"}, "false", quorumTest("TestAServerThatMayBeAStandIn")},
	{"former-occupant-recovers", site{"placement.go", "replacedSince(p.Seating)"}, "false", quorumTest("TestAServerThatMayBeAStandIn")},
	{"twin-votes-again", site{"view/view.go", "v.twinBefore(index) >= 0"}, "false", unitTest("internal/engine/view", "TestAServerVotesOnce")},
	{"twin-counts-in-its-first-round", site{"view/reading.go", "quorum.Repeats(voters) == 0"}, "true", unitTest("internal/engine/view", "TestAServerVotesOnce")},
	{"forced-holder-needs-a-majority", site{"lease/extend.go", "why == script.Forced"}, "false", unitTest("redlock", "TestOneMastersWord")},
}
