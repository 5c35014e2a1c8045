package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/redfence/redfence/chaos/internal/history"
)

// rememberedSlots is how many slots a job promises to tell apart. Older ones count as taken.
const rememberedSlots = 64

// jobs judges the calls of one job. That its runs do not overlap is judged by their leases.
func (v *Verdict) jobs(calls []history.JobCall, h history.History) {
	slices.SortFunc(calls, func(a, b history.JobCall) int { return cmp.Compare(a.At, b.At) })
	runsOf, latestSlot := map[int64][]history.JobCall{}, int64(0)
	for _, call := range calls {
		earlier := runsOf[call.Slot]
		if call.Outcome != history.Skipped {
			v.repeats(earlier, call, h)
			runsOf[call.Slot], latestSlot = append(earlier, call), max(latestSlot, call.Slot)
			continue
		}
		// Once may skip a slot whose taker died before it started.
		done := slices.ContainsFunc(earlier, func(run history.JobCall) bool { return run.Outcome != history.Started })
		if call.Kind == history.Ensure && !done && latestSlot-call.Slot < rememberedSlots {
			v.find(Finding{
				Kind: SlotSkipped, Worker: call.Worker, From: call.At, Until: call.At,
				Detail: fmt.Sprintf("%s was told that slot %d of %q was done, and no run of it had succeeded", call.Worker, call.Slot, call.Name),
			})
		}
	}
}

func (v *Verdict) repeats(earlier []history.JobCall, run history.JobCall, h history.History) {
	for _, first := range earlier {
		// Ensure promises only not to repeat a recorded success. A run with the lower token was paused before its start.
		unpromised := run.Kind == history.Ensure && (first.Outcome != history.Finished || run.Token < first.Token)
		if !unpromised && !repeatExcused(first, run, h) {
			v.find(Finding{
				Kind: SlotRepeated, Worker: run.Worker, From: run.At, Until: run.At,
				Detail: fmt.Sprintf("%s ran slot %d of %q after %s had", run.Worker, run.Slot, run.Name, first.Worker),
			})
			return
		}
	}
}
