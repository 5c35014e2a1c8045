package main

func init() {
	table = append(table, upgradeRules...)
	scripts = append(scripts, site{"upgrade.go", "script.NewSteps(«lua»)"})
}

func upgradeTest(run string) catcher { return unitTest("internal/engine/upgrade", run) }

// upgradeRules are when format 1 is upgraded, and what must outlast that.
var upgradeRules = []mutant{
	{"upgrade-unasked", site{"upgrade.go", "case «!asked»:"}, "false", upgradeTest("TestAClientThatWasNotAsked")},
	{"upgrade-begun-by-blank", site{"upgrade.go", "inGroup & quorum.Where(states, state.isBegun)"}, "inGroup &^ outdated", upgradeTest("TestAClientThatWasNotAsked")},
	{"upgrade-never-finished", site{"upgrade.go", "found.begun&ours != 0"}, "false", upgradeTest("TestAnyClientFinishes")},
	{"upgrade-of-minority", site{"upgrade.go", "!s.HasMajorityAmong(ours)"}, "false", upgradeTest("TestAMinority")},
	{"upgrade-of-stranger", site{"upgrade.go", "found.able &^ s.Strangers"}, "found.able", upgradeTest("TestAnotherGroups")},
	{"upgrade-of-two-groups", site{"upgrade.go", "case «s.Tied»:"}, "false", upgradeTest("TestAListOfTwoGroups")},
	{"upgrade-beside-unfit", site{"upgrade.go", "found.unfit&^s.Strangers != 0"}, "false", upgradeTest("TestOneUnfitMaster")},
	{"upgrade-under-allkeys", site{"upgrade.lua", "if «evicts» then"}, "false", upgradeTest("TestOneUnfitMaster/allkeys")},
	{"upgrade-without-rights", site{"upgrade.lua", "return «denied[1]» and"}, "false", upgradeTest("TestTheOldRights")},
	{"upgrade-admits-old-clients", site{"upgrade.lua", "local BETWEEN, RECORD = «'1.5'»"}, "'1'", upgradeTest("TestTheFirstStepRefuses")},
	{"upgrade-begins-again", site{"upgrade.lua", "if «version == '1'» then"}, "true", upgradeTest("TestNoMasterIsFinished")},
	{"upgrade-late-page", site{"upgrade.lua", "version ~= BETWEEN"}, "false", upgradeTest("TestNoMasterIsFinished")},
	{"upgrade-ends-unscanned", site{"upgrade.lua", "if «not scanned» or"}, "false", upgradeTest("TestNoMasterIsFinished")},
	{"upgrade-ends-other-stay", site{"upgrade.lua", "(nonce or '') ~= nonce_before"}, "false", upgradeTest("TestNoMasterIsFinished")},
	{"upgrade-ends-other-seating", site{"upgrade.lua", "(stored_seating or '') ~= seating_before"}, "false", upgradeTest("TestNoMasterIsFinished")},
	{"upgrade-skips-a-page", site{"upgrade.lua", "from == cursor_now()"}, "true", upgradeTest("TestTheScanPasses")},
	{"upgrade-page-of-other-run", site{"upgrade.lua", "scan_run == run"}, "true", upgradeTest("TestTheScanPasses")},
	{"upgrade-cursor-of-other-run", site{"upgrade.lua", "cursor_run == run"}, "true", upgradeTest("TestTheScanPasses")},
	{"upgrade-drops-slots", site{"upgrade.go", "return «isStored(slot)»"}, "false", upgradeTest("TestTheFirstLockUpgrades")},
	{"upgrade-drops-jobs", site{"upgrade.go", `kind == "once"`}, "false", upgradeTest("TestTheFirstLockUpgrades")},
	{"upgrade-drops-forced-notes", site{"upgrade.go", `strings.HasPrefix(kind, "forced:")`}, "false", upgradeTest("TestTheNoteOfAForced")},
	{"upgrade-entry-ends-early", site{"upgrade.lua", "millis + «left + 1»"}, "1000", upgradeTest("TestAnEntryHas")},
	{"upgrade-entry-unnumbered", site{"upgrade.lua", "tonumber(count or 0)"}, "0", upgradeTest("TestAnEntryHas")},
	{"upgrade-set-evictable", site{"upgrade.lua", "call(«'PERSIST'», set)"}, "'EXISTS'", upgradeTest("TestTheFirstLockUpgrades")},
	{"upgrade-trusts-any-set", site{"upgrade.lua", "marker ~= complete"}, "false", upgradeTest("TestHoldersThatASet")},
	{"upgrade-drops-bare-holder", site{"upgrade.lua", "if «score» then"}, "false", upgradeTest("TestHoldersThatASet")},
	{"upgrade-takes-nested-locks", site{"upgrade.lua", "tonumber(tag) == #STATE"}, "true", upgradeTest("TestTheLocksOfOthers")},
	{"upgrade-takes-newer-locks", site{"upgrade.lua", "not find(id, '@', 1, true)"}, "true", upgradeTest("TestTheLocksOfOthers")},
	{"upgrade-takes-newer-sets", site{"upgrade.lua", "call('EXISTS', set) == 1"}, "false", upgradeTest("TestTheLocksOfOthers")},
	{"upgrade-ignores-policy", site{"upgrade.lua", "if «eviction_policy()» or"}, "false", upgradeTest("TestMastersThatMayEvict")},
	{"upgrade-ignores-evictions", site{"upgrade.lua", "info_field(info('stats'), 'evicted_keys:')"}, "'0'", upgradeTest("TestMastersThatHaveEvicted")},
	{"upgrade-forgets-promotion", site{"upgrade.lua", "lineage_nonce == nonce"}, "false", upgradeTest("TestMastersThatWerePromoted")},
	{"upgrade-ends-a-wait", site{"upgrade.lua", "unseated == '1'"}, "true", upgradeTest("TestMastersThatWereWaiting")},
	{"upgrade-admits-the-marked", site{"upgrade/state.go", "s.admitted && !s.isUnseated()"}, "true", upgradeTest("TestMastersThatWereWaiting")},
	{"upgrade-unseals", site{"upgrade/state.go", `s.size == "sealed"`}, "false", upgradeTest("TestASealedMaster")},
}
