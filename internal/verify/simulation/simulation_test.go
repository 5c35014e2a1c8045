package simulation

import (
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/verify/promise"
)

const defaultSchedules = 320

var (
	schedules = flag.Int("schedules", defaultSchedules, "about how many schedules to play, if every scenario runs")
	seedList  = flag.String("seeds", "", "seeds to play first in each scenario, with commas between")
	repeats   = flag.Int("repeat", 1, "how often to play each of -seeds")
	firstSeed = flag.Uint64("from", 1, "the first seed of each scenario")
	traceDir  = flag.String("save", "", "a directory for the traces of violations; the run then goes on after one")
	showTrace = flag.Bool("trace", false, "print the trace of schedules that pass too")
	wire      = flag.Bool("wire", false, "trace every command and reply")
	replays   = flag.Int("replays", 0, "how many seeds of each scenario TestReplay plays twice")
)

func TestMain(m *testing.M) {
	logging.Disable()
	slog.SetDefault(slog.New(slog.DiscardHandler))
	debug.SetGCPercent(800) // the heap is tiny, and collecting it would be much of the work
	os.Exit(m.Run())
}

func play(t *testing.T, s Scenario, seed uint64) (result Result) {
	stuck := time.AfterFunc(time.Minute, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprintf("%s, seed %d: the virtual clock stands still: a goroutine spins, or waits for a mutex that is held across a wait", s.Name, seed))
	})
	defer stuck.Stop()
	defer func() {
		if cause := recover(); cause != nil {
			debug.SetTraceback("all")
			panic(fmt.Sprintf("%s, seed %d: %v", s.Name, seed, cause))
		}
	}()
	synctest.Test(t, func(*testing.T) { result = s.Play(seed, *wire) })
	return result
}

func seedsOf(t *testing.T, s Scenario) (seeds []uint64) {
	for text := range strings.FieldsFuncSeq(*seedList, func(r rune) bool { return r == ',' || r == ' ' }) {
		seed, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			t.Fatalf("-seeds: %q is not a number", text)
		}
		seeds = append(seeds, slices.Repeat([]uint64{seed}, max(*repeats, 1))...)
	}
	weights := 0
	for _, other := range Scenarios {
		weights += other.Weight
	}
	for i := range (*schedules*s.Weight + weights - 1) / weights {
		seeds = append(seeds, *firstSeed+uint64(i))
	}
	return seeds
}

// milestones must each be reached by the schedules of a full run.
var milestones = []Milestone{
	"Acquire", "TryAcquire", "Do", "Extend", "re-entry", "TryEach", "multilock", "Resume", "Once", "slot found taken",
	"ForceRelease", "ForceRecover", "List", "close", "crash", "stale write refused",
	"requests held", "replies held", "refused", "reset", "silent drop", "broken connection", "late request", "pause", "freeze",
	"overload", "narrow link", "writes refused", "lock's key evicted", "readers' key evicted", "slot's key evicted", "other key evicted",
	"clock set back", "clock set forward", "empty restart", "restart from a snapshot", "flush", "promotion", "demotion",
	"split failover", "readers together", "further slot", "Resize", "resizer killed", "Ensure", "election", "leader observed", "Shutdown",
	"a forced holder uses up its lease", "parked acquire", "parked acquire woken",
	excused(promise.GroupUntraced), excused(promise.LeaseUntraced),
}

func TestSchedules(t *testing.T) {
	if testing.Short() {
		*schedules = defaultSchedules / 4
	}
	var mu sync.Mutex
	var failed atomic.Bool
	reached, scenarios, played := map[Milestone]int{}, 0, 0
	t.Cleanup(func() {
		t.Logf("%d schedules reached %v", played, reached)
		if scenarios == len(Scenarios) && *schedules >= defaultSchedules && !t.Failed() {
			assert.Subset(t, slices.Collect(maps.Keys(reached)), milestones)
		}
	})
	for _, s := range Scenarios {
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			onTarget := 0
			for _, seed := range seedsOf(t, s) {
				if failed.Load() {
					t.Skip("another scenario has failed")
				}
				result := play(t, s, seed)
				switch trace := strings.Join(result.Trace, "\n"); {
				case len(result.Violations) == 0:
				case *traceDir != "":
					t.Errorf("seed %d violates %v", seed, result.Violations[0])
					require.NoError(t, os.WriteFile(filepath.Join(*traceDir, fmt.Sprintf("%s-%d.txt", s.Name, seed)), []byte(trace), 0o600))
				default:
					failed.Store(true)
					t.Fatalf("\n%s\n\nseed %d violates %v\nreplay: go test ./internal/verify/simulation -run 'Schedules/^%s$' -schedules 0 -seeds %d -repeat 20",
						trace, seed, result.Violations[0], s.Name, seed)
				}
				if *showTrace {
					t.Logf("seed %d\n%s", seed, strings.Join(result.Trace, "\n"))
				}
				onTarget += min(result.Reached[OnTarget], 1)
				mu.Lock()
				for milestone, count := range result.Reached {
					reached[milestone] += count
				}
				played++
				mu.Unlock()
			}
			if *schedules >= defaultSchedules {
				assert.Positive(t, onTarget, "no schedule brought about what the scenario is for")
			}
			mu.Lock()
			scenarios++
			mu.Unlock()
		})
	}
}

// withoutSeats drops the rosters, whose order follows the masters' random nonces.
func withoutSeats(trace []string) []string {
	return slices.DeleteFunc(trace, func(line string) bool { return strings.Contains(line, ": seating ") })
}

func TestReplay(t *testing.T) {
	if *replays == 0 {
		t.Skip("-replays N measures how often a seed repeats its schedule")
	}
	for _, s := range Scenarios {
		t.Run(s.Name, func(t *testing.T) {
			sameTrace, sameVerdict := 0, 0
			for seed := range uint64(*replays) {
				first, second := play(t, s, seed), play(t, s, seed)
				if slices.Equal(withoutSeats(first.Trace), withoutSeats(second.Trace)) {
					sameTrace++
				}
				if slices.EqualFunc(first.Violations, second.Violations, func(a, b Violation) bool { return a.Check == b.Check }) {
					sameVerdict++
				} else {
					t.Logf("seed %d: %v, and then %v", seed, first.Violations, second.Violations)
				}
			}
			t.Logf("%s: of %d seeds, %d repeat their trace and %d their verdict", s.Name, *replays, sameTrace, sameVerdict)
		})
	}
}
