package simulation

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const quickSchedules = 2000

var (
	schedules = flag.Uint64("schedules", quickSchedules, "how many schedules TestPromisesHold plays")
	seedFlag  = flag.Uint64("seed", 1, "the first seed of TestPromisesHold, and the seed of TestReplay")
	flawFlag  = flag.String("flaw", "", "the flaw that TestReplay plays with")
)

// flaws lists each flaw with the promise that it must be seen to break.
var flaws = map[Flaw]Promise{
	NoSecondRound:     TokensRise,
	VoteWithoutMoving: TokensRise,
	NoWait:            OneHolder,
	NoLockCopy:        OneHolder,
	ReusedID:          OneHolder,
	LateCopy:          OneHolder,
	NoSecondRead:      OneHolder,
	ShortRecover:      OneHolder,
	NoFloor:           TokensSurvive,
	NoRecordCopy:      SlotRunsOnce,
}

var milestones = []Milestone{
	OneRound, TwoRounds, MoreRounds, TokenAfterRuin, Extended, Resumed, SlotRun, SlotTaken,
	Duplicate, Pause, EarlyExpiry, EmptyRestart, OldSnapshot, Flush,
	Found, Adopt, Rejoin, Recover, ForcedRecover, CopiedLock, CopiedRecord, BlockedKey, StaleStep,
	// These show that the promises do need their conditions.
	ExcusedOverlap, ExcusedToken, ExcusedRerun,
}

func TestPromisesHold(t *testing.T) {
	t.Parallel()
	reached, bySize := map[Milestone]int{}, map[int]map[Milestone]int{1: {}, 2: {}, 3: {}, 4: {}, 5: {}}
	for seed := *seedFlag; seed < *seedFlag+*schedules; seed++ {
		result := Run(seed, Sound, nil)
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
	const limit = 20_000 // ten times what the rarest needs on average
	for flaw, promise := range flaws {
		t.Run(string(flaw), func(t *testing.T) {
			for seed := uint64(1); seed <= limit; seed++ {
				if v := Run(seed, flaw, nil).Violation; v != nil && v.Promise == promise {
					t.Logf("seed %d: %v", seed, v)
					require.Nil(t, Run(seed, Sound, nil).Violation, "the flaw must be the cause")
					return
				}
			}
			t.Fatalf("%s held in %d schedules", promise, limit)
		})
	}
}

func TestASeedFixesTheWholeSchedule(t *testing.T) {
	t.Parallel()
	var previous string
	for seed := range uint64(20) {
		var first, second strings.Builder
		traced := Run(seed, Sound, &first)
		Run(seed, Sound, &second)
		require.Equal(t, first.String(), second.String())
		require.Equal(t, Run(seed, Sound, nil), traced, "tracing changed the schedule")
		_, steps, _ := strings.Cut(first.String(), "\n")
		require.NotEqual(t, previous, steps)
		previous = steps
	}
}

// TestReplay plays one schedule, and with -v prints every step of it.
func TestReplay(t *testing.T) {
	flaw := Flaw(*flawFlag)
	if flaw != Sound {
		require.Contains(t, flaws, flaw, "-flaw names no flaw")
	}
	var trace strings.Builder
	result := Run(*seedFlag, flaw, &trace)
	if testing.Verbose() {
		_, err := os.Stdout.WriteString(trace.String())
		require.NoError(t, err)
	}
	if result.Violation != nil {
		t.Fatal(result.Violation)
	}
}
