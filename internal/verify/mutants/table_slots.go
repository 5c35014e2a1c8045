package main

// slotRules are how the slots of a limited lock are found and shared out.
var slotRules = []mutant{
	{"slots-one-at-a-time", site{"offers.lua", "for _ = #waiters + 1, «#free» do"}, "1", unitTest("redlock", "TestEveryFreeSlotIsOffered")},
	{"slots-left-unoffered", site{"offers.lua", "at = at + «1»\n        end\n      end\n    end\n    announce"}, "2", unitTest("redlock", "TestEveryFreeSlotIsOffered")},
	{"slots-taken-out-of-turn", site{"offers.lua", "if «not in_turn» or"}, "false", unitTest("redlock", "TestAWaiterNeedsOneFreeSlotMore")},
	{"slots-pass-smaller-limit", site{"offers.lua", "rival.ticket < ticket"}, "false", unitTest("redlock", "TestALaterCallerLeavesTheSlots")},
	{"split-slot-forgotten", site{"waiting/take.go", "= «w.unsettled» ||"}, "false", unitTest("redlock", "TestATryThatMetASplitVote")},
	{"slots-not-kept-for-holder", site{"operations.lua", "if «is_limited(mode)» then\n          queues.offers().keep"}, "false", unitTest("redlock", "TestASlotIsKeptForTheHolder")},
	{"slots-all-read", site{"slots.lua", "limit > FEW and call('GET', base .. TAKEN)"}, "false", unitTest("redlock", "TestARefusalAndAReleaseDoNotRead")},
	{"slots-note-survives-release", site{"slots.lua", "sub(notes, slot + 1, slot + 1) == '1'"}, "false", unitTest("redlock", "TestATryFindsASlot")},
	{
		"slots-note-any-holder", site{"slots.lua", "local ends = key and «ledger.end_of(key)»"},
		"(ledger.end_of(key) or call('EXISTS', key) == 1 and ledger.millis + call('PTTL', key))", unitTest("redlock", "TestATryFindsASlot"),
	},
	{"slots-note-outlasts-lease", site{"slots.lua", "math.min(life, ends - ledger.millis)"}, "life", unitTest("redlock", "TestNotesOfTakenSlotsEnd")},
	{"slots-note-never-heals", site{"slots.lua", "{}, {}, «TRUST»"}, "math.huge", unitTest("redlock", "TestNotesOfTakenSlotsEnd")},
	{"slots-place-for-everyone", site{"waiting/line.go", "len(line.active) < want.Slots()"}, "true", unitTest("redlock", "TestAClientKeepsNoMorePlaces")},
}
