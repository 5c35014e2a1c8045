package check

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/fencing"
)

// turns is a faultless history in which A and B take turns. Turn i, from 0, has
// token i+1, is asked for at 100i, valid from 100i+10 to 100i+90, reads at
// 100i+20 and writes at 100i+40.
func turns(count int) history.History {
	h := history.History{
		Faults: []history.Fault{{Kind: history.WorkerPaused, Landed: true}},
		End:    time.Duration(100 * count),
	}
	var version int64
	for i := range count {
		at, worker, token, id := time.Duration(100*i), []string{"A", "B"}[i%2], fencing.Token(i+1), int64(10*i+10)
		h.Leases = append(h.Leases, history.Lease{ID: id, Worker: worker, Name: "x", Token: token, Asked: at, From: at + 10, Until: at + 90})
		read := history.Access{ID: id + 1, Worker: worker, Name: "x", Token: token, Fenced: true, Acknowledged: true, Version: version, Call: at + 20, Return: at + 30}
		write := read
		write.ID, write.Write, write.Call, write.Return = id+2, true, at+40, at+50
		h.Accesses, version = append(h.Accesses, read, write), write.ID
	}
	h.Final = map[string]history.Value{"x": {Version: version, Amount: int64(count)}}
	return h
}

func kinds(v Verdict) (kinds []Kind) {
	for _, finding := range v.Findings {
		kinds = append(kinds, finding.Kind)
	}
	return kinds
}

func jumpAt(at time.Duration) history.Fault {
	return history.Fault{Kind: history.ClockForward, Landed: true, From: at, Until: at + 1}
}

// lateWrite moves the first write after the second turn, which so reads the first value.
func lateWrite(h *history.History) {
	h.Accesses[1].Return = 195
	h.Accesses[2].Version, h.Accesses[3].Version = 0, 0
}

func TestFindings(t *testing.T) {
	type H = *history.History
	for name, c := range map[string]struct {
		spoil func(H)
		want  []Kind
	}{
		"nothing wrong":          {func(H) {}, nil},
		"leases that only touch": {func(h H) { h.Leases[0].Until = 110 }, nil},
		"leases that overlap":    {func(h H) { h.Leases[0].Until = 111 }, []Kind{TwoHolders}},
		"one lease over two":     {func(h H) { h.Leases[0].Until = 290 }, []Kind{TwoHolders, TwoHolders}},
		"different names":        {func(h H) { h.Leases[0].Until, h.Leases[0].Name = 290, "y" }, nil},
		"overlap after a jump": {func(h H) {
			h.Leases[0].Until, h.Faults = 111, append(h.Faults, jumpAt(50))
		}, []Kind{ClockOverlap}},
		"a jump before the lease excuses nothing": {func(h H) {
			h.Leases[1].Until, h.Faults = 211, append(h.Faults, jumpAt(50))
		}, []Kind{TwoHolders}},
		"nor does one after the overlap began": {func(h H) {
			h.Leases[0].Until, h.Faults = 150, append(h.Faults, jumpAt(120))
		}, []Kind{TwoHolders}},
		"a token goes back":                 {func(h H) { h.Leases[0].Token = 9 }, []Kind{TokenOrder, TokenOrder}},
		"a token repeats":                   {func(h H) { h.Leases[1].Token = 1 }, []Kind{TokenReused}},
		"concurrent acquires are unordered": {func(h H) { h.Leases[1].Token, h.Leases[2].Asked = 9, 105 }, nil},
		"a late write is accepted": {func(h H) {
			lateWrite(h)
			h.Accesses[4].Version, h.Accesses[5].Version = 12, 12
		}, []Kind{NotLinearizable, LostUpdate, Overstay}},
		"a late write is rejected": {func(h H) { lateWrite(h); h.Accesses[1].Rejected = true }, []Kind{Overstay}},
		"a read is out of date":    {func(h H) { h.Accesses[4].Version = 12 }, []Kind{NotLinearizable}},
		"a stale token passes":     {func(h H) { h.Accesses[4].Token = 1 }, []Kind{NotLinearizable}},
		"a good token is rejected": {func(h H) { h.Accesses[4].Rejected = true }, []Kind{NotLinearizable}},
		"the last write vanishes":  {func(h H) { h.Final["x"] = history.Value{Version: 22} }, []Kind{LostUpdate}},
		"an unacknowledged write may vanish": {func(h H) {
			h.Final["x"], h.Accesses[5].Acknowledged = history.Value{Version: 22}, false
		}, nil},
		"the total is kept":                {func(h H) { h.Ledger = history.Ledger{Accounts: []string{"x"}, Total: 3} }, nil},
		"money appears":                    {func(h H) { h.Ledger = history.Ledger{Accounts: []string{"x"}, Total: 2} }, []Kind{WrongTotal}},
		"progress":                         {func(h H) { h.Demands = []history.Demand{{Updates: 2, From: 100, Until: 250}} }, nil},
		"a standstill":                     {func(h H) { h.Demands = []history.Demand{{Updates: 2, From: 100, Until: 249}} }, []Kind{NoProgress}},
		"a name is granted in time":        {func(h H) { h.Demands = []history.Demand{{Names: []string{"x"}, From: 111, Until: 210}} }, nil},
		"a name is granted too late":       {func(h H) { h.Demands = []history.Demand{{Names: []string{"x"}, From: 111, Until: 209}} }, []Kind{Blocked}},
		"one name of two is never granted": {func(h H) { h.Demands = []history.Demand{{Names: []string{"x", "y"}, Until: 300}} }, []Kind{Blocked}},
	} {
		t.Run(name, func(t *testing.T) {
			h := turns(3)
			c.spoil(&h)
			verdict := Judge(h, 1)
			require.ElementsMatch(t, c.want, kinds(verdict))
			require.Empty(t, verdict.Undecided)
		})
	}
}

