package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redfence/redfence/internal/jobs/record"
	"github.com/redfence/redfence/redlock"
)

// Horizon is the time from which a slot is ahead of the clock. Hosts may start a little early.
func Horizon(now time.Time) time.Time { return now.Add(time.Minute) }

// Ahead counts the slots of job that are ahead of the clock.
func Ahead(job redlock.Job, now time.Time) int {
	past, _ := slices.BinarySearchFunc(job.Slots, Horizon(now), time.Time.Compare)
	return len(job.Slots) - past
}

// ResetCommand is the shell's line that forgets those slots.
func ResetCommand(job string) string { return "redfence slots --reset " + Argument(job) }

// Argument is a name as the last word of a shell's line.
func Argument(name string) string {
	quoted := "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
	if strings.HasPrefix(name, "-") {
		return "-- " + quoted
	}
	return quoted
}

func (r *report) jobs(facts Facts) {
	if facts.jobsErr != nil {
		r.add(Warning, "slots", "the jobs' records were not checked: "+facts.jobsErr.Error(), "Run `redfence slots` once the rest is put right.")
	}
	for _, job := range facts.jobs {
		ahead := Ahead(job, facts.jobsRead)
		if ahead == 0 {
			continue
		}
		severity, effect := Warning, "will be skipped when their time comes"
		if ahead == record.Remembered {
			severity, effect = Problem, "keep it from running"
		}
		latest := job.Slots[len(job.Slots)-1].UTC().Format(time.RFC3339)
		r.add(severity, "slots", fmt.Sprintf("the job %q has slots ahead of this machine's clock, up to %s, which %s", job.Name, latest, effect),
			"Put right the clock of the host that ran them, then run: "+ResetCommand(job.Name))
	}
}
