package round

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
)

// Repeat runs a round, and again if the membership changed while it ran.
func Repeat(run func() error) (err error) {
	const tries = 3
	for range tries {
		if err = run(); !errors.Is(err, ErrChanged) {
			break
		}
	}
	return err
}

// ReadRecord returns the latest value of the Paxos register under key, and
// whether it is final. The masters refuse lower ballots from then on; ballot 0
// only looks. ErrGone means that a higher ballot has been there.
func (g *Asker) ReadRecord(ctx context.Context, key string, ballot int64) (latest quorum.Record, chosen bool, err error) {
	err = Repeat(func() error {
		poll, err := g.Ask(ctx, script.Promise(key, ballot), tallyGrace)
		if err != nil {
			return err
		}
		var records []quorum.Record
		for i := range poll.Yes.Each() {
			records = append(records, script.RecordOf(poll.Answers[i]))
		}
		latest, chosen = quorum.Latest(records, poll.Electorate.Config)
		return nil
	})
	return latest, chosen, err
}

// WriteRecord has a majority accept value under ballot.
func (g *Asker) WriteRecord(ctx context.Context, key string, ballot int64, value string) error {
	return Repeat(func() error {
		_, err := g.Ask(ctx, script.Accept(key, ballot, value), tallyGrace)
		return err
	})
}

// Attend has a majority merge entry into the schedules of the record under key. It
// returns what they had of that schedule before: its earliest beginning, and the latest time given up.
func (g *Asker) Attend(ctx context.Context, key string, entry script.ScheduleEntry, unused time.Time) (before script.ScheduleEntry, known bool, err error) {
	err = Repeat(func() error {
		var t tallied
		var entries []script.ScheduleEntry
		t.begin(g, time.Now())
		g.Lanes.Send(&script.Attend{
			Request: script.Request{Claim: script.ExistingClaim(key, ""), Start: t.start}, Entry: entry, Unused: unused,
			OnReply: func(index int, had script.ScheduleEntry, known bool, err error) {
				t.mu.Lock()
				defer t.mu.Unlock()
				if t.count(index, true, err) && known {
					entries = append(entries, had)
				}
			},
		})
		if err := t.win(ctx, tallyGrace); err != nil {
			return err
		}
		known = len(entries) > 0
		// The verdict is final, so no reply adds to the list any more, and it needs no mutex.
		if known {
			before = slices.MinFunc(entries, func(a, b script.ScheduleEntry) int { return a.Began.Compare(b.Began) })
			before.GivenUp = slices.MaxFunc(entries, func(a, b script.ScheduleEntry) int { return a.GivenUp.Compare(b.GivenUp) }).GivenUp
		}
		return nil
	})
	return before, known, err
}
