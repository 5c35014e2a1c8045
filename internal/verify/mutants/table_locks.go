package main

var lockRules = []mutant{
	// Tokens.
	{"no-second-round", site{"quorum/attempt.go", "if «counter == a.token» {"}, "true", simulated("bare-majorities", "P2")},
	{"endorse-without-moving", site{"operations.lua", "return { count }"}, "return HELD", simulated("overtaken-attempt", "P2")},
	{"endorse-not-from-below", site{"operations.lua", "count >= tonumber(token)"}, "false", simulated("shared-counter", "P2")},
	{
		"endorse-older-token", site{"quorum/attempt.go", "token int64) {\n\tif «token == a.token» {\n\t\ta.endorsers"},
		"true", unitTest("internal/engine/quorum", "TestAttempt"),
	},
	{"resent-grant-trusted", site{"quorum/attempt.go", "if «!resent» {"}, "true", unitTest("internal/engine/quorum", "TestAttempt|TestTokensRise")},
	{"grant-above-token-endorses", site{"quorum/attempt.go", "token >= a.highest"}, "true", simulated("overtaken-attempt", "P2")},
	{"stride-outruns-clock", site{"round/attempt.go", "min(32+micros/8, «micros/4»)"}, "32+micros", unitTest("internal/engine/round", "TestAStride")},
	{"other-names-pass-token", site{"quorum/attempt.go", "a.ranOnce.Has(master)"}, "false", simulated("hot-counter", "few-rounds")},
	{"no-floor", site{"repair_found.go", "max(p.clock, p.Peak()-p.Lead())"}, "0", simulated("lost-majority", "P5|P2")},
	{"floor-not-stored", site{"repair.lua", "raise(STATE, 'floor', floor)"}, skipped, simulated("lost-majority", "P5|P2")},
	{"raise-lowers-counter", site{"batch.lua", "#token == #count and token > count"}, "token > count", unitTest("internal/testbed", "TestARaiseNever")},
	{"peak-forgotten", site{"repair_found.go", "max(p.clock, «p.Peak()-p.Lead()»)"}, "0", unitTest("internal/engine/quorum", "TestAClientThatRemembersItsGroup")},

	// The short form of a call, which has these rules a second time.
	{"lone-release-any-holder", site{"lone.lua", "pcall_redis('GET', key) == holder"}, "true", unitTest("internal/testbed", "TestTheShortForm")},
	{
		"lone-acquire-over-holder", site{"lone.lua", "«pcall_redis('SET', key, holder, 'PX', ttl, 'NX', 'GET')»"},
		"not pcall_redis('SET', key, holder, 'PX', ttl)", unitTest("internal/testbed", "TestTheShortForm"),
	},
	{"lone-acquire-passes-waiters", site{"lone.lua", "not stored[4]"}, "true", unitTest("internal/testbed", "TestTheShortForm")},
	{"lone-replica-votes", site{"lone.lua", "find(replication, 'role:master', 1, true)"}, "true", unitTest("internal/testbed", "TestTheShortForm")},
	{"lone-any-format", site{"lone.lua", "stamp == ARGV[5]"}, "stamp", unitTest("internal/testbed", "TestTheShortForm")},
	{
		"lone-restart-unnoticed", site{"lone.lua", "find(replication, sub(stamp, 1, 24), 1, true)"},
		"true", unitTest("internal/testbed", "TestTheShortForm"),
	},
	{
		"lone-stay-unconfirmed", site{"repair.lua", "call('HDEL', STATE, «'stamp', »'lineage'"},
		skipped, unitTest("internal/testbed", "TestTheShortForm"),
	},
	{"lone-roster-unconfirmed", site{"repair.lua", "call('HDEL', STATE, 'stamp')"}, skipped, unitTest("internal/testbed", "TestTheShortForm")},
	{"lone-void-call-runs", site{"batch.lua", "«call('HDEL', STATE, 'stamp')» -- a void"}, skipped, unitTest("internal/testbed", "TestTheShortForm")},
	{"lone-notes-no-lease", site{"script/batch.go", "b.lastTTL <= seen.MaxTTL"}, "true", unitTest("internal/testbed", "TestTheShortForm")},
	{
		"lone-counter-below-floor", site{"lone.lua", "(#number > #first or (#number == #first and number >= first))"},
		"true", unitTest("internal/testbed", "TestTheShortForm"),
	},

	// Leases.
	{"reused-id", site{"engine/group.go", "g.sequence.Add(1)"}, "1", simulated("same-instant", "P1|P2")},
	{"release-any-holder", site{"release.lua", "keys[i] == ARGV[10 + i]"}, "keys[i]", simulated("late-release", "P1")},
	{"minority-is-majority", site{"quorum.go", "c.Seats/2 + 1"}, "max(1, c.Seats/2)", unitTest("internal/engine/quorum", "TestMajorityAndBlockingAreTheSmallestThatMeetEveryMajority")},
	{
		"minority-grants", site{"quorum/attempt.go", "case «a.config.IsMajority(a.endorsers)»:"},
		"a.endorsers.Len() >= max(1, a.config.Seats/2)", simulated("contention", "P1|P2|P5|once|ensure"),
	},
	{"no-drift-margin", site{"quorum.go", "ttl-elapsed-«Drift(ttl)»"}, "0", unitTest("internal/engine/quorum", "TestValidity")},
	{"round-without-limit", site{"quorum.go", "elapsed > VoteLifetime"}, "false", unitTest("internal/engine/quorum", "TestValidity")},
	{
		"extend-any-holder", site{"operations.lua", "lock.foreign or «not holders().has(lock, member)»"},
		"mode ~= READERS and not lock.holder", simulated("stolen-lock", "loss-reported"),
	},
	{
		"extension-sets-key", site{"operations.lua", "«return absence(lock, holder)»\n    end\n    ledger.write_though_full()"},
		"if not lock.value then holders().add(lock, member, tonumber(ttl), 0) end return MISSING", simulated("lost-renewal", "loss-reported"),
	},
	{"restore-over-rival", site{"operations.lua", "if «not fits» then"}, "false", simulated("stolen-lock", "loss-reported")},
	{
		"restore-on-few-answers", site{"quorum/extension.go", "!e.config.IsMajority(kind.holding|kind.lacking)"},
		"false", unitTest("internal/engine/quorum", "TestExtension"),
	},
	{"lacking-forgotten", site{"lease/extend.go", "!time.Now().Before(l.lackingUntil)"}, "true", simulated("piecemeal-loss", "loss-reported")},
	{
		"marked-spares-renew", site{"membership.go", "waiting & «goal.sure()» &^"},
		"^Set(0)", unitTest("internal/engine/quorum", "TestOnlyNamedMastersKeep"),
	},
	{
		"marked-do-not-renew", site{"operations.lua", "renews and state.standing == 'marked' and state.n"},
		"false", simulated("kept-through-recover", "recover-keeps-locks"),
	},
	{"void-call-runs", site{"batch.lua", "tonumber(ARGV[4]) <= void"}, "false", simulated("late-acquire", "nothing-stranded")},
	{"call-never-given-up", site{"stall.go", "m.givenUp = max(m.givenUp, c.Number)"}, skipped, simulated("late-acquire", "nothing-stranded")},
	{"release-overtakes", site{"backlog.go", "flies(r.Claim)"}, "false", simulated("overtaking-release", "nothing-stranded")},
	{"leave-overtakes", site{"backlog.go", "q.joining[r.Claim] > 0"}, "false", unitTest("internal/engine/lane", "TestALeaveWaits")},
	{"transfer-any-holder", site{"operations.lua", "(lock.holder ~= previous and lock.holder ~= holder)"}, "false", simulated("second-resume", "P1")},
	{"close-keeps-locks", site{"engine/group.go", "g.leases.Stop()"}, skipped, simulated("close", "close-releases")},
	{"shutdown-does-not-wait", site{"activity.go", "a.count.Load() > 0"}, "false", simulated("shutdown", "shutdown-waits|lock-kept")},

	// Readers, slots and elections.
	{"reader-beside-writer", site{"operations.lua", "mode == READERS and «readable»"}, "true", simulated("readers", "P1")},
	{"placeholder-of-first-reader", site{"holders.lua", "call('ZRANGE', set, «'-1', '-1'», 'WITHSCORES')[2]"}, "'0', '0'", simulated("readers", "P1")},
	{
		"reader-frees-all", site{"holders.lua", "«call('ZREM', set, member)»\n    if not outlasted"},
		"call('ZREMRANGEBYSCORE', set, '1', '+inf')", simulated("readers", "P1"),
	},
	{"longer-reader-not-settled", site{"holders.lua", "ends <= (lock.ends or 0)"}, "true", simulated("readers", "P1")},
	{
		"reader-renews-placeholder", site{"operations.lua", "lock.foreign or «not holders().has(lock, member)»"},
		"not (mode == READERS and lock.holder == SHARED or holders().has(lock, member))", simulated("stolen-lock", "loss-reported"),
	},
	{"reader-notes-no-lease", site{"operations.lua", "«note_ttl(ttl)»\n      holders().add(lock, 'r'"}, skipped, simulated("recover", "recover-waits")},
	{"slot-beyond-limit", site{"waiting/take.go", "w.slot %= w.Slots()"}, skipped, simulated("forced-slots", "P1")},
	{"slots-share-a-key", site{"layout.go", "strconv.Itoa(«slot»)"}, "1", simulated("semaphore", "slots-used")},
	{"leader-without-term", site{"election.go", "true, lead(ctx, «term»)"}, "1", simulated("succession", "P2")},
	{"term-goes-back", site{"election.go", "term >= «max(highest, 1)»"}, "1", unitTest("election", "TestObserversAreToldOfAChangeAndNeverGoBack")},

	// Jobs.
}
