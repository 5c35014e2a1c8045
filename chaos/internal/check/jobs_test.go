package check

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/fencing"
)

func TestWhenASlotMayBeRepeatedOrSkipped(t *testing.T) {
	// Call i, from 0, is made at 100i and starts or is skipped at 100i+10.
	call := func(slot int64, token fencing.Token, outcome history.JobOutcome) history.JobCall {
		return history.JobCall{Name: "job", Slot: slot, Token: token, Outcome: outcome}
	}
	wiped := func(master string, at time.Duration) history.Fault {
		return history.Fault{Kind: history.RestartEmpty, Target: master, From: at, Until: at + 1}
	}
	restarted := func(master string, at time.Duration) history.Fault {
		return history.Fault{Kind: history.RestartAOF, Target: master, From: at, Until: at + 1}
	}
	type calls = []history.JobCall
	type faults = []history.Fault
	failed, succeeded, finished := call(1, 5, history.Started), call(1, 5, history.Succeeded), call(1, 5, history.Finished)
	again, skipped := call(1, 6, history.Finished), call(1, 0, history.Skipped)
	repeat, skip := []Kind{SlotRepeated}, []Kind{SlotSkipped}
	for name, c := range map[string]struct {
		calls        calls
		faults       faults
		once, ensure []Kind
	}{
		"two slots":                         {calls{finished, call(2, 6, history.Finished)}, nil, nil, nil},
		"a finished slot runs again":        {calls{finished, again}, nil, repeat, repeat},
		"a failed one does":                 {calls{failed, again}, nil, repeat, nil},
		"one whose record may have failed":  {calls{succeeded, again}, nil, repeat, nil},
		"an older holder starts late":       {calls{finished, call(1, 4, history.Succeeded)}, nil, repeat, nil},
		"a clock jumps in between":          {calls{finished, again}, faults{jumpAt(30)}, repeat, nil},
		"a minority loses its data":         {calls{finished, again}, faults{wiped("M1", 30)}, repeat, repeat},
		"a majority does at once":           {calls{finished, again}, faults{wiped("M1", 30), wiped("M2", 40)}, nil, nil},
		"a majority restarts with its data": {calls{finished, again}, faults{restarted("M1", 30), restarted("M2", 40)}, repeat, repeat},
		"a majority does in turn":           {calls{finished, again}, faults{wiped("M1", 30), wiped("M2", 60)}, repeat, repeat},
		"a majority does afterwards":        {calls{finished, again}, faults{wiped("M1", 130), wiped("M2", 140)}, repeat, repeat},
		"a slot is skipped after a success": {calls{succeeded, skipped}, nil, nil, nil},
		"after a failure":                   {calls{failed, skipped}, nil, nil, skip},
		"before any run":                    {calls{skipped, finished}, nil, nil, skip},
		"when it is still remembered":       {calls{call(64, 5, history.Finished), skipped}, nil, nil, skip},
		"when it is too old for that":       {calls{call(65, 5, history.Finished), skipped}, nil, nil, nil},
	} {
		for kind, want := range map[history.LockKind][]Kind{history.Once: c.once, history.Ensure: c.ensure} {
			h := history.History{Masters: []string{"M1", "M2", "M3"}, Whole: []time.Duration{50}, Faults: c.faults, End: 200}
			for i, call := range c.calls {
				call.Kind, call.Asked, call.At = kind, time.Duration(100*i), time.Duration(100*i+10)
				h.Jobs = append(h.Jobs, call)
			}
			require.Equal(t, want, kinds(Judge(h, 0)), "%s: %s", kind, name)
		}
	}
}
