package main

func onTimeline(test string) catcher { return unitTest("internal/verify/simulation", test) }

// scheduleRules has the rules by which redlockcron.Run chooses what is owed.
var scheduleRules = []mutant{
	{"beginning-moves-on", site{"schedules.go", "before.Began.Before(entry.Began)"}, "false", onTimeline("TestANewScheduleReplaysNothing")},
	{"beginning-ignored", site{"schedules.go", "timetable.Recent(«entry.Began», now"}, "time.Time{}", onTimeline("TestANewScheduleReplaysNothing")},
	{"schedules-reset-each-other", site{"schedules.go", "now.Add(«-abandonedAfter»)"}, "time.Duration(0)", onTimeline("TestTwoSchedulesSideBySide")},
	{"old-schedule-replays", site{"notes.lua", " and s.due >= unused"}, "", onTimeline("TestGoingBackToAnOldSchedule")},
	{"lost-data-replays", site{"redlockcron/run.go", "«waitedFor[0]».Add(-time.Millisecond)"}, "time.Unix(0, 1e6)", onTimeline("TestAJobThatHasLostItsData")},
	{"failure-holds-up-later-times", site{"retries.go", "if «!tried» {"}, "true", onTimeline("TestAFailingTimeIsTried")},
	{"repeated-hour-runs-twice", site{"schedule/schedule.go", "t = start.Add(repeated - 1)"}, skipped, unitTest("internal/schedule", "TestDaylightSaving")},
}
