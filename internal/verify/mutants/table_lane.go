package main

// laneRules has the rules of when to send what.
var laneRules = []mutant{
	{"repeat-passes-for-first", site{"stall.go", "again[i].resent = true"}, skipped, unitTest("internal/engine/lane", "TestNeitherRunOf")},
	{"late-reply-passes-for-first", site{"machine.go", "e.resent || «!awaited»"}, "false", unitTest("internal/engine/lane", "TestNeitherRunOf")},
	{"failed-call-passes-for-unrun", site{"failure.go", "e.resent || «!f.Unrun»"}, "false", unitTest("internal/engine/lane", "TestTheRulesHold")},
	{"slow-call-sent-again", site{"stall.go", "now.Add(«wakeUpGrace»+2"}, "-time.Second", unitTest("internal/engine/lane", "TestAPausedMaster")},
	{"narrow-link-not-awaited", site{"stall.go", "earlier.SlowAt.Add(«earlier.transfer»)"}, "0", unitTest("internal/engine/lane", "TestALargeCall")},
	{
		"repeats-without-pause", site{"failure.go", "m.nextProbe = now.Add(«m.pause(now)»)"},
		"0", unitTest("internal/engine/lane", "TestAReleaseThatKeepsFailing"),
	},
	{
		"refused-release-spins", site{"failure.go", "m.resumeAt = now.Add(«m.endingPause»)"},
		"time.Millisecond", unitTest("internal/engine/lane", "TestAReleaseThatKeepsFailing"),
	},
	{"refused-release-dropped", site{"machine.go", "m.postpone(now, *e)"}, skipped, unitTest("internal/engine/lane", "TestTheRulesHold")},
	{
		"refusal-fails-its-neighbours", site{"failure.go", "case «f.Refused && len(c.entries) > 0»:"},
		"false", unitTest("internal/engine/lane", "TestTheRulesHold"),
	},
	{"renewals-wait-their-turn", site{"backlog.go", "return «&q.renewals»\n"}, "&q.arrivals", unitTest("internal/engine/lane", "TestRenewalsGoFirst")},
	{"queue-stands-at-the-master", site{"machine.go", "m.adapt(now, c)"}, skipped, unitTest("internal/engine/lane", "TestASlowMaster")},
	{"speed-from-one-answer", site{"pace.go", "math.Exp(«-float64(sinceLast) / float64(speedMemory)»)"}, "-100.0", unitTest("internal/engine/lane", "TestOneQuickAnswer")},
	{"distance-goes-stale", site{"machine.go", "return «m.distance.isStale(now)» &&"}, "false", unitTest("internal/engine/lane", "TestABusyLaneFollows")},
	{"queue-passes-for-distance", site{"distance.go", "«operations > smallBatch» &&"}, "false", unitTest("internal/engine/lane", "TestASlowMaster")},
	{"probe-needs-a-connection", site{"machine.go", "case «m.probing && !m.silent» &&"}, "false", unitTest("internal/engine/lane", "TestAConnectionThatIsRefused")},
	{"queued-renewal-repeated", site{"round/extension.go", "e.group.Lanes.Stalled(awaited, stall)"}, "true", onTimeline("TestARenewalThatIsQueued")},
	{"late-acquire-sent", site{"backlog.go", "f.tooLate(e.Op)"}, "false", unitTest("internal/engine/lane", "TestAnAcquireThatCanNoLonger")},
	{"late-attempt-hides-holder", site{"waiter.go", "(«endsWithCaller» && "}, "!endsWithCaller", simulated("wait-runs-out", "cause-named")},
	{"shed-caller-asks-as-waiter", site{"waiter.go", "if «p.joined» {"}, "true", unitTest("internal/engine/waiting", "TestAWaiterNamesItsPlace")},
	{"own-place-is-ahead", site{"waiter.go", "if «p.joined» {"}, "p.hasQuorum()", unitTest("internal/engine/waiting", "TestAWaiterNamesItsPlace")},
	{"waiter-sleeps-out-of-line", site{"waiter.go", "!w.keptPlace"}, "false", unitTest("internal/engine/waiting", "TestAWaiterThatIsRefused")},
	{"far-master-not-awaited", site{"round/attempt.go", "a.farGrace()"}, "grace", unitTest("redlock", "TestAFreeMajorityGrants")},
	{"down-spare-decides-first-attempt", site{"round/attempt.go", "if «verdict == quorum.NoQuorum» {"}, "false", simulated("down-spare", "names-free")},
	{"own-attempt-refuses", site{"backlog.go", "slices.ContainsFunc(r.After, flies)"}, "false", simulated("own-leftover", "names-free")},
	{"try-runs-first-in-its-call", site{"script/batch.go", "len(op.Base().After) == 0"}, "true", unitTest("internal/engine/script", "TestAnAcquireRunsAfter")},
	{"cancelled-attempt-refuses", site{"round/attempt.go", "ok && refused.Certain()"}, "!ok || refused.Certain()", simulated("cancelled-leftover", "names-free")},
	{"unnoted-void-forgotten", site{"machine.go", "m.givenUp && «!reply.RefusesWrites»"}, "true", unitTest("internal/engine/lane", "TestACallThatWasGivenUp")},
	{"twins-not-redialled", site{"pass.go", "masters.Redial(i)"}, skipped, unitTest("redlock", "TestAClientWorksAgain")},
}
