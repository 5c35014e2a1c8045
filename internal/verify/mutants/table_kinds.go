package main

// kindRules has the rules that readers, slots and jobs share with the plain lock.
var kindRules = []mutant{
	{
		"force-deletes-any-holder", site{"operations.lua", "local result = operations.release(key, «holder», mode)"},
		"ledger.read(key).holder or holder", simulated("late-force", "P1"),
	},
	{
		"forced-holder-comes-back", site{"operations.lua", "if «ledger.is_forced_out(key, holder)» then"},
		"false", luaTable,
	},
	{
		"forced-holder-renews-a-copy", site{"operations.lua", "member) or «ledger.is_forced_out(key, holder)» then"},
		"false", luaTable,
	},
	{"release-awaits-no-far-master", site{"round/tally.go", "r.limit(), «quorum.VoteLifetime», nil"}, "25 * time.Millisecond", unitTest("redlock", "TestAReleaseTellsOfALoss")},
	{
		"resume-keeps-lease", site{"operations.lua", "math.max(millis + ttl, lock.holder == holder and lock.ends or 0)"},
		"lock.ends", unitTest("redlock", "TestResumeGivesTheReceiversLease"),
	},
	{"shutdown-refuses-held-work", site{"engine/group.go", "g.activity.Carried(ctx)"}, "false", unitTest("redlock", "TestShutdownGrantsTheFurther")},
	{"copy-lowers-counter", site{"pages.lua", "raise(STATE, ARGV[at], ARGV[at + 1])"}, "call('HSET', STATE, ARGV[at], ARGV[at + 1])", unitTest("internal/engine/repair", "TestACopyLowersNoCounter")},
	{"copy-omits-promise", site{"pages.lua", "raise(KEYS[i], 'promised', ARGV[at + 2])"}, "", unitTest("redlock", "TestACopyCarriesAJobsPromise")},
	{
		"reader-extension-shortens", site{"holders.lua", "tonumber(call('ZSCORE', set, member) or 0) < ends"},
		"true", unitTest("redlock", "TestAnExtensionShortensNoLease"),
	},
	{
		"expired-reader-extends", site{"holders.lua", "lock.key .. HOLDERS, member) or 0) «>= millis»"},
		"> 0", unitTest("redlock", "TestAReaderWhoseLeaseHasEnded"),
	},
	{"extension-shortens", site{"holders.lua", "math.max(ends, lock.ends or 0)"}, "ends", unitTest("redlock", "TestAnExtensionShortensNoLease")},
	{"extension-notes-no-lease", site{"operations.lua", "«note_ttl(ttl)»\n    holders().add(lock, member,"}, skipped, luaTable},
	{"restore-notes-no-lease", site{"operations.lua", "«note_ttl(ttl)»\n    if marked"}, "", luaTable},
	{"vote-without-the-key", site{"operations.lua", "lock.foreign or «lock.holder ~= holder» then"}, "false", luaTable},
	{"copy-revives-by-lengthening", site{"pages.lua", "edit == 'add' or «holders.has(lock, member)»"}, "true", luaTable},
	{"copy-overwrites-data", site{"ledger.lua", "if «not lock.foreign» then\n      call('SET'"}, "true", luaTable},
	{"copy-overwrites-newer-record", site{"pages.lua", "raise(KEYS[i], 'ballot', ARGV[at + 1])"}, "true", luaTable},
}

// luaTable is the table of what the scripts answer.
var luaTable = unitTest("internal/testbed", "TestTheEmbeddedServerDoesWhatRedisDoes")
