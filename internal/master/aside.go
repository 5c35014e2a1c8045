package master

import (
	"context"
	"fmt"
	"strconv"

	"github.com/redfence/redfence/internal/quorum"
)

// maxAsides bounds the goroutines and connections that a frozen master can hold.
const maxAsides = 4

// step is one call of repair.lua.
type step struct {
	name   string
	master int
	expect *quorum.Ref
	keys   []string
	args   []string
}

func (s step) encode(layout Layout) []any {
	args := []any{nil, nil, 1 + len(s.keys), layout.State}
	for _, key := range s.keys {
		args = append(args, key)
	}
	switch {
	case s.expect == nil:
		args = append(args, s.name, "", "")
	case s.expect.Member:
		args = append(args, s.name, s.expect.Nonce, "1")
	default:
		args = append(args, s.name, s.expect.Nonce, "0")
	}
	for _, arg := range s.args {
		args = append(args, arg)
	}
	return args
}

// aside runs a step around the master's lane, so that locks do not queue
// behind it. It returns when ctx ends, even if go-redis does not.
func (g *Group) aside(ctx context.Context, s step) (fields, error) {
	ctx, cancel := context.WithTimeout(ctx, quorum.RoundLimit)
	defer cancel()
	l := g.lanes[s.master]
	select {
	case l.asides <- struct{}{}:
	case <-ctx.Done():
		return nil, ErrSilent
	}
	type outcome struct {
		reply []any
		err   error
	}
	done := make(chan outcome, 1)
	started := l.start(func() {
		reply, err := repairScript.run(ctx, l.client, s.encode(g.layout))
		<-l.asides
		done <- outcome{reply, err}
	})
	if !started {
		<-l.asides
		return nil, errClosed
	}
	select {
	case out := <-done:
		if out.err != nil && ctx.Err() != nil {
			return nil, ErrSilent
		}
		return asFields(out.reply), out.err
	case <-ctx.Done():
		return nil, ErrSilent
	}
}

// start runs work on a goroutine that Close waits for, unless the lane is closing.
func (l *lane) start(work func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closing {
		l.group.workers.Go(work)
	}
	return !l.closing
}

// named adds the master's name to an error.
func (g *Group) named(master int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", g.Name(master), err)
}

// fields is a reply of repair.lua.
type fields []string

func asFields(reply []any) fields {
	all := make(fields, len(reply))
	for i, value := range reply {
		all[i], _ = value.(string)
	}
	return all
}

// number reads a field that the script wrote with digits().
func (f fields) number(i int) int64 {
	number, _ := strconv.ParseInt(f[i], 10, 64)
	return number
}

func itoa(number int64) string { return strconv.FormatInt(number, 10) }
