package quorum

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const fakeClock = 1_000_000

// fakeGroup is a Masters whose state a test sets, and which records what is written to it.
type fakeGroup struct {
	statuses []Status
	pages    map[int]Page
	onSleep  func()
	fail     map[string]error // by call

	merged   []Page
	admitted map[int]Admission
}

func newFakeGroup(statuses ...Status) *fakeGroup {
	return &fakeGroup{statuses: statuses, pages: map[int]Page{}, onSleep: func() {}, admitted: map[int]Admission{}}
}

func (g *fakeGroup) repair() Progress { return Repair(context.Background(), g, len(g.statuses), false) }

func (g *fakeGroup) copied() (all Page) {
	for _, page := range g.merged {
		all.Counters = append(all.Counters, page.Counters...)
		all.Leases = append(all.Leases, page.Leases...)
		all.Records = append(all.Records, page.Records...)
	}
	return all
}

func (g *fakeGroup) Survey(context.Context, Set) []Status { return slices.Clone(g.statuses) }
func (g *fakeGroup) Reserve(context.Context, Ref) error   { return g.fail["reserve"] }
func (g *fakeGroup) Clock() int64                         { return fakeClock }

func (g *fakeGroup) Sleep(context.Context, time.Duration) error {
	g.onSleep()
	return g.fail["sleep"]
}

func (g *fakeGroup) Mark(_ context.Context, master int) Status {
	g.statuses[master].Nonce, g.statuses[master].MarkAge = "n"+strconv.Itoa(master), 0
	return g.statuses[master]
}

func (g *fakeGroup) Admit(_ context.Context, target Ref, admission Admission) error {
	g.statuses[target.Master], g.admitted[target.Master] = member, admission
	return nil
}

// Scan gives the leases on one page and the records on a second.
func (g *fakeGroup) Scan(_ context.Context, source Ref, cursor string) (Page, string, error) {
	if cursor == "" {
		return Page{Leases: g.pages[source.Master].Leases}, "more", nil
	}
	return Page{Records: g.pages[source.Master].Records}, "", g.fail["scan"]
}

func (g *fakeGroup) Leases(_ context.Context, source Ref, keys []string) ([]Lease, error) {
	leases := make([]Lease, len(keys))
	for _, lease := range g.pages[source.Master].Leases {
		if i, found := slices.BinarySearch(keys, lease.Key); found {
			leases[i] = lease
		}
	}
	return leases, g.fail["leases"]
}

func (g *fakeGroup) Counters(_ context.Context, source Ref) ([]Counter, error) {
	return g.pages[source.Master].Counters, g.fail["counters"]
}

func (g *fakeGroup) Merge(_ context.Context, _ Ref, page Page) error {
	g.merged = append(g.merged, page)
	return g.fail["merge"]
}

func TestRepairFoundsOnTheClock(t *testing.T) {
	g := newFakeGroup(Status{}, down, Status{})
	assert.Equal(t, Whole, g.repair().Plan.Case)
	want := Admission{Floor: fakeClock, Cohort: []string{"n0", "n2"}}
	assert.Equal(t, map[int]Admission{0: want, 2: want}, g.admitted)
}

func TestRepairMarksAndThenWaits(t *testing.T) {
	for name, outsider := range map[string]Status{"unmarked": {}, "marked in the future": marked("a", -time.Hour)} {
		g := newFakeGroup(member, member, outsider)
		assert.Equal(t, Plan{Case: Rejoin, Sources: All(2), Wait: rejoinWait}, g.repair().Plan, name)
		assert.Empty(t, g.admitted, name)
	}
}

func TestRejoinTakesTheHighestOfEverythingAndNoClock(t *testing.T) {
	g := newFakeGroup(member, member, marked("a", rejoinWait))
	g.statuses[0].Floor, g.statuses[1].MaxTTL = 40, time.Hour
	record := Record{Key: "job", Promised: 9, Ballot: 8, Value: "1=a"}
	g.pages[0] = Page{Counters: []Counter{{1, 50}, {2, 70}}}
	g.pages[1] = Page{Counters: []Counter{{1, 60}, {2, 45}}, Records: []Record{record}}
	assert.Equal(t, Whole, g.repair().Plan.Case)
	assert.Equal(t, Page{Counters: []Counter{{1, 60}, {2, 70}}, Records: []Record{record}}, g.copied())
	assert.Equal(t, map[int]Admission{2: {Floor: 40, MaxTTL: time.Hour}}, g.admitted)
}

