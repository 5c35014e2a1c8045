package engine

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/step"
)

// A register is one value under a name, which is changed by compare-and-set on a majority. Each change is one
// round of Paxos: a majority promises a ballot and shows its latest value, and a majority accepts the next.
//
// A master promises a ballot only once, so no two changes share one, and ballots need not come from a lock. It refuses
// those up to its floor, which a Recover takes from the clock, so they go on rising after a loss of data. A master that
// comes back with an old value can then never pass it off as the latest (Jobs).

const (
	// registerGrace is how long the slower masters get to decide a doubtful round.
	registerGrace = 25 * time.Millisecond
	// mostRegisterCalls bounds the reads and changes that are under way. The rest wait for their turn
	// here, where they do not age, so a crowd on a narrow link cannot make each of its rounds too late.
	mostRegisterCalls = 128
	// longestDuelPause is the longest of the random pauses that set rival writers apart.
	longestDuelPause = 200 * time.Millisecond
	// replicaPause spaces the looks at the replicas, which say how far they are once a second.
	replicaPause = 50 * time.Millisecond
)

// errBehind is why a caller of AwaitReplicas waits.
var errBehind = errors.New("a replica of the only master does not have the record yet, so a failover could lose it")

// Register is a register as a majority has shown it.
type Register struct {
	// Value is empty if it has never been written.
	Value  string
	Ballot int64
	// Final says that a majority has this value. Otherwise it is being written, or its writer has given up.
	Final bool
	// Floor is above every ballot from before the last Recover. The inspections leave it out.
	Floor int64
	// Skew is the masters' clock less this machine's.
	Skew time.Duration
	// Unheard says that the change was announced to no watcher.
	Unheard bool

	// hasReplicas says that the change was made on a group's only master, which has some.
	hasReplicas bool
}

// ReadRegister returns the latest value that a majority shows.
func (g *Group) ReadRegister(ctx context.Context, name string) (r Register, err error) {
	err = g.inTurn(ctx, func() (err error) {
		r, err = g.promise(ctx, name, 0)
		return err
	})
	return r, err
}

// ChangeRegister replaces the latest value with what change makes of it, under a ballot that is higher than above.
// When another change comes between, it calls change again. After an error the value may yet have been written.
func (g *Group) ChangeRegister(ctx context.Context, name string, above int64, change func(old Register, ballot int64) (string, error)) (r Register, err error) {
	g.raiseBallot(above)
	// The first refusal usually only teaches the client the ballots, so no pause follows it.
	for pause := time.Duration(0); ; pause = min(2*pause+2*time.Millisecond, longestDuelPause) {
		var took time.Duration
		err = g.inTurn(ctx, func() (err error) {
			start := time.Now()
			r, err = g.propose(ctx, name, g.ballot.Add(1), change)
			took = time.Since(start)
			return err
		})
		if !errors.Is(err, round.ErrGone) {
			return r, err
		}
		if pause > 0 {
			// A rival needs two round trips to finish, however far away the masters are.
			if err := g.rounds.Sleep(ctx, rand.N(pause+4*took), nil); err != nil {
				return r, err
			}
		}
	}
}

func (g *Group) raiseBallot(to int64) {
	for old := g.ballot.Load(); old < to && !g.ballot.CompareAndSwap(old, to); {
		old = g.ballot.Load()
	}
}

// inTurn runs rounds once there is room, and again after a repair if that is all that the group needs.
func (g *Group) inTurn(ctx context.Context, rounds func() error) error {
	try := func() error {
		select {
		case g.registerCalls <- struct{}{}:
			defer func() { <-g.registerCalls }()
			return round.Repeat(rounds)
		case <-ctx.Done():
			return round.Interrupted(ctx, nil)
		}
	}
	err := try()
	if errors.Is(err, master.ErrOutsider) {
		// Even if that fails, the next error says more, such as that the group has another layout.
		g.AwaitRepair(ctx)
		return try()
	}
	return err
}

