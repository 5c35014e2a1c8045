package history

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// knownFailure is a kind of fault that the product has, and that nothing excuses.
type knownFailure struct {
	name string
	// histories is a regular expression for those that may fail, and kinds has the ways in which they may.
	histories string
	kinds     []Kind
	// example is the shortest of them.
	example string
}

var (
	unsafe = []Kind{TwoHolders, TokenRepeats, SlotRepeats}
)

var knownFailures = []knownFailure{
	{"blank servers grant before a live holder is back", `(holder|reader).*; (flush|restart \w+ empty)`, unsafe, "start with A and a holder; restart A empty"},
	{"a client that remembers the group founds another after a flush", `flush`, append([]Kind{NewGroup}, unsafe...), "start with A; flush A"},
	{
		"a holder goes on renewing on an old primary", `open connections stay`, unsafe,
		"start with A and replicas and a holder; a replica is promoted, and open connections stay on the old primary",
	},
	{"a restart goes unseen without INFO", `deny INFO`, unsafe, "start with A; deny INFO on A; restart A from an early snapshot"},
	{
		"a long lease outlasts the pause", `long lease.*reaches nothing`, unsafe,
		"start with A and a holder with a long lease; restart A from an early snapshot while the holder reaches nothing",
	},
	{"a list that shows two groups is used", `beside an? \w+ group`, append([]Kind{WrongMembers}, unsafe...), "start with A beside an unused group on BCD; resize to ABC"},
	{"a stand-in counts for a Recover", `some clients list`, unsafe, "start with ABC; some clients list D in place of C; restart A with the data"},
	{
		"a replaced master counts beside the live majority", `replaced under its address`, unsafe,
		"start with ABC and a holder; C is replaced under its address by its replica, and still serves some clients; restart A with the data while the holder reaches AC",
	},
	{
		"a replication id of zeros hides a restart", `id of zeros`, unsafe,
		"start with A; A shows a replication id of zeros; restart A from an early snapshot",
	},
	{
		"a promotion that Redis has forgotten repeats tokens", `rolled back`, unsafe,
		"start with A; a process with the list A takes a lock; A is rolled back by replication, and nobody comes for an hour",
	},
	{
		"one server renews under two names", `comes to lead`, unsafe,
		"start with ABC and a holder; the holder's name for A comes to lead to B while the holder reaches B",
	},
	{"a holder that was forced out comes back", `a forced release`, unsafe, "start with ABC and a holder; a forced release misses C, then restart A empty"},
}

func isKnown(o Outcome) bool {
	return slices.ContainsFunc(knownFailures, func(known knownFailure) bool {
		return slices.Contains(known.kinds, o.Failure.Kind) && regexp.MustCompile(known.histories).MatchString(o.History)
	})
}

// A fault that has been fixed must leave the list, or the list would hide its return.
func TestEachKnownFailureStillFails(t *testing.T) {
	for _, known := range knownFailures {
		t.Run(strings.ReplaceAll(known.name, " ", "-"), func(t *testing.T) {
			o, err := newSearch(t).Replay(known.example)
			require.NoError(t, err)
			require.NotNil(t, o.Failure, known.example)
			require.Contains(t, known.kinds, o.Failure.Kind, o.Failure.Detail)
			require.Regexp(t, known.histories, o.History)
		})
	}
}
