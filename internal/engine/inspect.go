package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/repair"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
)

// inspectGrace is the least time that slow masters get once a majority has answered.
const inspectGrace = 250 * time.Millisecond

// Info is what the masters show of one key.
type Info struct {
	Name    string
	Slot    int
	Held    bool
	Holder  string // the key's value
	Readers int
	Left    time.Duration
	Masters []string
	Waiters int
}

// Inspect returns who holds name.
func (g *Group) Inspect(ctx context.Context, name string) (info Info, err error) {
	keys := []string{g.masters.Layout().Key(name)}
	err = g.untilClosed(ctx, func(ctx context.Context) error {
		views, err := g.view(ctx, keys)
		if err == nil {
			info = g.summarize(keys, views, 0)
		}
		return err
	})
	return info, err
}

// List returns the held locks whose names match pattern.
func (g *Group) List(ctx context.Context, pattern string) (held []Info, err error) {
	err = g.untilClosed(ctx, func(ctx context.Context) error {
		found, err := askAll(ctx, g, func(ctx context.Context, i int) (keys []string, err error) {
			patterns := script.Patterns(pattern)
			for at, pattern := range patterns {
				err = errors.Join(err, g.masters.Scan(ctx, master.Ref{Master: i}, pattern, func(page master.Page) error {
					for _, key := range page.Locks {
						if _, slot := g.masters.Layout().ParseKey(key); slot == 0 || at == len(patterns)-1 {
							keys = append(keys, key)
						}
					}
					return nil
				}))
			}
			return keys, err
		})
		if err != nil {
			return err
		}
		keys := union(found)
		views, err := g.view(ctx, keys)
		for k := 0; err == nil && k < len(keys); k++ {
			if info := g.summarize(keys, views, k); info.Held {
				held = append(held, info)
			}
		}
		return err
	})
	return held, err
}

func union(lists [][]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// view reads keys on every master. The views of one that did not answer, or may not vote, are nil.
func (g *Group) view(ctx context.Context, keys []string) ([][]master.KeyView, error) {
	return askAll(ctx, g, func(ctx context.Context, i int) ([]master.KeyView, error) { return g.masters.Views(ctx, i, keys) })
}

// askAll asks every master, and fails unless a majority of members answers. A
// master that has lost its data would pass for one that has no locks.
func askAll[T any](ctx context.Context, g *Group, ask func(context.Context, int) ([]T, error)) ([][]T, error) {
	asking, cancel := context.WithCancel(ctx)
	defer cancel()
	listed, start := g.masters.Electorate().Listed, time.Now()
	answers, errs := make([][]T, listed), make([]error, listed)
	var mu sync.Mutex
	var answered quorum.Set
	var grace *time.Timer
	var calls sync.WaitGroup
	for i := range listed {
		calls.Go(func() {
			if answers[i], errs[i] = ask(asking, i); errs[i] != nil {
				answers[i] = nil
				return
			}
			mu.Lock()
			defer mu.Unlock()
			if answered |= quorum.Only(i); grace == nil && g.masters.Electorate().IsMajority(answered&g.masters.Memory().Membership.Voters) {
				grace = time.AfterFunc(max(inspectGrace, time.Since(start)), cancel)
			}
		})
	}
	calls.Wait()
	if grace != nil {
		grace.Stop()
	}
	memory := g.masters.Memory()
	config := memory.Membership.Config
	if memory.Seats == 0 && answered != 0 {
		// Masters that are blank in this layout may have the locks in the other.
		if survey, _ := repair.Survey(ctx, g.masters, answered, true); survey.InOtherLayout() {
			return nil, repair.LayoutError(survey)
		}
	}
	if memory.Seats > 0 || memory.Existing {
		for i := range answered.Each() {
			if errs[i] = master.StandingError(memory.Membership, i, memory.Last[i]); errs[i] != nil {
				answered, answers[i] = answered&^quorum.Only(i), nil
			}
		}
	}
	if config.IsMajority(answered) {
		return answers, nil
	}
	err := g.rounds.QuorumError(func(i int) error { return errs[i] })
	if ctx.Err() != nil {
		return nil, round.Interrupted(ctx, err)
	}
	return nil, err
}

// holdersOf returns the masters that show each holder of one key.
func holdersOf(views [][]master.KeyView, key int) map[string]quorum.Set {
	holders := map[string]quorum.Set{}
	for i, view := range views {
		if view != nil && view[key].Holder != "" {
			holders[view[key].Holder] |= quorum.Only(i)
		}
	}
	return holders
}

func (g *Group) summarize(keys []string, views [][]master.KeyView, key int) (info Info) {
	config := g.masters.Electorate().Config
	info.Name, info.Slot = g.masters.Layout().ParseKey(keys[key])
	silent := config.Seats
	for _, view := range views {
		if view != nil {
			silent, info.Waiters = silent-1, max(info.Waiters, view[key].Waiters)
		}
	}
	var value string
	var agreeing quorum.Set
	for holder, masters := range holdersOf(views, key) {
		if masters.Len() > agreeing.Len() {
			value, agreeing = holder, masters
		}
	}
	if agreeing == 0 || agreeing.Len()+silent < config.Majority() {
		return info
	}
	var left []time.Duration
	for i := range agreeing.Each() {
		info.Masters, left = append(info.Masters, g.masters.Name(i)), append(left, views[i][key].Left)
		info.Readers = max(info.Readers, views[i][key].Readers)
	}
	slices.Sort(left)
	info.Held, info.Holder, info.Left = true, value, left[max(0, len(left)-config.Majority())]
	return info
}
