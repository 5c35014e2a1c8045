package main

var partitionSimulation = unitTest("internal/verify/simulation", "TestPartitionsStayEven")

// partitionRules are those of package partition, and of the report that work has no owner.
var partitionRules = []mutant{
	{"partition-drops-remainder", site{"partition/members.go", "rank < n%members"}, "false", partitionSimulation},
	{"partition-favours-newcomers", site{"partition/members.go", "shareOf(m.n, «rank», len(ids))"}, "len(ids)-1-rank", partitionSimulation},
	{"partition-keeps-surplus", site{"partition/holdings.go", "len(h.owners) > share"}, "false", partitionSimulation},
	{"partition-sheds-too-many", site{"partition/holdings.go", "len(h.owners) > «share»"}, "max(share-1, 0)", partitionSimulation},
	{"partition-ignores-count", site{"partition/members.go", "count.Readers != len(m.readers)"}, "count.Held && m.readers == nil", partitionSimulation},
	{"partition-counts-knocks", site{"partition/members.go", `reader.Holder.Label != ""`}, "true", partitionSimulation},
	{
		"partition-knocks-unheard", site{"partition/members.go", "time.Now().Add(«knockLength»)"},
		"-knockLength", unitTest("partition", "TestAnInstanceThatTakesAnothersPlace"),
	},
	{
		"partition-runs-twice-at-once", site{"partition/holdings.go", "case «h.busy[partition].Load()»:"},
		"false", unitTest("partition", "TestALostPartitionIsNotTakenAgain"),
	},
	{"partition-ignores-other-n", site{"partition/agree.go", "theirs != in.n"}, "theirs < 0", unitTest("partition", "TestAnInstanceWithAnotherN")},
	{
		"partition-trusts-first-read", site{"partition/agree.go", "«err != nil» || unread != nil"},
		"false", unitTest("partition", "TestOfInstancesThatDisagree"),
	},
	{"partition-retries-at-one-pace", site{"partition/owner.go", "2*lastPause"}, "lastPause", unitTest("partition", "TestAFunctionThatEnds")},
	{"partition-pause-never-resets", site{"partition/owner.go", "time.Since(began) < healthyRun"}, "!began.IsZero()", unitTest("partition", "TestAFunctionThatEnds")},
	{
		"partition-blocks-shutdown", site{"partition/partition.go", "«group.Ending(ctx)»"},
		"group.Closed()", unitTest("partition", "TestShutdownAndClose"),
	},
	{
		"failed-election-needs-no-leader", site{"redlockotel/work.go", "counts.calls == 0 && «e.Err == nil»"},
		"true", unitTest("integration/telemetry", "TestAnElectionThatAnErrorEnded"),
	},
}
