package engine

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/lockopt"
)

// layout is one way to spread names over groups: all in one, or over the
// sixteen of a Redis Cluster. Each group is opened by its first use.
type layout struct {
	prefixes  []string
	groups    []atomic.Pointer[Group]
	repairAll sync.Once
	// otherStates has the state keys of the other layout.
	otherStates []string
}

func newLayout(prefixes, others []string) *layout {
	l := &layout{prefixes: prefixes, groups: make([]atomic.Pointer[Group], len(prefixes))}
	for _, other := range others {
		l.otherStates = append(l.otherStates, script.NewLayout(other).State)
	}
	return l
}

func (l *layout) indexOf(name string) int {
	if len(l.groups) == 1 {
		return 0
	}
	return master.ShardOf(name, len(l.groups))
}

// open returns the groups that have been used.
func (l *layout) open() (groups []*Group) {
	for i := range l.groups {
		if g := l.groups[i].Load(); g != nil {
			groups = append(groups, g)
		}
	}
	return groups
}

func (c *Client) group(l *layout, i int) (*Group, error) {
	if g := l.groups[i].Load(); g != nil {
		return g, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.final || l != c.layout.Load() {
		return nil, round.ErrClosed
	}
	if l.groups[i].Load() == nil {
		l.groups[i].Store(c.open(l, l.prefixes[i]))
	}
	return l.groups[i].Load(), nil
}

// demandAll has each group of l begin a repair, and waits for none.
func (c *Client) demandAll(l *layout) {
	for i := range l.groups {
		if g, err := c.group(l, i); err == nil {
			g.repairer.Ask()
		}
	}
}

// FoundingSince reports whether the founding of a group has kept callers waiting since start.
func (c *Client) FoundingSince(start time.Time) bool {
	return slices.ContainsFunc(c.layout.Load().open(), func(g *Group) bool { return g.FoundingSince(start) })
}

// follows reports whether a call that failed with err in l is to be made again
// in the other layout. The layout belongs to the stored group (G3), so a client
// that has found its prefix there, and never in its own, goes over for good.
func (c *Client) follows(l *layout, err error) bool {
	if !errors.Is(err, master.ErrLayout) && !errors.Is(err, round.ErrClosed) {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	used := slices.ContainsFunc(l.open(), func(g *Group) bool { return g.masters.View.Memory().Seats > 0 })
	if c.fallback != nil && !c.final && !used && errors.Is(err, master.ErrLayout) {
		c.layout.Store(c.fallback)
		c.fallback = nil
		for _, g := range l.open() {
			c.leaving.Go(g.close)
		}
	}
	return l != c.layout.Load()
}

// Group checks name, and returns the group that has it as far as the client knows.
func (c *Client) Group(name string) (*Group, error) {
	return In(c, name, func(g *Group) (*Group, error) { return g, nil })
}

// In checks name, and makes a call on the group that has it.
func In[T any](c *Client, name string, call func(*Group) (T, error)) (result T, err error) {
	if err := lockopt.CheckName(name); err != nil {
		return result, err
	}
	for {
		l := c.layout.Load()
		g, err := c.group(l, l.indexOf(name))
		if err == nil {
			result, err = call(g)
		}
		if err == nil || !c.follows(l, err) {
			return result, err
		}
	}
}

// Gather asks all groups at once. It returns their answers in order, and the first of their errors.
func Gather[T any](c *Client, ask func(*Group) ([]T, error)) ([]T, error) {
	for {
		l := c.layout.Load()
		answers, errs := make([][]T, len(l.groups)), make([]error, len(l.groups))
		var calls sync.WaitGroup
		for i := range l.groups {
			calls.Go(func() {
				var g *Group
				g, errs[i] = c.group(l, i)
				if g != nil {
					answers[i], errs[i] = ask(g)
				}
			})
		}
		calls.Wait()
		if !c.follows(l, errors.Join(errs...)) {
			return slices.Concat(answers...), cmp.Or(errs...)
		}
	}
}

// Each is Gather for a call with no answer.
func (c *Client) Each(call func(*Group) error) error {
	_, err := Gather(c, func(g *Group) ([]struct{}, error) { return nil, call(g) })
	return err
}