func TestWhoMayHoldANameTogether(t *testing.T) {
	// All leases are valid until the end, and are granted in the order listed.
	reader := history.Lease{Kind: history.Shared}
	writer := history.Lease{Kind: history.Plain, Token: 5}
	slot := func(slot int, token fencing.Token) history.Lease {
		return history.Lease{Kind: history.Limited, Limit: 2, Slot: slot, Token: token}
	}
	type leases = []history.Lease
	for name, c := range map[string]struct {
		leases leases
		faults []history.Fault
		want   []Kind
	}{
		"readers, with no token":           {leases{reader, reader, reader}, nil, nil},
		"a writer among readers":           {leases{reader, reader, writer}, nil, []Kind{TwoHolders, TwoHolders}},
		"a reader under a writer":          {leases{writer, reader}, nil, []Kind{TwoHolders}},
		"slots, whose tokens are separate": {leases{slot(0, 9), slot(1, 3)}, nil, nil},
		"one slot twice":                   {leases{slot(1, 9), slot(1, 3)}, nil, []Kind{TwoHolders, TokenOrder}},
		"more slots than the limit":        {leases{slot(0, 1), slot(1, 1), slot(2, 1)}, nil, []Kind{TooManyHolders}},
		"one too many after a jump":        {leases{slot(0, 1), slot(1, 1), slot(0, 2)}, []history.Fault{jumpAt(5)}, []Kind{ClockOverlap}},
	} {
		h := history.History{Leases: c.leases, Faults: c.faults}
		for i := range h.Leases {
			l := &h.Leases[i]
			l.Name, l.Asked, l.From, l.Until = "x", time.Duration(10*i), time.Duration(10*i+1), 100
		}
		require.ElementsMatch(t, c.want, kinds(Judge(h, 0)), name)
	}
}

func TestReadersThatKeepOutEveryWriterBlockAName(t *testing.T) {
	h := history.History{
		Leases:  []history.Lease{{Name: "x", Kind: history.Shared, From: 10, Until: 20}},
		Demands: []history.Demand{{Names: []string{"x"}, Until: 100}}, End: 100,
	}
	require.Equal(t, []Kind{Blocked}, kinds(Judge(h, 0)))
}

func TestEachObserversTermsMustRise(t *testing.T) {
	h := history.History{Terms: []history.Term{{Observer: 1, Term: 7}, {Observer: 2, Term: 5}, {Observer: 1, Term: 7}}}
	require.Empty(t, kinds(Judge(h, 0)))
	h.Terms = append(h.Terms, history.Term{Observer: 1, Term: 6})
	require.Equal(t, []Kind{TermWentBack}, kinds(Judge(h, 0)))
}

