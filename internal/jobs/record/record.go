// Package record is all that is known of a job, and every decision about it. It does no I/O
// and reads no clock: a record and the time go in, and out come the next record and what to run.
//
// Package jobs keeps a record in a register, so each of these changes is made to the latest one.
package record

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"
)

// Time is Unix nanoseconds.
type Time int64

// At is t as a Time. It stops at the years 1678 and 2262, where UnixNano would wrap around.
func At(t time.Time) Time { return Time(t.Sub(time.Unix(0, 0))) }

// Time is t in the local zone.
func (t Time) Time() time.Time { return time.Unix(0, int64(t)) }

// Add is d later than t.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

func (t Time) String() string { return t.Time().UTC().Format(time.RFC3339Nano) }

// Record is a job. Each of its lists has a limit, and a healthy job's has about a kilobyte.
type Record struct {
	// Seen is the time of the latest change, and is 0 only for a job that does not exist.
	Seen      Time       `json:"seen"`
	Schedules []Schedule `json:"schedules,omitempty"`
	Done      Done       `json:"done,omitzero"`
	// Owed is in the order of the due times. Only an instance of Run enters them, and an operator.
	Owed []Owed `json:"owed,omitempty"`
	// Skipped has the latest times that an operator has said are not to run.
	Skipped []Time `json:"skipped,omitempty"`
	// Runs has the recent runs, oldest first, and always the last success and the last failure.
	Runs   []Run `json:"runs,omitempty"`
	Paused bool  `json:"paused,omitempty"`
	// Steered is when the job was last paused or resumed.
	Steered Time `json:"steered,omitempty"`
	Gap     Gap  `json:"gap,omitzero"`
}

// Schedule is one of a job's schedules. It has two during a deploy.
type Schedule struct {
	ID   string `json:"id"`
	Text string `json:"text,omitempty"`
	// Crontab says that something else starts the runs, so the other fields do not apply.
	Crontab bool `json:"crontab,omitempty"`
	// Entered is the time up to which its due times have been dealt with, or entered in Owed.
	Entered Time `json:"entered,omitempty"`
	// Awaited is the next due time that its instances wait for.
	Awaited Time `json:"awaited,omitempty"`
	// Lapsed says that none came for that time, while an instance with another schedule was there.
	Lapsed bool `json:"lapsed,omitempty"`
}

// Owed is a due time that has yet to succeed.
type Owed struct {
	Due Time `json:"due"`
	// Tries counts the runs that have started, on all instances together.
	Tries int `json:"tries,omitempty"`
	// Ready is when the next one may start.
	Ready Time `json:"ready,omitempty"`
	// Asked is when an operator asked for it, if one did.
	Asked Time `json:"asked,omitempty"`
}

// Result is how a run has ended. It is empty while nobody has seen it end.
type Result string

// The results. A run is Unfinished if the next holder of the job's lock has found it without an end.
const (
	Succeeded   Result = "succeeded"
	Failed      Result = "failed"
	Unfinished  Result = "never finished"
	Interrupted Result = "interrupted"
)

// Run is one try of a due time.
type Run struct {
	Due   Time   `json:"due"`
	Start Time   `json:"start"`
	End   Time   `json:"end,omitempty"`
	Host  string `json:"host"`
	PID   int    `json:"pid"`
	// Holder is the ID of the run's lock, which no other run has.
	Holder string `json:"holder"`
	// Schedule is the ID of the schedule under which a crontab started it, if one did.
	Schedule   string `json:"schedule,omitempty"`
	Tries      int    `json:"tries"`
	Result     Result `json:"result,omitempty"`
	Error      string `json:"error,omitempty"`
	ExitStatus int    `json:"exit_status,omitempty"`
}

// Exists reports whether the job has a record.
func (r *Record) Exists() bool { return r.Seen != 0 }

// Parse reads the result of String.
func Parse(text string) (r Record, err error) {
	if text != "" && json.Unmarshal([]byte(text), &r) != nil {
		return Record{}, errors.New("the job's record is damaged, and `redfence job delete` removes it")
	}
	return r, nil
}

// String is empty for a job that does not exist.
func (r *Record) String() string {
	if !r.Exists() {
		return ""
	}
	// Marshal cannot fail, since the value has only numbers and strings.
	text, _ := json.Marshal(r)
	return string(text)
}

// ScheduleOf returns the schedule with this ID, or nil.
func (r *Record) ScheduleOf(id string) *Schedule {
	return find(r.Schedules, func(s Schedule) bool { return s.ID == id })
}

// IsAwaited reports whether the job is one of Run, whose instances come by themselves for what is owed.
func (r *Record) IsAwaited() bool {
	return slices.ContainsFunc(r.Schedules, func(s Schedule) bool { return !s.Crontab })
}

// LastRun returns the latest of the recent runs that is wanted, or nil.
func (r *Record) LastRun(wanted func(Run) bool) *Run {
	for i := range slices.Backward(r.Runs) {
		if wanted(r.Runs[i]) {
			return &r.Runs[i]
		}
	}
	return nil
}

// IsSuccess reports whether the run has succeeded.
func (run Run) IsSuccess() bool { return run.Result == Succeeded }

// IsFailure counts a crash as a failure, and not a shutdown.
func (run Run) IsFailure() bool { return run.Result == Failed || run.Result == Unfinished }

// IsOpen reports whether the run is under way, or has crashed and nobody has noticed yet.
func (run Run) IsOpen() bool { return run.Result == "" }

func (r *Record) owed(due Time) *Owed {
	return find(r.Owed, func(o Owed) bool { return o.Due == due })
}

// owe replaces what was owed for the same time.
func (r *Record) owe(o Owed) {
	r.settle(o.Due)
	at, _ := slices.BinarySearchFunc(r.Owed, o.Due, func(o Owed, due Time) int { return cmp.Compare(o.Due, due) })
	r.Owed = slices.Insert(r.Owed, at, o)
}

func (r *Record) settle(due Time) {
	r.Owed = slices.DeleteFunc(r.Owed, func(o Owed) bool { return o.Due == due })
}

// addSchedule makes room by dropping the schedule that was added first.
func (r *Record) addSchedule(s Schedule) *Schedule {
	const mostSchedules = 8
	r.Schedules = append(slices.DeleteFunc(r.Schedules, func(old Schedule) bool { return old.ID == s.ID }), s)
	r.Schedules = last(r.Schedules, mostSchedules)
	return &r.Schedules[len(r.Schedules)-1]
}

func find[T any](items []T, wanted func(T) bool) *T {
	if at := slices.IndexFunc(items, wanted); at >= 0 {
		return &items[at]
	}
	return nil
}

func last[T any](items []T, count int) []T { return items[max(0, len(items)-count):] }