func TestRecoverKeepsAFloorThatIsAheadOfTheClock(t *testing.T) {
	g := newFakeGroup(member, marked("a", rejoinWait), marked("b", rejoinWait))
	g.statuses[0].Floor = 2 * fakeClock
	g.repair()
	assert.Equal(t, Admission{Floor: 2 * fakeClock, Cohort: []string{"a", "b"}}, g.admitted[1])
}

func TestWhichLocksAreCopied(t *testing.T) {
	type holders = [4]string // on the four members of five; member i has i+1 seconds left
	for name, c := range map[string]struct {
		first, second holders
		holder        string
		seconds       time.Duration
	}{
		"one that may need the lost vote": {holders{"a", "", "a", ""}, holders{"a", "", "a", ""}, "a", 3},
		"one released between the reads":  {holders{"a", "a", "a", "a"}, holders{}, "", 0},
		"one taken between the reads":     {holders{"a", "a", "a", "a"}, holders{"b", "b", "b", "b"}, "", 0},
		"a stray key":                     {holders{"a", "", "", ""}, holders{"a", "", "", ""}, "", 0},
		"a holder beside a stray key":     {holders{"a", "a", "b", ""}, holders{"a", "a", "b", ""}, "a", 2},
		"two that may both be real":       {holders{"a", "a", "b", "b"}, holders{"a", "a", "b", "b"}, Blocked, 4},
		"a block stands for any holder":   {holders{"a", Blocked, "", ""}, holders{"a", Blocked, "", ""}, "a", 1},
		"one hidden behind a block":       {holders{Blocked, "", "", "a"}, holders{Blocked, "", "", "a"}, "a", 4},
		"blocks":                          {holders{Blocked, Blocked, "", ""}, holders{Blocked, Blocked, "", ""}, Blocked, 2},
	} {
		t.Run(name, func(t *testing.T) {
			g := newFakeGroup(member, member, member, member, marked("n", rejoinWait))
			hold := func(all holders) {
				clear(g.pages)
				for i, holder := range all {
					if holder != "" {
						g.pages[i] = Page{Leases: []Lease{{"key", holder, time.Duration(i+1) * time.Second}}}
					}
				}
			}
			hold(c.first)
			g.onSleep = func() { hold(c.second) }
			var want []Lease
			if c.holder != "" {
				want = []Lease{{"key", c.holder, c.seconds * time.Second}}
			}
			g.repair()
			assert.Equal(t, want, g.copied().Leases)
			assert.Equal(t, []int{4}, slices.Collect(maps.Keys(g.admitted)))
		})
	}
}

func TestMastersThatLostDataOutvoteNothing(t *testing.T) {
	g := newFakeGroup(member, marked("a", rejoinWait), marked("b", rejoinWait))
	lease := Lease{"key", "holder", time.Hour}
	g.pages[2] = Page{Leases: []Lease{lease}}
	g.repair()
	assert.Equal(t, []Lease{lease, lease}, g.copied().Leases, "one for each target")
}

func TestACopyGoesInPages(t *testing.T) {
	const count = 2*PageSize + 1
	var source Page
	for i := range count {
		source.Leases = append(source.Leases, Lease{strconv.Itoa(i), "holder", time.Hour})
		source.Counters = append(source.Counters, Counter{i, 7})
	}
	g := newFakeGroup(member, marked("a", rejoinWait))
	g.pages[0] = source
	g.repair()
	for _, page := range g.merged {
		assert.LessOrEqual(t, len(page.Leases)+len(page.Counters), PageSize)
	}
	assert.Len(t, g.copied().Leases, count)
	assert.Equal(t, source.Counters, g.copied().Counters)
}

func TestNoMasterIsAdmittedAfterAFailedCopy(t *testing.T) {
	for _, call := range []string{"reserve", "scan", "sleep", "leases", "counters", "merge"} {
		for _, err := range []error{errDown, ErrMoved, ErrBusy} {
			g := newFakeGroup(member, marked("a", rejoinWait))
			g.pages[0] = Page{Leases: []Lease{{"key", "holder", time.Hour}}}
			g.fail = map[string]error{call: err}
			require.ErrorIs(t, g.repair().Err, err, call)
			require.Empty(t, g.admitted, call)
		}
	}
}
