package main

const linkTests = "internal/engine/link"

// parkingRules keep an acquire that waits at a master from doing harm when it runs late.
var parkingRules = []mutant{
	{
		"parked-not-withdrawn", site{"operations.lua", "if «result ~= HELD» then"}, "false",
		unitTest(linkTests, "TestAParkedAcquireTakesNothingAfterItsRelease"),
	},
	{
		"parked-released-plainly", site{"script/batch.go", "!op.Claim.IsParked()"}, "true",
		unitTest(linkTests, "TestAParkedAcquireTakesNothingAfterItsRelease"),
	},
	{
		"parked-outlives-place", site{"queue.lua", "rank and tonumber(rank) <= (tonumber(ticket) or 0)"}, "true",
		unitTest(linkTests, "TestAParkedAcquireTakesNothingOnceItsWaiter"),
	},
	{
		"parked-keeps-ticket", site{"waiting/parking.go", "if «a.Op.Claim.IsParked()» {"}, "false",
		unitTest("redlock", "TestAWaiterGoesOnUnderALaterTicket"),
	},
	{
		"parked-shortens-lease", site{"operations.lua", "ledger.read(key).value == holder"}, "false",
		unitTest(linkTests, "TestAParkedAcquireDoesNotShorten"),
	},
	{
		"parked-late-grant-kept", site{"link/parking.go", "granted && «op.Claim.Ended.Load()»"}, "false",
		unitTest(linkTests, "TestAParkedAcquireThatIsGrantedAfter"),
	},
	{
		"parked-at-other-server", site{"master/parking.go", "a.run() != call.Run"}, "false",
		unitTest(linkTests, "TestAParkedReplyCounts"),
	},
	{
		"parked-old-primary-counts", site{"link/parking.go", "t.takeIn(results, «a», op.Start)"},
		"master.Answer{Reply: a.Reply, Fresh: true}", unitTest("redlock", "TestAParkedGrantOfADoubtedPrimary"),
	},
	{
		"parked-lease-used-up", site{"waiting/parking.go", "w.want.TTL/leaseShare"}, "w.want.TTL",
		unitTest("redlock", "TestAParkedCallerGetsMostOfItsLease"),
	},
	{
		"parked-misses-own-release", site{"waiting/waiter.go", "if «w.crossed» {"}, "false",
		unitTest("redlock", "TestAReleaseThatCrossesTheLastParkedAttempt"),
	},
	{
		"parked-falls-behind-in-silence", site{"operations.lua", "if «type(result) == 'table' and result[1] == ''» then"}, "false",
		unitTest("redlock", "TestAParkedAttemptThatFallsBehind"),
	},
	{
		"parked-unpushed-is-not-told", site{"queue.lua", "pushed and released or ''"}, "released",
		unitTest("redlock", "TestAMasterThatMayNotPush"),
	},
	{
		"parked-on-any-name", site{"waiting/parking.go", "q.hot.has(p.claim)"}, "true",
		unitTest("redlock", "TestAHotNameChangesHands"),
	},
}
