package redlock

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/internal/master"
	"github.com/redfence/redfence/internal/quorum"
)

// inspectGrace is the least time that slow masters get once a majority has answered.
const inspectGrace = 250 * time.Millisecond

// Info is what the masters show of a name. It may be out of date as soon as it
// is returned, so never base exclusion on it.
type Info struct {
	Name string
	// Held says that a majority shows one holder, or could if every master
	// answered. Without it, Holder, Left and Masters are zero.
	Held    bool
	Holder  Holder
	Left    time.Duration // until the lease ends unless it is renewed; negative if it never does
	Masters []string      // the addresses of the masters that show this holder
	Waiters int           // clients in line; the goroutines of one client count once
}

// Holder describes who holds a lock. It is zero for a client of another library.
type Holder struct {
	Host  string
	PID   int
	Label string
}

// Inspect returns who holds name, without acquiring it.
func (c *Client) Inspect(ctx context.Context, name string) (Info, error) {
	if err := checkName(name); err != nil {
		return Info{}, err
	}
	views, err := c.view(ctx, []string{c.layout.Key(name)})
	if err != nil {
		return Info{}, err
	}
	return c.summarize(name, views, 0), nil
}

// List returns this library's held locks whose names match a Redis glob
// pattern, in order of name. An empty pattern matches all. It scans the masters
// in pages, so it takes time but blocks none of them.
func (c *Client) List(ctx context.Context, pattern string) ([]Info, error) {
	if err := checkKeyPart("pattern", pattern); err != nil {
		return nil, err
	}
	found, err := askAll(ctx, c, func(ctx context.Context, i int) ([]string, error) {
		return c.masters.Keys(ctx, i, cmp.Or(pattern, "*"))
	})
	if err != nil {
		return nil, err
	}
	keys := slices.Concat(found...)
	slices.Sort(keys)
	keys = slices.Compact(keys)
	views, err := c.view(ctx, keys)
	if err != nil {
		return nil, err
	}
	var held []Info
	for i, key := range keys {
		if info := c.summarize(strings.TrimPrefix(key, c.layout.Prefix), views, i); info.Held {
			held = append(held, info)
		}
	}
	return held, nil
}

// ForceRelease frees name, whoever holds it, and returns what it found. The old
// holder learns of its loss only at its next renewal, so until then its work
// may overlap with the next holder's, whose token is higher.
func (c *Client) ForceRelease(ctx context.Context, name string) (Info, error) {
	if err := checkName(name); err != nil {
		return Info{}, err
	}
	key := c.layout.Key(name)
	views, err := c.view(ctx, []string{key})
	if err != nil {
		return Info{}, err
	}
	info := c.summarize(name, views, 0)
	for holder := range holdersOf(views, 0) {
		release := c.newPoll(master.Request{Op: master.Release, Claim: master.Adopt(key, holder), Start: time.Now()})
		c.masters.Send(&release.request)
		if verdict := release.await(ctx, c, release.limit(), pollGrace); verdict == quorum.Pending || verdict == quorum.NoQuorum {
			return info, release.failure(ctx, c)
		}
	}
	return info, nil
}

// view reads keys on every master. The views of one that did not answer are nil.
func (c *Client) view(ctx context.Context, keys []string) ([][]master.View, error) {
	return askAll(ctx, c, func(ctx context.Context, i int) ([]master.View, error) { return c.masters.Views(ctx, i, keys) })
}

// askAll asks every master, and fails unless a majority answers.
func askAll[T any](ctx context.Context, c *Client, ask func(context.Context, int) ([]T, error)) ([][]T, error) {
	if c.isClosed() {
		return nil, ErrClosed
	}
	asking, cancel := context.WithCancel(ctx)
	defer cancel()
	answers, errs := make([][]T, c.n), make([]error, c.n)
	start := time.Now()
	var answered atomic.Int32
	var calls errgroup.Group
	for i := range c.n {
		calls.Go(func() error {
			answers[i], errs[i] = ask(asking, i)
			if errs[i] == nil && int(answered.Add(1)) == quorum.Size(c.n) {
				time.AfterFunc(max(inspectGrace, time.Since(start)), cancel)
			}
			return errs[i]
		})
	}
	if calls.Wait() == nil || int(answered.Load()) >= quorum.Size(c.n) {
		return answers, nil
	}
	err := c.quorumError(func(i int) error { return errs[i] })
	if ctx.Err() != nil {
		return nil, interrupted(ctx, err)
	}
	return nil, err
}

// holdersOf returns the masters that show each holder of one key.
func holdersOf(views [][]master.View, key int) map[string]quorum.Set {
	holders := map[string]quorum.Set{}
	for i, view := range views {
		if view != nil && view[key].Holder != "" {
			holders[view[key].Holder] |= quorum.Only(i)
		}
	}
	return holders
}

func (c *Client) summarize(name string, views [][]master.View, key int) Info {
	info := Info{Name: name}
	silent := 0
	for _, view := range views {
		if view == nil {
			silent++
		} else {
			info.Waiters = max(info.Waiters, view[key].Waiters)
		}
	}
	var value string
	var agreeing quorum.Set
	for holder, masters := range holdersOf(views, key) {
		if masters.Len() > agreeing.Len() {
			value, agreeing = holder, masters
		}
	}
	if agreeing == 0 || agreeing.Len()+silent < quorum.Size(c.n) {
		return info
	}
	var left []time.Duration
	for i := range agreeing.Each() {
		info.Masters, left = append(info.Masters, c.masters.Name(i)), append(left, views[i][key].Left)
	}
	slices.Sort(left)
	holder, _ := master.ParseHolder(value)
	info.Held, info.Left = true, left[max(0, len(left)-quorum.Size(c.n))]
	info.Holder = Holder{Host: holder.Host, PID: holder.PID, Label: holder.Label}
	return info
}
