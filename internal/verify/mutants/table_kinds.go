package main

// kindRules has the rules that readers, slots and jobs share with the plain lock.
var kindRules = []mutant{
	{"force-deletes-any-holder", site{"operations.lua", "local result = «operations.release(key, holder, mode)»"}, "call('DEL', key)", simulated("late-force", "P1")},
	{"forced-holder-comes-back", site{"operations.lua", "call('EXISTS', key .. FORCED .. holder) == 1"}, "false", simulated("forced-comeback", "loss-reported")},
	{"release-awaits-no-far-master", site{"round/tally.go", "r.limit(), «quorum.VoteLifetime», nil"}, "tallyGrace", unitTest("redlock", "TestAReleaseTellsOfALoss")},
	{"resume-keeps-lease", site{"operations.lua", "call('SET', key, holder, «'PX', ttl»)\n    elseif"}, "'KEEPTTL'", unitTest("redlock", "TestResumeGivesTheReceiversLease")},
	{"shutdown-refuses-held-work", site{"engine/group.go", "g.activity.Carried(ctx)"}, "false", unitTest("redlock", "TestShutdownGrantsTheFurther")},
	{"forgetting-drops-the-line", site{"history.go", "line != noLine"}, "false", unitTest("redlock", "TestForgettingSlots")},
	{"stale-line-trusted", site{"history.go", "suffix[2] == strconv.FormatInt(h[0].Slot, 10)"}, "true", unitTest("internal/engine/quorum", "TestForgettingFreesNoSlot")},
	{"copy-lowers-counter", site{"pages.lua", "raise(STATE, ARGV[at], ARGV[at + 1])"}, "call('HSET', STATE, ARGV[at], ARGV[at + 1])", unitTest("redlock", "TestACopyLowersNoCounter")},
	{"copy-omits-promise", site{"pages.lua", "raise(KEYS[i], 'promised', ARGV[at + 2])"}, "", unitTest("redlock", "TestACopyCarriesAJobsPromise")},
	{"reader-extension-shortens", site{"holders.lua", "key .. SET, «'GT', »digits(millis + left)"}, "", unitTest("redlock", "TestAnExtensionShortensNoLease")},
	{"expired-reader-extends", site{"holders.lua", "return tonumber(call('ZSCORE', key .. SET, entry) or 0) «>= millis»"}, "> 0", unitTest("redlock", "TestAReaderWhoseLeaseHasEnded")},
	{"extension-shortens", site{"operations.lua", "call('PTTL', key) < tonumber(ttl)"}, "true", unitTest("redlock", "TestAnExtensionShortensNoLease")},
	{"force-evicts-a-later-copy", site{"operations.lua", "not find(stays, state.nonce, 1, true)"}, "false", luaTable},
	{"extension-notes-no-lease", site{"operations.lua", "«note_ttl(ttl)»\n    if call('PTTL'"}, "", luaTable},
	{"restore-notes-no-lease", site{"operations.lua", "«note_ttl(ttl)»\n    if marked"}, "", luaTable},
	{"reader-extension-notes-no-lease", site{"operations.lua", "«note_ttl(ttl)»\n    holders().add(key, value, entry_of"}, "", luaTable},
	{"vote-without-the-key", site{"operations.lua", "value_of(key) ~= holder"}, "false", luaTable},
	{"copy-revives-by-lengthening", site{"pages.lua", "edit == 'add' or «holders.has(key, value, entry)»"}, "true", luaTable},
	{"copy-overwrites-data", site{"holders.lua", "value and «call('PTTL', key) < 0» then"}, "false", luaTable},
	{"copy-overwrites-newer-record", site{"pages.lua", "raise(KEYS[i], 'ballot', ARGV[at + 1])"}, "true", luaTable},
	{"nameless-writer-counts-as-absent", site{"holders.lua", "return «value == BLOCKED» and (not call"}, "false", luaTable},
}

// luaTable is the table of what the scripts answer.
var luaTable = unitTest("internal/testbed", "TestTheEmbeddedServerDoesWhatRedisDoes")
