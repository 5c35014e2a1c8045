package main

var raisedThroughLoss = unitTest("redlock", "TestRaisedTokensGoOnRising")

// tokenRules has the rules of a raise of the tokens.
var tokenRules = []mutant{
	{"raise-keeps-the-stamp", site{"operations.lua", "digits(lead))\n      «call('HDEL', STATE, 'stamp')»"}, "", unitTest("redlock", "TestALoneAcquireSeesARaise")},
	{"stamp-omits-the-lead", site{"state.lua", "tonumber(floor or 0) «+ lead» + 1"}, "", unitTest("redlock", "TestALoneAcquireSeesARaise")},
	{"raise-lowers-the-lead", site{"operations.lua", "lead > tonumber(call('HGET', STATE, 'lead') or 0)"}, "true", unitTest("redlock", "TestRaisedTokensAreHigher")},
	{"admission-omits-the-lead", site{"repair/pass.go", "Lead: «survey.Lead()»"}, "0", unitTest("internal/engine/repair", "TestASurvivorThatMissedARaise")},
	{"client-forgets-the-lead", site{"quorum/survey.go", "lead := «s.memory.Lead»"}, "0", raisedThroughLoss},
}