// promise fails with round.ErrGone if the ballot is too low.
func (g *Group) promise(ctx context.Context, name string, ballot int64) (r Register, err error) {
	poll, err := g.rounds.Ask(ctx, script.Promise(g.Layout().RecordKey(name), ballot), registerGrace)
	var records []quorum.Record
	for i, answer := range poll.Answers {
		p := script.PromisedOf(answer)
		if g.raiseBallot(p.Bar); poll.Yes.Has(i) {
			records = append(records, quorum.Record{Ballot: p.Ballot, Value: p.Value, Skew: quorum.Skew(p.Time, poll.Sent, time.Now())})
			r.Floor = max(r.Floor, p.Floor)
		}
	}
	latest, final := quorum.Latest(records, poll.Electorate.Config)
	r.Value, r.Ballot, r.Skew, r.Final = latest.Value, latest.Ballot, latest.Skew, final
	return r, err
}

func (g *Group) propose(ctx context.Context, name string, ballot int64, change func(Register, int64) (string, error)) (Register, error) {
	r, err := g.promise(ctx, name, ballot)
	if err != nil {
		return r, err
	}
	value, err := change(r, ballot)
	if err != nil || (value == r.Value && r.Final) {
		return r, err
	}
	poll, err := g.rounds.Ask(ctx, script.Accept(g.Layout().RecordKey(name), ballot, value, g.Layout().RegisterChannel(name)), registerGrace)
	r.Value, r.Ballot, r.Final, r.Unheard = value, ballot, true, true
	for i := range poll.Yes.Each() {
		heard, hasReplicas := script.AcceptedOf(poll.Answers[i])
		r.Unheard, r.hasReplicas = r.Unheard && !heard, hasReplicas && poll.Electorate.Seats == 1
	}
	return r, err
}

// AwaitReplicas returns once the connected replicas of a group's only master have a change. Several masters need not
// wait, since the others keep what a failover loses. WAIT would have to go on the connection that wrote, so this compares offsets.
func (g *Group) AwaitReplicas(ctx context.Context, written Register) error {
	var needed int64
	for written.hasReplicas {
		poll, err := g.rounds.Ask(ctx, script.Replication(g.Layout().Waiters), registerGrace)
		if err != nil && needed > 0 && ctx.Err() != nil {
			// The time went on waiting for a replica, and only happened to end during a look.
			return round.Interrupted(ctx, errBehind)
		}
		if err != nil {
			return err
		}
		answer := poll.Answers[poll.Yes.First()]
		if needed = cmp.Or(needed, answer.Number(0)); answer.Number(1) >= needed {
			break
		}
		if err := g.rounds.Sleep(ctx, replicaPause, errBehind); err != nil {
			return err
		}
	}
	return nil
}

// InspectRegisters reads registers as Read does keys. It changes nothing, and founds no group.
func (g *Group) InspectRegisters(ctx context.Context, names []string) (map[string]Register, error) {
	var keys []string
	for _, name := range names {
		keys = append(keys, g.Layout().RecordKey(name))
	}
	return g.inspectRegisters(ctx, func(ctx context.Context, source step.Ref, visit func([]quorum.Record) error) error {
		return g.masters.Ledgers.Records(ctx, source, keys, visit)
	})
}

// ListRegisters is InspectRegisters for the names that match pattern.
func (g *Group) ListRegisters(ctx context.Context, pattern string) (map[string]Register, error) {
	return g.inspectRegisters(ctx, func(ctx context.Context, source step.Ref, visit func([]quorum.Record) error) error {
		return g.masters.Ledgers.Jobs(ctx, source, pattern, visit)
	})
}

func (g *Group) inspectRegisters(ctx context.Context, read func(context.Context, step.Ref, func([]quorum.Record) error) error) (map[string]Register, error) {
	found, err := askAll(ctx, g, func(ctx context.Context, i int) (records []quorum.Record, err error) {
		err = read(ctx, step.Ref{Master: i}, func(page []quorum.Record) error {
			records = append(records, page...)
			return nil
		})
		return records, err
	}, nil)
	byKey := map[string][]quorum.Record{}
	for _, record := range slices.Concat(found...) {
		byKey[record.Key] = append(byKey[record.Key], record)
	}
	registers := map[string]Register{}
	for key, records := range byKey {
		latest, _ := quorum.Latest(records, g.masters.View.Electorate().Config)
		registers[g.Layout().ParseRecordKey(key)] = Register{Value: latest.Value, Ballot: latest.Ballot, Skew: latest.Skew}
	}
	return registers, err
}
