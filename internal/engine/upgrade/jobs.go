package upgrade

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/step"
	"github.com/redfence/redfence/internal/jobs/record"
)

// jobsInAStep keeps a step within a page, since a job of format 1 has at most 16 KiB.
const jobsInAStep = 8

// convertJobs rewrites those of keys that are jobs' records.
func convertJobs(ctx context.Context, masters step.Membership, index int, keys []string) error {
	keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		return masters.Layout().RecordKey(masters.Layout().ParseRecordKey(key)) != key || strings.Contains(key, script.Reserved+"forced:")
	})
	for page := range slices.Chunk(keys, jobsInAStep) {
		fields, err := masters.Run(ctx, index, script.Step{Of: steps(), Name: "read_jobs", Keys: page})
		if err != nil {
			return err
		}
		writing := script.Step{Of: steps(), Name: "write_jobs", Keys: page}
		for job := range slices.Chunk(fields, 5) {
			writing.Args = append(writing.Args, oldJob{history: job[0], started: job[1], succeeded: job[2], failed: job[3], schedules: job[4]}.convert())
		}
		if _, err := masters.Run(ctx, index, writing); err != nil {
			return err
		}
	}
	return nil
}

// oldJob is the hash of a job in format 1.
type oldJob struct {
	// history has slot=caller pairs, oldest first, in Unix nanoseconds.
	history string
	// Each of these notes has a run's token, a space, and JSON.
	started, succeeded, failed string
	// schedules has four words for each: its ID, when it began, its next due time, and
	// the time up to which due times were given up. These are Unix milliseconds.
	schedules string
}

// convert reads no clock, so that masters with the same hash get the same value. A history that is damaged stays as it is.
func (j oldJob) convert() string {
	done, ok := readHistory(j.history)
	if !ok {
		return j.history
	}
	r := record.Record{Seen: 1, Done: done, Runs: j.runs()}
	for _, run := range r.Runs {
		r.Seen = max(r.Seen, run.Start)
	}
	for words := range slices.Chunk(strings.Fields(j.schedules), 4) {
		var id string
		var began, due, givenUp int64
		if _, err := fmt.Sscan(strings.Join(words, " "), &id, &began, &due, &givenUp); err != nil {
			continue
		}
		entered := record.At(time.UnixMilli(max(began, givenUp)))
		if done.Line != nil {
			entered = max(entered, *done.Line-1)
		}
		r.Schedules = append(r.Schedules, record.Schedule{ID: id, Entered: entered, Awaited: record.At(time.UnixMilli(due))})
		r.Seen = max(r.Seen, entered)
	}
	if done.IsZero() && len(r.Runs)+len(r.Schedules) == 0 {
		return ""
	}
	return r.String()
}

// readHistory also finds the line below which lie all the slots that the history has dropped (Jobs).
//
// A history that is not full has a pair of the caller "line" just under it. In a full one, one caller has the line and the
// first slot after its name. If there is none, or the first slot is another by now, an earlier release has dropped more since.
func readHistory(text string) (done record.Done, ok bool) {
	pairs := strings.Fields(text)
	var first record.Time
	var suffix []string
	for i, pair := range pairs {
		number, caller, _ := strings.Cut(pair, "=")
		slot, err := strconv.ParseInt(number, 10, 64)
		if err != nil || caller == "" {
			return done, false
		}
		if i == 0 {
			first = record.Time(slot)
		}
		parts := strings.Split(caller, "<")
		if len(parts) == 3 && parts[2] == strconv.FormatInt(int64(first), 10) {
			suffix = parts
		}
		if caller == "line" {
			done = record.Done{Line: new(record.Time(slot + 1))}
		} else {
			done.Times = append(done.Times, record.Time(slot))
		}
	}
	if done.Line == nil && len(pairs) >= record.Remembered {
		done.Line = &first
		if suffix != nil {
			if line, err := strconv.ParseInt(suffix[1], 10, 64); err == nil {
				done.Line = new(record.Time(line))
			}
		}
	}
	return done, true
}

// runs returns the runs that have notes, in the order of their tokens.
func (j oldJob) runs() (runs []record.Run) {
	byToken := map[int64]record.Run{}
	// The end of a run replaces its start.
	for _, note := range []struct {
		text   string
		result record.Result
	}{{j.started, ""}, {j.failed, record.Failed}, {j.succeeded, record.Succeeded}} {
		var o struct {
			Due, Start, End     time.Time
			Host, Holder, Error string
			PID, Tries          int
			ExitStatus          int `json:"exit_status"`
		}
		number, text, _ := strings.Cut(note.text, " ")
		token, err := strconv.ParseInt(number, 10, 64)
		if err != nil || json.Unmarshal([]byte(text), &o) != nil {
			continue
		}
		run := record.Run{
			Due: record.At(o.Due), Start: record.At(o.Start), Host: o.Host, PID: o.PID, Holder: o.Holder,
			Tries: o.Tries, Result: note.result, Error: record.ErrorText(o.Error), ExitStatus: o.ExitStatus,
		}
		if !o.End.IsZero() {
			run.End = record.At(o.End)
		}
		byToken[token] = run
	}
	for _, token := range slices.Sorted(maps.Keys(byToken)) {
		runs = append(runs, byToken[token])
	}
	return runs
}
