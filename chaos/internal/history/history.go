// Package history holds what a chaos run records. It is plain data: the stage
// writes it, the checker judges it, and the report draws it.
//
// Every time is an offset from the start of the run, on a monotonic clock that
// all its processes share.
package history

import (
	"slices"
	"strconv"
	"time"

	"github.com/redfence/redfence/fencing"
)

// History is the record of one run.
type History struct {
	Workers  []string         `json:"workers"`
	Masters  []string         `json:"masters"`
	Leases   []Lease          `json:"leases"`
	Keys     []Key            `json:"keys"`
	Refusals []Refusal        `json:"refusals"`
	Losses   []Loss           `json:"losses"`
	Jobs     []JobCall        `json:"jobs"`
	Terms    []Term           `json:"terms"`
	Accesses []Access         `json:"accesses"`
	Faults   []Fault          `json:"faults"`
	Demands  []Demand         `json:"demands"`
	Whole    []time.Duration  `json:"whole_ns"` // when every master was seen to vote
	Final    map[string]Value `json:"final"`    // the resources at the end
	Ledger   Ledger           `json:"ledger,omitzero"`
	End      time.Duration    `json:"end_ns"`
}

// LockKind is the call that a lock is taken with.
type LockKind string

// The kinds of lock.
const (
	Plain    LockKind = "plain"
	Multi    LockKind = "MultiLock"
	Shared   LockKind = "Shared"
	Limited  LockKind = "WithLimit"
	Once     LockKind = "Once"
	Ensure   LockKind = "Ensure"
	Election LockKind = "election"
)

// Lease is the time for which a worker was told that it held a name.
type Lease struct {
	ID     int64         `json:"id"` // shared by names that were taken together
	Worker string        `json:"worker"`
	Name   string        `json:"name"`
	Kind   LockKind      `json:"kind"`
	Limit  int           `json:"limit,omitempty"` // of a Limited lock
	Slot   int           `json:"slot,omitempty"`
	Token  fencing.Token `json:"token"`
	Asked  time.Duration `json:"asked_ns"`
	From   time.Duration `json:"from_ns"`
	Until  time.Duration `json:"until_ns"`
}

// Resource names what the lease guards. Each slot of a limited lock has its own.
func (l Lease) Resource() string {
	if l.Kind == Limited {
		return l.Name + "/" + strconv.Itoa(l.Slot)
	}
	return l.Name
}

// JobCall is one call of Once or Ensure, as far as it got.
type JobCall struct {
	ID      int64         `json:"id"`
	Worker  string        `json:"worker"`
	Name    string        `json:"name"`
	Kind    LockKind      `json:"kind"`
	Slot    int64         `json:"slot"` // counts periods of the schedule
	Token   fencing.Token `json:"token"`
	Outcome JobOutcome    `json:"outcome"`
	Asked   time.Duration `json:"asked_ns"`
	At      time.Duration `json:"at_ns"` // when the job started, or the call returned without it
}

// JobOutcome is the last that was heard of a JobCall.
type JobOutcome string

// The outcomes.
const (
	Skipped   JobOutcome = "skipped"   // the call said that the slot was taken
	Started   JobOutcome = "started"   // and the job failed, or its worker died
	Succeeded JobOutcome = "succeeded" // the job did
	Finished  JobOutcome = "finished"  // and so did the call
)

// Term is a leader that an observer of an election was shown.
type Term struct {
	Observer int64         `json:"observer"`
	Worker   string        `json:"worker"`
	Name     string        `json:"name"`
	Term     fencing.Token `json:"term"`
	At       time.Duration `json:"at_ns"`
}

// Key is the time for which a master was seen to hold a worker's lock. It is drawn, and not judged.
type Key struct {
	Master string        `json:"master"`
	Worker string        `json:"worker"`
	From   time.Duration `json:"from_ns"`
	Until  time.Duration `json:"until_ns"`
}

// Refusal is an acquire that failed.
type Refusal struct {
	Worker string        `json:"worker"`
	Reason string        `json:"reason"`
	At     time.Duration `json:"at_ns"`
}

// Loss is the end of a renewed lock that its worker meant to keep.
type Loss struct {
	Worker string        `json:"worker"`
	Name   string        `json:"name"`
	Reason string        `json:"reason"`
	TTL    time.Duration `json:"ttl_ns"`
	At     time.Duration `json:"at_ns"`
}

