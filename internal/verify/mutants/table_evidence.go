package main

// replayed catches a mutant when one of the histories that the search plays fails in a way.
func replayed(history, kind string) catcher {
	return catcher{pkg: "internal/verify/history", run: "^TestReplay$", argument: "-history=" + history, evidence: `(` + kind + `)[^:]*`}
}

// evidenceRules has the points of the rule of membership, as docs/protocol.md numbers them.
var evidenceRules = []mutant{
	// 1. The group is the roster with the highest epoch, on a disk or in a memory, and a resize that may be chosen counts.
	{
		"disks-ignored", site{"evidence.go", "p.Seating.Seat == NoSeat && !p.Seating.Spare"},
		"!p.SeatingIsCurrent() || (p.Seating.Seat == NoSeat && !p.Seating.Spare)", replayed("start with ABC; resize to A; restart BC with the data", "two holders"),
	},
	{
		"memory-ignored", site{"contenders.go", "slices.Clone(«memory.Membership.Contenders»)"},
		"nil", replayed("start with ABC and a holder; resize to A; restart ABC from an early snapshot", "locked out"),
	},
	{"accepted-resize-ignored", site{"repair_recover.go", "case «p.Next == nil»:"}, "!p.Chosen", unitTest("internal/engine/quorum", "TestChoose")},
	{
		"pin-is-evidence", site{"evidence.go", "p.Seating.Seat == NoSeat && «!p.Seating.Spare»"},
		"false", unitTest("internal/engine/quorum", "TestThePinOfAnAbandonedRepair"),
	},
	{"evidence-not-handed-on", site{"repair.lua", "call('HSET', STATE, 'told', told)"}, skipped, unitTest("redlock", "TestAMarkHandsOnTheRoster")},

	// 2. A group keeps its id and size.
	{
		"recover-renames-group", site{"repair_found.go", "newRoster(«on.roster.Group»,"},
		"\"\"", replayed("start with ABC; restart ABC with the data", "the group loses its id"),
	},

	// 3. Only a majority of the servers that the roster names may recover it.
	{
		"spares-recover", site{"placement.go", "free == 0 || retired || masters[i].Seating.leftOutOf(roster) || memory.LastSeating[i].leftOutOf(roster)"},
		"free == 0 && !retired", unitTest("internal/engine/quorum", "TestChoose"),
	},
	{
		"minority-recovers", site{"repair_recover.go", "size, marked := «stopped.roster.size()»"},
		"Of(1)", unitTest("internal/engine/quorum", "TestChoose"),
	},

	// 4. A server that a resize removed returns only by a resize.
	{
		"retired-server-returns", site{"placement.go", "slices.Contains(roster.Retired, memory.Addresses[i])"},
		"false", unitTest("internal/engine/quorum", "TestChoose"),
	},
	{
		"removed-server-stands-in", site{"placement.go", "p.standIns |= unknown"},
		skipped, replayed("start with ABC; resize to ADE; restart ABCDE from an early snapshot; new clients know the servers by other names", "the members change"),
	},
	{
		"passed-over-spare-stands-in", site{"survey.go", "retired = append(retired, s.memory.Addresses[i])"},
		skipped, unitTest("internal/engine/quorum", "TestAServerThatAResizePassedOver"),
	},

	// 5. ForceRecover always gets out.
	{
		"force-does-nothing", site{"repair_force.go", "if «!p.force» ||"},
		"true", replayed("start with A; resize to B, whose new masters die after the seals", "locked out"),
	},
	{
		"force-keeps-old-size", site{"stop.go", "p.mayShrink()"},
		"false", replayed("start with ABC; resize to A; stop BC; restart A from an early snapshot", "locked out"),
	},
	{"missed-seal-stops-resize", site{"repair_resize.go", "p.Sealed|«p.unsealed»"}, "0", unitTest("internal/engine/quorum", "TestChoose")},
	{"force-shrinks-live-group", site{"stop.go", "!p.force || !«p.mayShrink()»"}, "true", unitTest("internal/engine/quorum", "TestChoose")},
	{"declared-roster-is-adopted", site{"repair_force.go", "occupants[i].Generation = 1"}, skipped, unitTest("internal/engine/quorum", "TestChoose")},
	{
		"failing-master-holds-up", site{"pass.go", "failed[failure.Master] = failure.Err"},
		skipped, replayed("start with ABC; resize to ABCDE, cut after all seals; E denies HSCAN", "locked out"),
	},

	// 6. The key layout belongs to the stored group.
	{
		"founds-beside-other-layout", site{"master/server.go", "size.Err() == nil"},
		"false", replayed("start with A; some clients switch between plain servers and Clusters", "two holders"),
	},

	// 7. A vote counts only in the epoch in which it was cast.
	{
		"vote-outlives-epoch", site{"membership.go", "!p.Seating.occupies(roster)"},
		"roster.seatOf(p.Nonce) == NoSeat", searched("^TestCrossing$/^grow$/^no-memory$", "two clients hold the name|a win counts votes that were cast in different epochs"),
	},

	// A Recover keeps the later holder.
	{
		"released-holder-stays", site{"operations.lua", "not is_earlier(lock, mode, tonumber(number))"},
		"true", replayed("start with A and a holder; restart A from an early snapshot", "a holder loses"),
	},
	{
		"restore-replaces-later-holder", site{"operations.lua", "not is_earlier(lock, mode, tonumber(number))"},
		"false", unitTest("redlock", "TestAHolderThatWasForcedOut"),
	},
	{"restore-leaves-counter", site{"operations.lua", "if «marked» and tonumber(number)"}, "false", luaTable},
	{
		"doubtful-holder-forgotten", site{"operations.lua", "holders().add(lock, 'w' .. UNNAMED .. holder, tonumber(left), tonumber(number))"},
		skipped, unitTest("redlock", "TestAHolderThatWasForcedOut"),
	},
	{
		"spares-revive-locks", site{"repair_recover.go", "«(p.present.named | on.named)» & p.Usable()"},
		"^Set(0)", unitTest("internal/engine/quorum", "TestARecoverTakesNoLock"),
	},

	// A short recovery wait costs only the holders that are not back in time.
	{
		"recovery-wait-ignored", site{"repair_recover.go", "min(pause, «s.memory.RecoveryWait»)"},
		"DefaultRecoveryWait", unitTest("redlock", "TestAShortRecoveryWait"),
	},
	{
		"recovery-wait-too-short", site{"repair_recover.go", "max(VoteLifetime, pause)"},
		"VoteLifetime / 3", unitTest("internal/engine/quorum", "TestARecoverWaitsForTheLongestLeaseUpToItsCap"),
	},
	{"restart-does-not-hurry", site{"engine/group.go", "change.Restarted"}, "false", unitTest("redlock", "TestAHolderThatSleptThrough")},

	// A resize is rehearsed.
	{"short-lease-resized", site{"rehearsal.go", "candidate.Left >= needed"}, "true", unitTest("redlock", "TestAResizeIsRefusedIfARenewedLease")},
	{
		"renewals-compete-with-copy", site{"keeper.go", "l.renewal == nil && «!l.keeper.rounds.View.Paused()»"},
		"true", unitTest("redlock", "TestRenewalsWaitForASeal"),
	},
}
