package main

// observeRules are those of an election's observers, of the steps' shares of a
// route, and of the SQL guards when the database ends a transaction.
var observeRules = []mutant{
	{"observer-misses-lease-end", site{"observe/hub.go", "leaseEnd = time.After(«left»)"}, "time.Hour", unitTest("election", "TestALeaderEndsWithItsLease")},
	{"observer-times-from-answer", site{"round/look.go", "«l.start».Add(l.sum.Left"}, "time.Now()", unitTest("election", "TestALateAnswer")},
	{"observer-trusts-longest-key", site{"quorum/sight.go", "left[«len(left)-c.Majority()»]"}, "len(left)-1", unitTest("internal/engine/quorum", "TestSightsAddUp")},
	{"observer-trusts-minority", site{"quorum/sight.go", "len(left)+silent < c.Majority()"}, "false", unitTest("internal/engine/quorum", "TestSightsAddUp")},
	{"observer-believes-doubt", site{"observe/subject.go", "case «seen.Doubtful» &&"}, "false", unitTest("internal/engine/observe", "TestADoubtfulSighting")},
	{"observer-founds-group", site{"observe/founding.go", "h.founded || «h.rounds.Masters.Memory().Seats > 0»"}, "true", unitTest("election", "TestObservingBlankMasters")},
	{
		"observer-keeps-old-channels", site{"master/channels.go", "«len(removed) > 0» && subscription.Unsubscribe"},
		"false", unitTest("election", "TestChannelsThatNobodyObserves"),
	},
	{"steps-of-all-purposes-queue", site{"master/step.go", "r.steps[«purpose»]"}, "forRepair", unitTest("redlock", "TestStuckCallsOfUsers")},
	{"steps-of-repair-queue-with-status", site{"master/purpose.go", "ctx.Value(repairKey{}) != nil"}, "false", unitTest("redlock", "TestStuckCallsOfUsers")},
	{"guard-mysql-autocommits", site{"fencing/mysql.go", `"SET SESSION autocommit = 0"`}, `"DO 0"`, unitTest("integration/guards", "TestMySQLKeepsNothingAfter")},
	{"guard-mysql-forces-autocommit", site{"fencing/mysql.go", "autocommit != 0"}, "true", unitTest("integration/guards", "TestMySQLDoRestores")},
	{"guard-sqlite-autocommits", site{"fencing/sqlite.go", `" AS SELECT 1 AS closed"`}, `" (closed)"`, unitTest("integration/guards", "TestSQLiteKeepsNothingAfter")},
}
