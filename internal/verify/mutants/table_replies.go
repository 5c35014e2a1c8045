package main

// searched catches a mutant when the reply search finds a trace that breaks a promise.
func searched(test, promise string) catcher {
	return catcher{pkg: "internal/verify/replies", run: test, evidence: `broken promise: (` + promise + `)`}
}

// replyRules repeats some rules of the other tables, to show that the reply search finds each by itself.
var replyRules = []mutant{
	// The choice of a token.
	{"replies-resent-grant-endorses", site{"quorum/attempt.go", "a.ranOnce.Has(master)"}, "true", searched("^TestTokenChoice$/^re-send$", "two winners share a token")},
	{"replies-high-grant-endorses", site{"quorum/attempt.go", "token >= a.highest"}, "true", searched("^TestTokenChoice$/^lost-keys$", "two winners share a token")},
	{
		"replies-no-second-round", site{"quorum/attempt.go", "if «counter == a.token» {"},
		"true", searched("^TestTokenChoice$/^lost-keys$", "two winners share a token|a later attempt gets no higher token"),
	},

	// An extension.
	{
		"replies-marked-as-member", site{"quorum/extension.go", "if «marked» {"},
		"false", searched("^TestExtension$/^stand-in$", "two clients hold the name|an extension wins that began after a rival had won"),
	},
	{
		"replies-loss-restored", site{"quorum/extension.go", "e.config.Blocks(e.members.lacking)"},
		"false", searched("^TestExtension$/^lost-keys$", "an extension wins that began after every master had lost the key"),
	},
	{
		"replies-minority-extends", site{"quorum/extension.go", "e.config.IsMajority(e.Holders())"},
		"e.Holders() != 0", searched("^TestExtension$/^one-restart$", "two clients hold the name"),
	},

	// A change of seat or of epoch.
	{
		"replies-votes-not-revoked", site{"memory.go", "before.Voters &^ now.Voters"},
		"0", searched("^TestCrossing$/^failover$/^full-memory$", "two clients hold the name"),
	},
	{
		"replies-replaced-votes", site{"roster.go", "roster.seatOf(s.Nonce) == s.Seat"},
		"true", searched("^TestCrossing$/^failover$/^no-memory$", "two clients hold the name"),
	},
	{
		"replies-rosters-not-merged", site{"roster.go", "occupant.compare(r.Seats[seat]) > 0"},
		"false", searched("^TestCrossing$/^restart$/^full-memory$", "two clients hold the name"),
	},
}
