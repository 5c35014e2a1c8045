package simulation

// Milestone is something that a schedule can reach. The tests count them, since
// schedules in which nothing happens keep every promise.
type Milestone string

// Locks and jobs.
const (
	OneRound       Milestone = "token in one round"
	TwoRounds      Milestone = "token in two rounds"
	MoreRounds     Milestone = "token in more rounds"
	TokenAfterRuin Milestone = "token after a lost majority"
	Extended       Milestone = "extension"
	Resumed        Milestone = "hand-over"
	SlotRun        Milestone = "slot run"
	SlotTaken      Milestone = "slot found taken"
)

// Faults.
const (
	Duplicate    Milestone = "duplicate"
	Pause        Milestone = "pause"
	Absence      Milestone = "master cut off"
	EarlyExpiry  Milestone = "early expiry"
	EmptyRestart Milestone = "empty restart"
	OldSnapshot  Milestone = "old snapshot"
	Flush        Milestone = "flush"
)

// Admissions, and the steps before them.
const (
	Found         Milestone = "found"
	Adopt         Milestone = "adopt"
	Rejoin        Milestone = "rejoin"
	Recover       Milestone = "recover"
	ForcedRecover Milestone = "forced recover"
	CopiedLock    Milestone = "lock copied"
	CopiedRecord  Milestone = "record copied"
	BlockedKey    Milestone = "key blocked"
	StaleStep     Milestone = "stale step refused"
)

// Promises that broke after their conditions had.
const (
	ExcusedOverlap Milestone = "two holders outside the conditions"
	ExcusedToken   Milestone = "token fell outside the conditions"
	ExcusedRerun   Milestone = "slot rerun outside the conditions"
)