// Access is a read or a write of the resource of a lease.
type Access struct {
	ID       int64         `json:"id"` // shared by the parts of one atomic write
	Worker   string        `json:"worker"`
	Name     string        `json:"name"`
	Token    fencing.Token `json:"token"`
	Write    bool          `json:"write"`
	Fenced   bool          `json:"fenced"`
	Rejected bool          `json:"rejected"`
	// Version is the ID of the write that a read saw, or that a write was
	// computed from. It is 0 for the first value.
	Version int64 `json:"version"`
	// Acknowledged is false if the worker died before it saw the reply. The
	// outcome is then the store's word, and Return the time it was applied.
	Acknowledged bool          `json:"acknowledged"`
	Call         time.Duration `json:"call_ns"`
	Return       time.Duration `json:"return_ns"`
}

// IsUpdate reports whether a is a write that its worker saw succeed.
func (a Access) IsUpdate() bool { return a.Write && !a.Rejected && a.Acknowledged }

// Value is the content of a resource.
type Value struct {
	Version int64   `json:"version"`
	Amount  int64   `json:"amount"`
	Set     []int64 `json:"set,omitempty"`
}

// Ledger names resources whose amounts must add up to Total.
type Ledger struct {
	Accounts []string `json:"accounts"`
	Total    int64    `json:"total"`
}

// Demand says that so many updates must be acknowledged within a span, and
// that each of some names must be granted in it, and not only to readers.
type Demand struct {
	Updates int           `json:"updates"`
	Names   []string      `json:"names,omitempty"`
	From    time.Duration `json:"from_ns"`
	Until   time.Duration `json:"until_ns"`
}

// Met reports whether accesses hold enough updates.
func (d Demand) Met(accesses []Access) bool {
	updates := map[int64]bool{}
	for _, a := range accesses {
		if a.IsUpdate() && a.Call >= d.From && a.Return <= d.Until {
			updates[a.ID] = true
		}
		if len(updates) >= d.Updates {
			break
		}
	}
	return len(updates) >= d.Updates
}

// FaultKind is a way to break something.
type FaultKind string

// The kinds of fault.
const (
	WorkerPaused    FaultKind = "worker paused"
	WorkerKilled    FaultKind = "worker killed"
	MasterPaused    FaultKind = "master paused"
	MasterKilled    FaultKind = "master killed"
	RestartEmpty    FaultKind = "restart empty"
	RestartSnapshot FaultKind = "restart from snapshot"
	RestartAOF      FaultKind = "restart from AOF"
	Flush           FaultKind = "flush"
	Eviction        FaultKind = "eviction"
	ReplicaLag      FaultKind = "replica lags"
	Failover        FaultKind = "failover"
	ClockForward    FaultKind = "clock forward"
	ClockBack       FaultKind = "clock back"
	Partition       FaultKind = "partition"
	Delay           FaultKind = "delay"
	SilentDrop      FaultKind = "silent drop"
	SplitFailover   FaultKind = "split failover"
	WrongAddress    FaultKind = "wrong address"
	Resize          FaultKind = "resize"
)

// StopsVoting reports whether a fault of this kind keeps the master that it
// targets from voting, possibly until it has been repaired.
func (k FaultKind) StopsVoting() bool {
	return k == MasterPaused || k == MasterKilled || k.EndsMembership()
}

// EndsMembership reports whether the master may have lost data, and so needs a repair.
func (k FaultKind) EndsMembership() bool {
	return slices.Contains([]FaultKind{RestartEmpty, RestartSnapshot, RestartAOF, Flush, Failover, SplitFailover}, k)
}

// Fault is something that the harness did to a worker or a master.
type Fault struct {
	Kind      FaultKind     `json:"kind"`
	Target    string        `json:"target"`
	Masters   []string      `json:"masters,omitempty"` // those that it keeps a worker from
	Label     string        `json:"label"`
	Landed    bool          `json:"landed"`              // its effect was seen
	Imitation string        `json:"imitation,omitempty"` // what was done in its place
	From      time.Duration `json:"from_ns"`
	Until     time.Duration `json:"until_ns"`
}