func TestALossNeedsACause(t *testing.T) {
	on := func(target string, kind history.FaultKind, from, until time.Duration, masters ...string) history.Fault {
		return history.Fault{Kind: kind, Target: target, Masters: masters, Landed: true, From: from, Until: until}
	}
	type faults = []history.Fault
	restart := on("M1", history.RestartEmpty, 120, 121) // it votes again at 220
	for name, c := range map[string]struct {
		faults   faults
		needless bool
	}{
		"no fault":                      {nil, true},
		"the holder is paused":          {faults{on("A", history.WorkerPaused, 160, 170)}, false},
		"it was, over a lease before":   {faults{on("A", history.WorkerPaused, 100, 149)}, true},
		"it is, afterwards":             {faults{on("A", history.WorkerPaused, 251, 260)}, true},
		"another worker is paused":      {faults{on("B", history.WorkerPaused, 160, 170)}, true},
		"a clock jumps":                 {faults{jumpAt(160)}, false},
		"its connections are dropped":   {faults{on("A", history.SilentDrop, 160, 240)}, true},
		"a minority is out":             {faults{restart}, true},
		"one master is out in two ways": {faults{restart, on("A", history.Partition, 200, 210, "M1")}, true},
		"a majority is out at once":     {faults{restart, on("A", history.Partition, 200, 210, "M2")}, false},
		"a majority is out in turn":     {faults{restart, on("A", history.Partition, 221, 240, "M2")}, true},
		"another worker is cut off":     {faults{restart, on("B", history.Partition, 200, 210, "M2")}, true},
	} {
		h := turns(3)
		h.Masters, h.Whole, h.Faults = []string{"M1", "M2", "M3"}, []time.Duration{110, 220}, c.faults
		h.Losses = []history.Loss{{Worker: "A", Name: "x", TTL: 100, At: 250}}
		require.Equal(t, c.needless, Judge(h, 1).Count(NeedlessLoss) == 1, name)
	}
}

func TestHistoriesThatProveNothing(t *testing.T) {
	for reason, spoil := range map[string]func(*history.History){
		"too little traffic": func(h *history.History) { h.Accesses[5].Acknowledged = false },
		"no fault":           func(h *history.History) { h.Faults = nil },
		"did not land":       func(h *history.History) { h.Faults[0].Landed = false },
		"was not recorded":   func(h *history.History) { h.Final["x"] = history.Value{Version: 99} },
		"the run ended":      func(h *history.History) { h.Demands = []history.Demand{{Updates: 1, From: 290, Until: 400}} },
	} {
		h := turns(3)
		spoil(&h)
		undecided := Judge(h, 3).Undecided
		require.Len(t, undecided, 1, reason)
		require.Contains(t, undecided[0], reason)
	}
}

func TestAHistoryWithNoQuietMomentIsUndecided(t *testing.T) {
	h := turns(maxSegment/2 + 1)
	h.Accesses[0].Return = h.End
	require.Contains(t, Judge(h, 1).Undecided[0], "could not be decided")
}

func TestTheStateCarriesOverEveryCut(t *testing.T) {
	const count = 3 * segmentSize / 2
	verdict := Judge(turns(count), count)
	require.Equal(t, Verdict{Counts: Counts{Operations: 3 * count, Grants: count, Updates: count, Faults: 1}}, verdict)
	for _, first := range []int{segmentSize, 2 * segmentSize} {
		h := turns(count)
		h.Accesses[first].Version = h.Accesses[first-1].Version
		require.Equal(t, []Kind{NotLinearizable}, kinds(Judge(h, 1)), "an old value")
		h = turns(count)
		h.Accesses[first].Token -= 2
		require.Equal(t, []Kind{NotLinearizable}, kinds(Judge(h, 1)), "a stale token")
	}
}

// BenchmarkJudge has as many updates as a quarter of an hour at 300 a second.
func BenchmarkJudge(b *testing.B) {
	h := turns(270_000)
	for b.Loop() {
		require.Empty(b, Judge(h, 1).Findings)
	}
}
