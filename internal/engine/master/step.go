package master

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
)

// maxSteps bounds the goroutines and connections that a frozen master can hold.
const maxSteps = 8

// Ref names a master as a survey showed it. A call with a Ref fails with
// ErrMoved, and does nothing, if its standing, nonce or seating has changed.
type Ref struct {
	Master  int
	expects [3]string
}

// RefTo names a master by its status.
func RefTo(master int, status quorum.Status) Ref {
	return Ref{Master: master, expects: [3]string{standingNames[status.Standing], status.Nonce, status.Stored}}
}

// step is one call of repair.lua.
type step struct {
	Ref
	name string
	keys []string
	args []string
}

func (s step) encode(g *Group) []any {
	args := []any{nil, nil, 1 + len(s.keys), g.layout.State}
	for _, key := range s.keys {
		args = append(args, key)
	}
	args = append(args, nil, g.listed, s.name, s.expects[0], s.expects[1], s.expects[2])
	for _, arg := range s.args {
		args = append(args, arg)
	}
	return args
}

// run makes a step around the master's lane, so that locks do not queue behind
// it. It returns when ctx ends, even if go-redis does not.
func (g *Group) run(ctx context.Context, s step) (answer, error) {
	l := g.lanes[s.Master]
	limit, cancel := context.WithTimeout(ctx, quorum.RoundLimit)
	defer cancel()
	select {
	case l.steps <- struct{}{}:
	case <-limit.Done():
		return answer{}, ErrSilent
	}
	type outcome struct {
		answer answer
		err    error
	}
	done := make(chan outcome, 1)
	started := l.start(func() {
		defer func() { <-l.steps }()
		a, err := l.server.run(limit, repairScript, s.encode(g))
		// Every step may run twice, and a stale connection is no news of the master.
		if err != nil && !Answered(err) && !errors.Is(err, context.Canceled) && limit.Err() == nil {
			l.server.heal(limit, err)
			a, err = l.server.run(limit, repairScript, s.encode(g))
		}
		if err == nil {
			g.view.observe(s.Master, a)
		} else if limit.Err() == nil && !errors.Is(err, ErrMoved) && !errors.Is(err, ErrBusy) {
			l.server.heal(limit, err)
		}
		done <- outcome{a, err}
	})
	if !started {
		<-l.steps
		return answer{}, errClosed
	}
	start := time.Now()
	select {
	case out := <-done:
		if out.err == nil || limit.Err() == nil {
			return out.answer, out.err
		}
	case <-limit.Done():
	}
	if time.Since(start) >= l.measured().stall() {
		l.start(func() { l.server.heal(g.ctx, ErrSilent) })
	}
	return answer{}, ErrSilent
}

// ask runs a step for its fields.
func (g *Group) ask(ctx context.Context, s step) (fields, error) {
	reply, _, err := g.askWithRun(ctx, s)
	return reply, err
}

// askWithRun also returns the identity of the server that answered, which is empty if it shows none.
func (g *Group) askWithRun(ctx context.Context, s step) (reply fields, run string, err error) {
	a, err := g.run(ctx, s)
	if err != nil && s.expects[0] != "" {
		err = &StepError{Master: s.Master, Name: g.Name(s.Master), Err: err}
	}
	run, _, _ = strings.Cut(a.presence, " ")
	return asFields(a.results), run, err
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

func (f fields) millis(i int) time.Duration { return time.Duration(f.number(i)) * time.Millisecond }

func itoa(number int64) string { return strconv.FormatInt(number, 10) }
