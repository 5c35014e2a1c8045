package main

// table has a row for each rule that a promise rests on.
var table = []mutant{
	// Tokens.
	{
		name: "no-second-round", file: "attempt.go",
		old: "if counter == a.token {",
		new: "if a.votes = a.granted; true {",
		by:  simulated("bare-majorities", "P2"),
	},
	{
		name: "vote-without-moving", file: "operations.lua",
		old: "return { counter }",
		new: "return HELD",
		by:  simulated("overtaken-attempt", "P2"),
	},
	{
		name: "vote-not-from-below", file: "operations.lua",
		old: "if counter >= tonumber(token) then",
		new: "if false then",
		by:  simulated("shared-counter", "P2"),
	},
	{
		name: "no-floor", file: "repair.go",
		old: "admission.Floor = max(admission.Floor, masters.Clock())",
		new: "",
		by:  simulated("lost-majority", "P5"),
	},
	{
		name: "no-counter-copy", file: "transfer.go",
		old: "return t.copyCounters(ctx)",
		new: "return nil",
		by:  simulated("rejoin", "P2"),
	},

	// Leases.
	{
		name: "reused-id", file: "client.go",
		old: "c.sequence.Add(1)",
		new: "c.sequence.Load()",
		by:  simulated("late-release", "P1"),
	},
	{
		name: "release-any-holder", file: "batch.lua",
		old: "if holders[i] == ARGV[5 + i] then",
		new: "if holders[i] then",
		by:  simulated("late-release", "P1"),
	},
	{
		name: "minority-grants", file: "quorum.go",
		old: "return n/2 + 1",
		new: "return max(1, n/2)",
		by:  simulated("contention", "(P1|P2|P5|once)"),
	},
	{
		name: "no-drift-margin", file: "quorum.go",
		old: "ttl-elapsed-Drift(ttl)",
		new: "ttl-elapsed",
		by:  unitTest("internal/quorum", "Validity"),
	},

	// Once.
	{
		name: "promise-any-ballot", file: "operations.lua",
		old: "if tonumber(ballot) < tonumber(record[1] or 0) then",
		new: "if false then",
		by:  simulated("two-job-holders", "once", "5"),
	},
	{
		name: "accept-any-ballot", file: "operations.lua",
		old: "if tonumber(ballot) < tonumber(call('HGET', key, 'promised') or 0) then",
		new: "if false then",
		by:  simulated("two-job-holders", "once"),
	},
	{
		name: "no-record-copy", file: "transfer.go",
		old: "Page{Records: page.Records}",
		new: "Page{}",
		by:  simulated("rejoin", "once"),
	},

	// Repair.
	{
		name: "restart-unnoticed", file: "state.lua",
		old: "local current = stored_run == run or",
		new: "local current = stored_run or",
		by:  simulated("rejoin", "(P1|P2|once)"),
	},
	{
		name: "no-wait", file: "plan.go",
		old: "second, steady, RoundLimit, 1)",
		new: "second, steady, 0, 1)",
		by:  simulated("forgotten-vote", "P[12]"),
	},
	{
		name: "no-lock-copy", file: "transfer.go",
		old: "page.Leases = append(page.Leases, lease)",
		new: "",
		by:  simulated("rejoin", "P1"),
	},
	{
		name: "late-copy", file: "repair.lua",
		old: "if ARGV[3] ~= '' and (",
		new: `if member and ARGV[1] == 'merge_leases' then
			for i = 2, #KEYS do call('SET', KEYS[i], ARGV[2 * i], 'PX', ARGV[2 * i + 1]) end
			return {}
		elseif ARGV[3] ~= '' and (`,
		by: simulated("stalled-copy", "P1"),
	},
	{
		name: "stale-repair", file: "repair.lua",
		old: "if ARGV[3] ~= '' and (",
		new: "if false and (",
		by:  simulated("stalled-admission", "P[12]"),
	},
	{
		name: "no-second-read", file: "repair.go",
		old: "second := masters.Survey(ctx, await)",
		new: "second := first",
		by:  simulated("stalled-founder", "P1"),
	},
	{
		name: "short-recover", file: "plan.go",
		old: "wait = max(wait, s.MaxTTL)",
		new: "_ = s",
		by:  simulated("recover", "recover-waits"),
	},
}
