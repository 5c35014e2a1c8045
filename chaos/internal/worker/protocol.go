// Package worker is the process that takes locks in a chaos run. It reads a
// [Config] and then one [Order] after another as JSON, and writes a [Message]
// for everything that it does. It uses redfence only through the public API.
package worker

import (
	"time"

	"github.com/redfence/redfence/chaos/internal/history"
)

// Env is the environment variable that makes a process a worker.
const Env = "REDFENCE_CHAOS_WORKER"

// LabelPrefix comes before the worker's name, at the end of the value of each key that it sets.
const LabelPrefix = "worker="

// Lock is the lock that a worker uses.
type Lock int

// The locks. All but the first are there to fail.
const (
	Redfence     Lock = iota
	NoMembership      // redfence without its restart defence
	SingleNode        // SET NX PX on the first master
	HighestIncr       // textbook Redlock, with the highest INCR among the grants as its token
	NoClockCheck      // HighestIncr that counts the lease from the arrival of the grants
	NoExpiry          // HighestIncr whose keys stay until they are released
	Unordered         // redfence, taking several names one by one in the order given
	CountOnEach       // a semaphore that each master counts by itself
)

// Fence says which accesses carry the token to the guard.
type Fence int

// The fences.
const (
	Fenced Fence = iota
	WritesOnly
	Unfenced
)

// Config is the first thing that a worker reads.
type Config struct {
	Name    string
	Serial  int64 // keeps its IDs apart from those of other processes
	Clock   history.Clock
	Masters []string
	Store   string
	Lock    Lock
	Fence   Fence
	KeepSet bool // each write adds its ID to the resource's set
}

// Verb is what an order asks for.
type Verb string

// The verbs.
const (
	Acquire Verb = "acquire"
	Try     Verb = "try"
	Read    Verb = "read"
	Write   Verb = "write"
	Release Verb = "release"
	Work    Verb = "work"    // starts Load, which runs until the process ends
	Observe Verb = "observe" // reports the terms of an election, until the process ends
)

// Order is one step. Read, Write and Release are about the names last acquired.
type Order struct {
	Verb     Verb
	Names    []string
	Kind     history.LockKind // plain or MultiLock if empty
	Limit    int              // of a Limited lock
	JobSlot  int64            // of Once and Ensure, in units of JobPeriod
	Fails    bool             // the job reports a failure
	TTL      time.Duration
	Fixed    bool // the lease is not renewed
	MustKeep bool // a loss is recorded, and needs a fault to explain it
	Load     Load
}

// JobPeriod is the time between the slots of a job.
const JobPeriod = 500 * time.Millisecond

// Load is an endless series of updates: acquire, read, hold, write, release, rest.
type Load struct {
	Seed       uint64
	Goroutines int        // each makes a series of its own; one if 0
	Choices    [][]string // each update takes one of these sets of names
	Kind       history.LockKind
	Limit      int
	TTL        time.Duration
	FixedShare float64 // of the leases, which are not renewed
	MustKeep   bool
	Hold, Rest time.Duration // on average
}

// Message is something to record, or the reply to an order.
type Message struct {
	Leases   []history.Lease  `json:",omitempty"` // replace any earlier ones with their ID
	Accesses []history.Access `json:",omitempty"`
	Refusal  *history.Refusal `json:",omitempty"`
	Loss     *history.Loss    `json:",omitempty"`
	Job      *history.JobCall `json:",omitempty"` // replaces an earlier one with its ID
	Term     *history.Term    `json:",omitempty"`
	Reply    *Reply           `json:",omitempty"`
}

// Reply ends an order. OK is false for a refused acquire or a rejected access.
type Reply struct{ OK bool }
