package main

// observeRules are those of an election's observers, and of the steps' shares of a route.
var observeRules = []mutant{
	{"observer-misses-lease-end", site{"inspect/observe.go", "leaseEnd = time.After(«left»)"}, "time.Hour", unitTest("election", "TestALeaderEndsWithItsLease")},
	{"observer-times-from-answer", site{"inspect/observe.go", "«q.asked».Add(r.Left"}, "time.Now()", unitTest("election", "TestALateAnswer")},
	{"observer-trusts-longest-key", site{"quorum/sight.go", "max(0, «len(left)-c.Majority()»)"}, "len(left)-1", unitTest("internal/engine/quorum", "TestSightsAddUp")},
	{"observer-trusts-minority", site{"quorum/sight.go", "len(left)+silent < c.Majority()"}, "false", unitTest("internal/engine/quorum", "TestSightsAddUp")},
	{"observer-believes-doubt", site{"inspect/subject.go", "case «seen.Doubtful» &&"}, "false", unitTest("internal/inspect", "TestADoubtfulSighting")},
	{
		"observer-keeps-old-channels", site{"listen/subscriber.go", "«len(removed) > 0» && subscription.Unsubscribe"},
		"false", unitTest("election", "TestChannelsThatNobodyObserves"),
	},
	{"steps-of-all-purposes-queue", site{"master/aside.go", "r.steps[«purpose»]"}, "ForRepair", unitTest("redlock", "TestStuckCallsOfUsers")},
	{"steps-of-repair-queue-with-status", site{"step/purpose.go", "ctx.Value(repairKey{}) != nil"}, "false", unitTest("redlock", "TestStuckCallsOfUsers")},
}
