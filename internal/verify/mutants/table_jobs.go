package main

func onTimeline(test string) catcher { return unitTest("internal/verify/simulation", test) }

func recordTest(test string) catcher { return unitTest("internal/jobs/record", test) }

// jobRules has the rules of the register, of a job's record, and of what an instance does with that.
var jobRules = []mutant{
	{"promise-any-ballot", site{"operations.lua", "tonumber(ballot) <= bar"}, "false", luaTable},
	{"promise-one-ballot-twice", site{"operations.lua", "tonumber(ballot) «<=» bar"}, "<", luaTable},
	{"accept-any-ballot", site{"operations.lua", "tonumber(ballot) < tonumber(call('HGET', key, 'promised') or 0)"}, "false", simulated("two-job-holders", "once")},
	{"accept-below-the-floor", site{"operations.lua", "tonumber(ballot) <= state.floor"}, "false", luaTable},
	{"promise-below-the-floor", site{"operations.lua", "tonumber(promised or 0), «state.floor»"}, "0", luaTable},
	{"any-record-is-latest", site{"quorum/register.go", "record.Ballot > latest.Ballot"}, "true", quorumTest("TestLatest")},
	{"replicas-not-awaited", site{"engine/register.go", "for «written.hasReplicas» {"}, "false", unitTest("redlock", "TestOnceStartsOnlyWhenTheReplica")},

	{"dropped-time-runs", site{"record/done.go", "d.raiseLine(«d.Times[0] + 1»)"}, "d.Times[1]", recordTest("TestForgettingFreesNoTime")},
	{"old-time-runs", site{"record/done.go", "return («d.Line != nil && due < *d.Line») ||"}, "false", recordTest("TestForgettingFreesNoTime")},
	{"forgetting-drops-the-line", site{"record/done.go", "«*d.Line > from» {"}, "true", recordTest("TestForgettingFreesNoTime")},
	{"time-below-the-line-entered", site{"record/decide.go", "r.Done.Line != nil && due < *r.Done.Line"}, "false", recordTest("TestATimeBelowTheLine")},
	{"stale-line-trusted", site{"upgrade/jobs.go", "parts[2] == strconv.FormatInt(int64(first), 10)"}, "true", unitTest("internal/engine/upgrade", "TestAHistoryKeepsItsLine")},
	{"withdrawal-frees-anothers-time", site{"record/tries.go", "other.Start >= run.Start"}, "false", recordTest("TestAWithdrawalFrees")},
	{"wait-cuts-record", site{"jobs/call.go", "b.book(«caller»,"}, "cmp.Or(ctx, caller)", unitTest("redlock", "TestAWaitThatEndsDuringTheRecord")},
	{"once-records-nothing", site{"record/calls.go", "if «atMostOnce» {"}, "false", unitTest("redlock", "TestAFailedRunIsNotRepeated")},
	{"ensure-records-first", site{"record/calls.go", "if «atMostOnce» {"}, "true", simulated("unfinished-job", "ensure")},
	{"ensure-records-failure", site{"record/tries.go", "case «run.IsSuccess()»:"}, "true", simulated("unfinished-job", "ensure")},
	{"ensure-records-nothing", site{"record/tries.go", "case «run.IsSuccess()»:"}, "false", simulated("unfinished-job", "ensure")},

	{"crash-is-no-try", site{"record/decide.go", "r.CloseCrashed(in.Holder, p.Tries, c, &d.News)"}, skipped, recordTest("TestPolicies")},
	{"failure-holds-up-later-times", site{"record/decide.go", "if «p.InOrder» || (o.Tries == 0"}, "true", onTimeline("TestAFailingTimeIsTried")},
	{"pause-gives-times-up", site{"record/decide.go", "from = max(from, r.Steered)"}, skipped, recordTest("TestEveryTimeOfALongPause")},
	{"beginning-moves-on", site{"record/decide.go", "(«own.Lapsed» && in.Starting)"}, "true", onTimeline("TestANewScheduleReplaysNothing")},
	{"old-schedule-replays", site{"record/decide.go", "(«own.Lapsed» && in.Starting)"}, "false", recordTest("TestAScheduleRunsNothingFor")},
	{"schedules-reset-each-other", site{"record/decide.go", "(own.Lapsed && «in.Starting»)"}, "true", recordTest("TestAnInstanceThatWasOnlySlow")},
	{"repeated-hour-runs-twice", site{"schedule/schedule.go", "t = start.Add(repeated - 1)"}, skipped, unitTest("internal/schedule", "TestDaylightSaving")},

	{"fast-clock-runs-the-future", site{"record/clock.go", "Clock{Now: «earlier»"}, "own", recordTest("TestOneWrongClock")},
	{"reset-clock-stops-the-job", site{"record/clock.go", "earlier.Add(Tolerance) < r.Seen"}, "false", recordTest("TestOneWrongClock")},
	{"fast-clock-beats-slow-masters", site{"record/clock.go", "later-r.Seen < r.Seen-earlier"}, "true", recordTest("TestMastersThatAreALittleBehind")},
	{"reset-clock-begins-the-job", site{"record/clock.go", "Best: «masters»"}, "own", recordTest("TestOneWrongClock")},
	{"wrong-clock-names-the-time", site{"record/calls.go", "min(c.Own, due) > c.Now.Add(farOff)"}, "false", recordTest("TestATimeThatOnlyTheCallersClock")},

	{"lost-record-stays-lost", site{"record/mend.go", "stored.Ballot < known.Ballot"}, "false", onTimeline("TestAJobThatHasLostItsData")},
	{"newcomer-hides-the-loss", site{"record/mend.go", "stored.merge(known.Record)"}, skipped, recordTest("TestWhatRedisHasLost")},
	{"gap-not-noted", site{"jobs/tracker.go", "s.Gap = record.Gap{From: stored.Ballot, To: ballot}"}, skipped, onTimeline("TestANewInstanceLeavesTime")},
	{"no-time-for-mending", site{"jobs/serve.go", "d.Run && «left > 0»"}, "false", onTimeline("TestANewInstanceLeavesTime")},
	{"stale-instance-undoes-a-verb", site{"record/mend.go", "known.Ballot < stored.Gap.To"}, "true", recordTest("TestAnInstanceThatHasMerelyFallen")},
	{"run-does-not-mend", site{"jobs/call.go", "round.Signal(resumed)"}, skipped, unitTest("redlock", "TestARunThatOutlivesALoss")},
	{"success-dies-with-the-lease", site{"jobs/serve.go", "«run.IsSuccess()» && round.MayPass"}, "false", onTimeline("TestASuccessOutlasts")},
	{"secret-stored", site{"record/redact.go", "lockopt.Cut(«Redact(text)»,"}, "text", recordTest("TestAURLKeepsOnly")},
}
