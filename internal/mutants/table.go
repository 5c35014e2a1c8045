package main

import "slices"

// table has a row for each rule that a promise rests on.
var table = slices.Concat(lockRules, groupRules)

// scripts are where the Lua passes through Go.
var scripts = []site{
	{"script.go", "newScript(«stateLua + holdersLua + queueLua + operationsLua + batchLua»)"},
	{"script.go", "newScript(«stateLua + holdersLua + repairLua»)"},
}
