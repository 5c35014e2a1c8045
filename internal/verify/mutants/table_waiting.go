package main

// waitingRules are how callers share the cost of waiting.
var waitingRules = []mutant{
	{"reader-asks-under-first-ticket", site{"waiting/readers.go", "want.ticket = «w.ticket»"}, "1", unitTest("redlock", "TestReadersWhoShareAPlace")},
	{"outage-holds-nobody", site{"waiting/outage.go", "if «q.group.Grants()» {"}, "true", unitTest("redlock", "TestWaitersTakeTurns")},
}
