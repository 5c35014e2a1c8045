package simulation

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const quickSchedules = 3000

var (
	schedules = flag.Uint64("schedules", quickSchedules, "how many schedules TestPromisesHold plays")
	seedFlag  = flag.Uint64("seed", 0, "the first seed of TestPromisesHold, and the seed of TestReplay")
	flawFlag  = flag.String("flaw", "", "the flaw that TestReplay plays with")
)

// flaws lists each flaw with the promise that it must be seen to break.
// The search starts at a seed that has shown it, and goes on if the schedules have changed.
var flaws = map[Flaw]struct {
	promise Promise
	seed    uint64
}{
	NoSecondRound:     {TokensRise, 29},
	VoteWithoutMoving: {TokensRise, 129},
	NoWait:            {OneHolder, 236},
	NoLockCopy:        {OneHolder, 14},
	ReusedID:          {OneHolder, 39},
	LateCopy:          {OneHolder, 1556},
	NoSecondRead:      {OneHolder, 435},
	ShortRecover:      {OneHolder, 4790},
	NoFloor:           {TokensSurvive, 1},
	NoRecordCopy:      {SlotRunsOnce, 8948},
}

var milestones = []Milestone{
	OneRound, TwoRounds, MoreRounds, TokenAfterRuin, Extended, Resumed, SlotRun, SlotTaken,
	Duplicate, Pause, Absence, EarlyExpiry, EmptyRestart, OldSnapshot, Flush,
	Found, Adopt, Rejoin, Recover, ForcedRecover, CopiedLock, CopiedRecord, BlockedKey, StaleStep,
	// These show that the promises do need their conditions.
	ExcusedOverlap, ExcusedToken, ExcusedRerun,
}

func newSimulator(t *testing.T) *Simulator {
	sim := &Simulator{}
	t.Cleanup(sim.Close)
	return sim
}

func TestPromisesHold(t *testing.T) {
	t.Parallel()
	sim := newSimulator(t)
	reached, bySize := map[Milestone]int{}, map[int]map[Milestone]int{1: {}, 2: {}, 3: {}, 4: {}, 5: {}}
	for i := range *schedules {
		seed := max(*seedFlag, 1) + i
		result := sim.Run(seed, Sound, nil)
		if result.Violation != nil {
			t.Fatalf("%v\nreplay: go test ./internal/simulation -run Replay -seed %d -v", result.Violation, seed)
		}
		for milestone, count := range result.Reached {
			reached[milestone] += count
			bySize[result.Masters][milestone] += count
		}
	}
	for _, milestone := range milestones {
		t.Logf("%10d  %s", reached[milestone], milestone)
	}
	if *schedules < quickSchedules {
		return // too few to expect the rare ones
	}
	for _, milestone := range milestones {
		assert.Positive(t, reached[milestone], "no schedule reached %q", milestone)
	}
	for n, reached := range bySize {
		expected := []Milestone{OneRound, Found, Recover, TokenAfterRuin, SlotRun, SlotTaken}
		if n > 1 {
			expected = append(expected, TwoRounds, Rejoin, CopiedLock, CopiedRecord)
		}
		for _, milestone := range expected {
			assert.Positive(t, reached[milestone], "no schedule on %d masters reached %q", n, milestone)
		}
	}
}

func TestEveryFlawIsFound(t *testing.T) {
	t.Parallel()
	sim := newSimulator(t)
	const limit = 100_000
	for flaw, want := range flaws {
		t.Run(string(flaw), func(t *testing.T) {
			for seed := want.seed; seed < want.seed+limit; seed++ {
				if v := sim.Run(seed, flaw, nil).Violation; v != nil && v.Promise == want.promise {
					t.Logf("seed %d: %v", seed, v)
					require.Nil(t, sim.Run(seed, Sound, nil).Violation, "the flaw must be the cause")
					return
				}
			}
			t.Fatalf("%s held in %d schedules", want.promise, limit)
		})
	}
}

func TestASeedFixesTheWholeSchedule(t *testing.T) {
	t.Parallel()
	sim := newSimulator(t)
	var previous string
	for seed := range uint64(20) {
		var first, second strings.Builder
		traced := sim.Run(seed, Sound, &first)
		sim.Run(seed, Sound, &second)
		require.Equal(t, first.String(), second.String())
		require.Equal(t, sim.Run(seed, Sound, nil), traced, "tracing changed the schedule")
		_, steps, _ := strings.Cut(first.String(), "\n")
		require.NotEqual(t, previous, steps)
		previous = steps
	}
}

// TestReplay plays one schedule, and prints every step of it if -seed chose it.
func TestReplay(t *testing.T) {
	flaw := Flaw(*flawFlag)
	if flaw != Sound {
		require.Contains(t, flaws, flaw, "-flaw names no flaw")
	}
	var trace strings.Builder
	result := newSimulator(t).Run(*seedFlag, flaw, &trace)
	if *seedFlag != 0 {
		_, err := os.Stdout.WriteString(trace.String())
		require.NoError(t, err)
	}
	if result.Violation != nil {
		t.Fatal(result.Violation)
	}
}
