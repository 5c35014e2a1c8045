package repair

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/step"
)

// ErrShortLease is in the refusal of a resize whose pause a lease might not outlast.
var ErrShortLease = errors.New("it would pause renewals")

// rehearsal is a copy that was made before a resize sealed anything.
type rehearsal struct {
	copier *copier
	// pause is how long it took, which the copy under the seal will take again.
	pause time.Duration
}

// rehearse copies from the voters to those of next that do not vote.
func rehearse(ctx context.Context, ledgers step.Ledgers, survey quorum.Survey, next quorum.Set) (rehearsal, error) {
	start := time.Now()
	c := &copier{
		ledgers: ledgers, refs: refsTo(survey), config: survey.Config, rehearsing: true,
		sources: survey.Voters, members: survey.Voters, targets: next &^ survey.Voters,
	}
	err := c.run(ctx)
	return rehearsal{copier: c, pause: time.Since(start)}, err
}

// checkLeases refuses a pause that a holder's lease would not outlast.
//
// A lease is renewed when two thirds of it are left, so that is all that a seal
// can be sure to find. A short lease that nobody renews loses nothing by a pause,
// and only waiting for its end tells the two apart.
func (r rehearsal) checkLeases(ctx context.Context, layout *script.Layout) error {
	if r.copier == nil {
		return nil
	}
	// The pause, and a quarter more as a margin, must fit into two thirds of a lease.
	needed := r.pause * 5 / 4 * 3 / 2
	short := map[string][]quorum.Holder{}
	var keys []string
	var allOver time.Time
	for _, page := range r.copier.pages {
		for k, key := range page.keys {
			for _, candidate := range page.candidates[k] {
				if candidate.Left >= needed {
					continue
				}
				keys, short[key] = append(keys, key), append(short[key], candidate.ID())
				if over := page.ended.Add(candidate.Left + quorum.Drift(candidate.Left)); over.After(allOver) {
					allOver = over
				}
			}
		}
	}
	if sleep(ctx, time.Until(allOver)) != nil {
		return round.Interrupted(ctx, nil)
	}
	for keys := range slices.Chunk(slices.Compact(keys), step.PageSize) {
		holdings, err := r.copier.read(ctx, r.copier.sources, keys)
		if err != nil {
			return refused("a trial of its copy failed: %w", err)
		}
		for k, key := range keys {
			for _, live := range holdings[k].Candidates(r.copier.sources, r.copier.members, r.copier.config) {
				if slices.Contains(short[key], live.ID()) {
					name, _ := layout.ParseKey(key)
					return refused("%w for about %v, which the lease of %q might not outlast. "+
						"The pause grows with the number of locks and jobs, so resize when fewer are held, or use leases of at least %v",
						ErrShortLease, r.pause.Round(time.Millisecond), name, (needed*3/2).Round(time.Second)+time.Second)
				}
			}
		}
	}
	return nil
}
