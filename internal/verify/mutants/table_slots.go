package main

// slotRules are how the slots of a limited lock are found and shared out.
var slotRules = []mutant{
	{"slots-one-at-a-time", site{"slots.lua", "digits(head.offset + «#order - 1»)"}, "told", unitTest("redlock", "TestEveryFreeSlotIsTold")},
	{"slots-told-anew", site{"slots.lua", "if «change.released_by[slot]» then"}, "false", unitTest("redlock", "TestALaterReleaseLeavesAWaiter")},
	{"slots-taken-out-of-turn", site{"slots.lua", "#free > «ahead»"}, "0", unitTest("redlock", "TestAWaiterNeedsOneFreeSlotMore")},
	{"slots-pass-smaller-limit", site{"slots.lua", "(head_of(base, other).ticket or math.huge) < ticket"}, "false", unitTest("redlock", "TestALaterCallerLeavesTheSlots")},
	{"split-slot-forgotten", site{"waiting/take.go", "= «w.sawSplitVote» ||"}, "false", unitTest("redlock", "TestATryThatMetASplitVote")},
	{"slots-holder-names-none", site{"operations.lua", "digits(«0 - slot»)"}, "0", unitTest("redlock", "TestASlotIsKeptForTheHolder")},
	{"slots-not-kept-for-holder", site{"slots.lua", "and «not head.kept[slot]»"}, "true", unitTest("redlock", "TestNoOneElseGetsTheFreeSlot")},
	{"slots-place-for-everyone", site{"waiting/line.go", "len(line.active) < want.Slots()"}, "true", unitTest("redlock", "TestAClientKeepsNoMorePlaces")},
}
