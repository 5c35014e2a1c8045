package main

import "slices"

// table has a row for each rule that a promise rests on.
var table = slices.Concat(
	lockRules, groupRules, evidenceRules, laneRules, kindRules, observeRules, slotRules, replyRules, jobRules,
	guardRules, ledgerRules, upgradeRules, tokenRules, defaultRules, partitionRules, waitingRules, parkingRules,
)

// scripts is where the Lua passes through Go.
var scripts = []site{
	{"script.go", "append(source, «text»...)"},
	{"upgrade.go", "script.NewSteps(«lua»)"},
	{"fencing/redis.go", "Eval(ctx, «redisScript»,"},
	{"fencing/redis.go", `"eval", «redisScript»,`},
}
