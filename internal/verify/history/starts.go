package history

import "time"

// theme is a set of events that are played together. All events of a history
// have one theme in common, which keeps their number within reach.
type theme uint8

const (
	// allCuts is an operator who changes the set of masters, among restarts and outages.
	allCuts theme = 1 << iota
	// fewCuts is the same, with fewer of the mishaps that cut a resize short, since most states come from those.
	// It is a theme of its own so that a state is extended by it, even if another mishap has led there first.
	fewCuts
	// hosting is what a hosted Redis does: it evicts, fails over, and denies INFO.
	hosting
	// doubting is lists and names that lead clients to different servers.
	doubting
	// upgrading is the step from format 1, in the midst of restarts, evictions and a resize.
	upgrading

	resizing = allCuts | fewCuts
	anyTheme = resizing | hosting | doubting | upgrading
)

// holding is the kind of lock that one process renews through a history.
type holding string

const (
	noHolder   holding = ""
	writer     holding = "a holder"
	reader     holding = "a reader"
	longWriter holding = "a holder with a long lease"
)

// Start is what a history begins with.
type Start struct {
	masters int
	layout  layout
	holder  holding
	// replicas is how many follow the first master.
	replicas int
	// neighbours are servers that have a group of their own, and used says that it has granted a lock.
	neighbours set
	used       bool
	// shortWait says that every client has WithRecoveryWait, shorter than the lease.
	shortWait bool
	// themes are played from it, and deep are those of them whose histories go on beyond the length shallow.
	themes, deep theme
}

const shallow = 2

// Starts are the beginnings of all histories.
var Starts = []Start{
	{masters: 1, themes: resizing | hosting | upgrading, deep: resizing | hosting | upgrading},
	{masters: 3, themes: anyTheme, deep: fewCuts | doubting},
	{masters: 1, layout: sharded, themes: resizing | hosting | upgrading, deep: fewCuts},
	{masters: 1, holder: writer, themes: resizing | hosting, deep: fewCuts},
	{masters: 3, holder: writer, themes: resizing | hosting | doubting, deep: doubting},

	{masters: 1, replicas: 2, themes: hosting, deep: hosting},
	{masters: 1, replicas: 2, holder: writer, themes: hosting, deep: hosting},
	{masters: 1, holder: reader, themes: hosting},
	{masters: 3, holder: reader, themes: hosting},
	{masters: 1, holder: longWriter, themes: hosting},

	{masters: 1, neighbours: everyServer.first(4).last(3), themes: doubting, deep: doubting},
	{masters: 1, neighbours: everyServer.first(4).last(3), used: true, holder: writer, themes: doubting},
	{masters: 3, neighbours: only(3), used: true, themes: doubting},

	// The wait changes no decision but when to recover.
	{masters: 1, shortWait: true, themes: resizing},
	{masters: 1, holder: writer, shortWait: true, themes: resizing | hosting},
	{masters: 3, shortWait: true, themes: hosting},
	{masters: 3, holder: writer, shortWait: true, themes: doubting},
}

func (s Start) String() string {
	text := "start with " + everyServer.first(s.masters).String()
	if s.layout == sharded {
		text += " as a Cluster"
	}
	if s.replicas > 0 {
		text += " and replicas"
	}
	if s.neighbours != 0 && s.used {
		text += " beside a used group on " + s.neighbours.String()
	} else if s.neighbours != 0 {
		text += " beside an unused group on " + s.neighbours.String()
	}
	if s.holder != noHolder {
		text += " and " + string(s.holder)
	}
	if s.shortWait {
		text += " and a short recovery wait"
	}
	return text
}

// holderLease is the lease of the process that lives through the history.
func (s Start) holderLease() time.Duration {
	if s.holder == longWriter {
		return 2 * longestPause
	}
	return lease
}

// patience is long enough for a Recover.
func (f *facts) patience() time.Duration {
	pause := min(f.start.holderLease(), longestPause)
	if f.promoted {
		pause += oldPrimaryLifetime
	}
	return pause + 1500*time.Millisecond
}

// commandLimit is how long an operator lets a command run.
func (f *facts) commandLimit() time.Duration { return 2 * f.patience() }
