package main

// ledgerRules has the rules that make an eviction harmless, and keep the ledger small.
var ledgerRules = []mutant{
	// An entry holds the name.
	{"ledger-entry-ignored", site{"ledger.lua", "text or «lock.holder or false», text and"}, "false", unitTest("redlock", "TestAnEvictedLockIsStillHeld")},
	{"ledger-lone-over-entry", site{"lone.lua", "not stored[3]"}, "true", unitTest("redlock", "TestAnEvictedLockIsStillHeld")},
	{"ledger-batch-over-entry", site{"batch.lua", "member and «not entries[i]»"}, "true", unitTest("redlock", "TestAnEvictedLockIsStillHeld")},
	{"ledger-batch-writes-none", site{"batch.lua", "if «size > 0» then"}, "false", unitTest("redlock", "TestAnEvictedLockIsStillHeld")},
	{"ledger-release-needs-key", site{"release.lua", "reply[2 + i] = «UNKNOWN»"}, "MISSING", unitTest("redlock", "TestAnEvictedLockIsStillHeld")},
	{"ledger-slot-unlisted", site{"pages.lua", "entries[slot] and ledger.end_of(keys[slot])"}, "false", unitTest("redlock", "TestEvictedSlots")},
	{"ledger-leader-needs-key", site{"pages.lua", "and «lock.value» or '', left"}, "lock.text", unitTest("redlock", "TestAnEvictedLeader")},

	// Another value beats it.
	{"ledger-renews-under-rival", site{"operations.lua", "«lock.foreign» or not holders().has"}, "false", unitTest("redlock", "TestAnotherValue")},
	{"ledger-deletes-rival", site{"ledger.lua", "if «not lock.foreign» then\n      call('DEL'"}, "true", unitTest("redlock", "TestAnotherValue")},

	// A set of holders may be missing.
	{"ledger-lost-set-frees", site{"holders.lua", "call('ZADD', set, digits(lock.ends), stand_in(lock))"}, "", unitTest("redlock", "TestReadersWhoseSetIsMissingKeep")},
	{"ledger-lost-set-not-copied", site{"holders.lua", "return «{ stand_in(lock), lock.ends - millis }»"}, "{}", unitTest("redlock", "TestReadersWhoseSetIsMissingAre")},

	// Servers that evict, or are full.
	{"ledger-allkeys-founded", site{"repair.lua", "return «eviction_refusal()»"}, "nil", unitTest("redlock", "TestAServerThatMayEvictAnyKey")},
	{"ledger-allkeys-goes-on", site{"batch.lua", "examine and eviction_refusal()"}, "nil", unitTest("redlock", "TestAPolicyThatChanges")},
	{"ledger-full-loses-locks", site{"ledger.lua", "pcall_redis('HDEL', STATE, '')"}, "", unitTest("redlock", "TestAFullServerRenews")},

	// The sweep.
	{"ledger-sweeps-live-entry", site{"ledger.lua", "if «tonumber(ends) < millis» then"}, "true", unitTest("redlock", "TestEndedEntriesAreSwept")},
	{"ledger-sweep-leaves-set", site{"ledger.lua", "call('UNLINK', sub(entries[i], #ENTRY + 1) .. HOLDERS)"}, "", unitTest("redlock", "TestEndedEntriesAreSwept")},
	{"ledger-sweep-never-begins", site{"ledger.lua", "written or «shows_an_entry()»"}, "false", unitTest("redlock", "TestEndedEntriesAreSwept")},

	// Copies and restores.
	{"ledger-notes-not-copied", site{"pages.lua", "append('forced', key, left)"}, "", unitTest("redlock", "TestNotesOfForcedReleasesAndJobs")},
	{"ledger-forced-copy-renews", site{"operations.lua", "member) or «ledger.is_forced_out(key, holder)»"}, "false", unitTest("redlock", "TestALeaseThatWasCopied")},
	{"ledger-forced-copy-passes", site{"operations.lua", "ledger.is_forced_out(key, previous)"}, "false", unitTest("redlock", "TestALeaseThatWasCopied")},
	{"ledger-copied-job-unlisted", site{"pages.lua", "list_job(KEYS[i])"}, "", unitTest("redlock", "TestNotesOfForcedReleasesAndJobs")},
	{"ledger-page-unbounded", site{"pages.lua", "local PAGE_BYTES = «32768»"}, "1e9", unitTest("redlock", "TestPagesAreBounded")},
	{"ledger-later-writer-yields", site{"operations.lua", "return «lock.number < number» or"}, "false", unitTest("redlock", "TestARestoreGoesByTheNumber")},
	{"ledger-later-reader-yields", site{"operations.lua", "mode == READERS and lock.number == number"}, "false", unitTest("redlock", "TestARestoreGoesByTheNumber")},
}
