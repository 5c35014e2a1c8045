package main

var groupRules = []mutant{
	// Noticing a loss, and the copy.
	{"restart-unnoticed", site{"state.lua", "run and «run == stored_run» and"}, "stored_run", simulated("rejoin", "P1|P2|once")},
	{
		"promotion-unnoticed", site{"state.lua", "not (lineage and info_id(replication, 'master_replid2:'))"},
		"true", simulated("failover-and-back", "failover-and-back"),
	},
	{
		"no-heartbeat", site{"machine.go", "len(m.calls) == 0 && «!m.lastHeard.IsZero()» && !m.closing"},
		"false", simulated("ungated-roll", "G4-notices|G3"),
	},
	{"no-wait", site{"repair_rejoin.go", "p.ripe(waiting, «VoteLifetime», 1)"}, "0", unitTest("internal/engine/quorum", "TestChoose")},
	{"too-few-sources", site{"repair_rejoin.go", "!p.Config.Blocks(p.Voters)"}, "p.Voters == 0", simulated("lone-source", "P1|P2")},
	{"no-lock-copy", site{"repair/copy.go", "c.keys[key] = struct{}{}"}, skipped, simulated("rejoin", "P1")},
	{
		"no-counter-copy", site{"repair/copy.go", "highest[counter.Index] = max(highest[counter.Index], counter.Value)"},
		skipped, simulated("rejoin", "P2"),
	},
	{"no-record-copy", site{"repair/copy.go", "c.refs[i], «records»)"}, "nil", simulated("rejoin", "once")},
	{"no-floor-copy", site{"quorum/survey.go", "s.Statuses[i].Floor"}, "0", simulated("inherited-floor", "P2")},
	{"no-reader-copy", site{"holders.lua", "'(' .. «digits(math.max(score, millis))»"}, "'+inf'", simulated("readers", "P1")},
	{"copy-needs-two-sources", site{"quorum/copy.go", "config.Blocks(members&^may)"}, "members&^may != 0", simulated("rejoin", "P1")},
	{"copy-keeps-outvoted", site{"quorum/copy.go", "config.Blocks(members&^may)"}, "false", unitTest("internal/engine/quorum", "TestACopyKeeps")},
	{"copy-keeps-old-holder", site{"repair/copy.go", "; «!keep» &&"}, "false", simulated("gated-roll", "G4-revives-none")},
	{"expired-copy-not-repeated", site{"repair/copy.go", "c.missed(page)"}, "nil", simulated("expiring-copy", "P1")},
	{"no-sweep", site{"repair/copy.go", "live[before.ID()].On&before.On&c.sources != 0"}, "true", simulated("release-crosses-copy", "G4-revives-none")},
	{"sweep-takes-live-lock", site{"repair/copy.go", "live[before.ID()].On&before.On&c.sources != 0"}, "false", simulated("rejoin", "P1")},
	{"sweep-takes-renewed-copy", site{"repair/copy.go", "page.mayHaveRunOut(before.Holder)"}, "false", simulated("renewed-copy", "recover-waits")},
	{"step-ignores-standing", site{"repair.lua", "ARGV[4] ~= state.standing"}, "false", simulated("stalled-copy", "G4-revives-none")},
	{"step-ignores-nonce", site{"repair.lua", "ARGV[5] ~= state.nonce"}, "false", luaTable},
	{"step-ignores-seating", site{"repair.lua", "ARGV[6] ~= state.seating"}, "false", simulated("twice-replaced", "G1-split-failover")},
	{"stale-admission", site{"repair.lua", "ARGV[5] ~= state.nonce or ARGV[6] ~= state.seating"}, "false", luaTable},
	{"steps-unchecked", site{"repair.lua", "elseif «ARGV[4] ~= ''» and ("}, "false", simulated("lost-source", "P1|P2")},

	// Pages and shared scans.
	{"readers-after-first-page-skipped", site{"holders.lua", "#found < 2 * limit"}, "true", unitTest("redlock", "TestACopyPagesReaders")},
	{
		"readers-of-one-score-skipped", site{"holders.lua", "«'(' .. »digits(math.max(score, millis))"},
		skipped, unitTest("redlock", "TestACopyPagesReaders"),
	},
	{"edits-beyond-budget-dropped", site{"ledgers.go", "edits[«reply.number(0)»:]"}, "int64(len(s.keys))", unitTest("internal/engine/repair", "TestACopyWritesWhatOneStepHadNoBudgetFor")},
	{
		"large-set-taken-for-readers", site{"holders.lua", "writer_in[key])) then\n      return «BLOCKED»"},
		"SHARED", unitTest("redlock", "TestAKeyWithTooManyHolders"),
	},
	{"failed-copy-goes-on", site{"repair/copy.go", "c.abort(err)"}, skipped, unitTest("internal/engine/repair", "TestACopyThatOneSourceFailsReadsNoMore")},

	// Seats.
	{"old-master-not-redialled", site{"pass.go", "masters.Redial(m.Master)"}, skipped, simulated("lingering-connection", "heals")},
	{
		"pin-ignored", site{"placement.go", "s.Roster.sameEpoch(roster) && s.Seat >= 0"},
		"false", unitTest("internal/engine/quorum", "TestAPinnedSeatIsKept"),
	},
	{"no-announcement", site{"pass.go", "apply(«plan.Announcements»)"}, "nil", simulated("split-failover", "G1-split-failover")},
	{
		"roster-not-inherited", site{"repair_rejoin.go", "Seat: p.present.seats[i], Roster: «roster»"},
		"Roster{Group: roster.Group, Epoch: roster.Epoch, Seats: make([]Occupant, len(roster.Seats))}.with(p.present.seats[i], roster.Seats[p.present.seats[i]])", simulated("twice-replaced", "G1-split-failover"),
	},
	{"rosters-not-merged", site{"roster.go", "occupant.compare(r.Seats[seat]) > 0"}, "false", simulated("split-failover", "G1-split-failover|heals")},
	{
		"generation-not-raised", site{"repair_rejoin.go", "former.Generation + 1"},
		"former.Generation", unitTest("internal/engine/quorum", "TestARejoinAnnounces"),
	},
	{"replaced-master-votes", site{"roster.go", "roster.seatOf(s.Nonce) == s.Seat"}, "true", simulated("wrong-address", "G1-wrong-address")},
	{"roster-forgotten", site{"contenders.go", "«slices.Clone(memory.Membership.Contenders)»"}, "nil", unitTest("internal/engine/quorum", "TestWhatOneReplyShows")},
	{"votes-not-revoked", site{"memory.go", "before.Voters &^ now.Voters"}, "0", simulated("replaced-mid-round", "G1-split-failover")},
	{"attempt-keeps-revoked-votes", site{"round/attempt.go", "a.check(«a.decision.Endorsers()»)"}, "0", simulated("replaced-mid-round", "G1-split-failover")},
	{
		"renewal-keeps-revoked-votes", site{"round/extension.go", "e.check(«e.decision.Holders()»)"},
		"0", simulated("replaced-mid-round", "G1-split-failover"),
	},
	{"record-keeps-revoked-votes", site{"round/tally.go", "t.check(«t.tally.Yes»)"}, "0", simulated("replaced-mid-record", "G1-split-failover")},
	{
		"new-stay-keeps-votes", site{"memory.go", "previous.Nonce != p.Nonce"},
		"false", unitTest("internal/engine/quorum", "TestANewStayOrEpochRevokesEarlierVotes"),
	},
	{
		"new-epoch-keeps-votes", site{"memory.go", "!previous.Seating.Roster.sameEpoch(p.Seating.Roster)"},
		"false", unitTest("internal/engine/quorum", "TestANewStayOrEpochRevokesEarlierVotes"),
	},
	{"stranger-is-taken-over", site{"repair_mark.go", "p.isLeftOver(i)"}, "true", unitTest("internal/engine/quorum", "TestAStrangerIsTakenOnly")},
	{
		"old-seating-counts", site{"evidence.go", "p.Seating.Nonce == p.Nonce"},
		"p.Seating.Nonce != \"\"", unitTest("internal/engine/quorum", "TestASeatingFromAnEarlierStay"),
	},

	// Founding and recovery.
	{
		"nonce-may-change", site{"plan.go", "p.earlier[i].Nonce != p.Statuses[i].Nonce"},
		"false", unitTest("internal/engine/quorum", "TestOnlyMastersThatKept"),
	},
	{"first-survey-forgotten", site{"memory.go", "max(m.MaxTTL, «p.MaxTTL»)"}, "0", unitTest("internal/engine/quorum", "TestASurvivorThatMisses")},
	{
		"minority-founds", site{"repair_found.go", "!p.Config.IsMajority(p.Marked())"},
		"p.Marked() == 0", unitTest("internal/engine/quorum", "TestChoose"),
	},
	{"founds-beside-refusal", site{"repair_found.go", "refused != 0"}, "false", unitTest("internal/engine/quorum", "TestChoose")},
	{"founds-beside-past", site{"repair_found.go", "if «p.Used()» ||"}, "false", simulated("recover", "recover-waits")},
	{"group-forgotten", site{"quorum/survey.go", "s.memory.Seats > 0"}, "false", simulated("blank-majority", "G3")},
	{"existing-ignored", site{"quorum/survey.go", "return «s.memory.Existing» ||"}, "false", simulated("existing-group", "G3")},
	{
		"existing-waits-briefly", site{"quorum/survey.go", "longest == 0 && s.memory.Existing && s.Voters == 0"},
		"false", simulated("existing-group", "G3"),
	},
	{"memory-not-written", site{"step/membership.go", "if «mark.Tell» {"}, "false", simulated("existing-group", "G3")},
	{"lease-forgotten", site{"quorum/survey.go", "longest := «s.memory.MaxTTL»"}, "0", unitTest("internal/engine/quorum", "TestARecoverWaitsFor")},
	{"short-recover", site{"quorum/survey.go", "max(longest, «status.MaxTTL»)"}, "0", unitTest("internal/engine/quorum", "TestARecoverWaitsFor")},
	{
		"recover-drops-leases", site{"repair_recover.go", "(p.present.named | on.named) & «p.Usable()»"},
		"p.Voters", unitTest("internal/engine/quorum", "TestARecoverCopiesLeasesFromMastersThatDoNotVote"),
	},
	{
		"rival-not-stopped", site{"repair_found.go", "p.unseat(«p.Marked()», Marked"},
		"plan.Targets", unitTest("internal/engine/quorum", "TestANewEpochWritesToEveryMasterThatItCounted"),
	},
	{"no-pins", site{"pass.go", "apply(«plan.Pins»)"}, "nil", simulated("restarted-target", "G1-pinned")},
	{"overtaken-founder-adopts", site{"evidence.go", "&& «!overtaken»"}, "true", unitTest("internal/engine/quorum", "TestChoose")},

	// Resize.
	{
		"resize-without-seal", site{"evidence.go", "p.Roster.size().IsMajority(seatsByBallot[next.Ballot])"},
		"true", unitTest("internal/engine/quorum", "TestChoose"),
	},
	{
		"newcomer-taken-for-removed", site{"view/view.go", "!m.Named().Has(index)"},
		"true", unitTest("internal/engine/view", "TestANewMemberThatDoesNotKnow"),
	},
	{
		"resize-on-minority", site{"repair_resize.go", "!p.Config.IsMajority(p.Voters|p.Sealed)"},
		"false", unitTest("internal/engine/quorum", "TestChoose"),
	},
	{"ballot-not-raised", site{"repair_resize.go", "seating.Promised+1"}, "1", unitTest("internal/engine/quorum", "TestAResizeCarriesOn")},
	{
		"accepted-proposal-dropped", site{"repair_resize.go", "proposal, highestAccepted = *next, next.Ballot"},
		skipped, unitTest("internal/engine/quorum", "TestAResizeCarriesOn"),
	},
	{
		"mixed-ballots-choose", site{"evidence.go", "IsMajority(«seatsByBallot[next.Ballot]»)"},
		"seatsByBallot[1]|seatsByBallot[2]", unitTest("internal/engine/quorum", "TestOnlyOneBallotOnAMajorityIsChosen"),
	},
	{
		"promise-not-inherited", site{"repair_rejoin.go", "Roster: roster, Promised: «promised»}"},
		"0", unitTest("internal/engine/quorum", "TestARejoinAnnounces"),
	},
	{
		"sealed-master-votes", site{"repair.lua", "'standing', «standing», 'member'"},
		"standing == 'sealed' and 'member' or standing", simulated("resize", "G2|G2-finishes|heals"),
	},
	{"resize-without-copy", site{"repair_resize.go", "Sources: «p.Sealed»"}, "0", simulated("resize", "G2")},
	{
		"lost-newcomers-not-awaited", site{"repair_recover.go", "max(plan.Wait, «left»)"},
		"0", unitTest("internal/engine/quorum", "TestALostResizeWaits"),
	},
	{
		"old-masters-not-awaited", site{"repair_recover.go", "[]placement{«p.present», p.next}"},
		"p.next", unitTest("internal/engine/quorum", "TestAResizeThatMayNotBeChosen"),
	},
	{
		"older-proposal-wins", site{"repair_resize.go", "next != nil && next.Ballot > highestAccepted"},
		"next != nil && highestAccepted == 0", unitTest("internal/engine/quorum", "TestAResizeCarriesOn"),
	},
}
