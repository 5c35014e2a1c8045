package master

import (
	"context"
	"errors"
	"net"
	"strconv"
	"time"

	"github.com/redfence/redfence/internal/engine/lane"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
)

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
	// paged says that its reply may be a whole page.
	paged bool
	// of is the script that has it, if that is not repair.lua. Its reply then shows no presence.
	of script.Steps
}

// limit is how long a step is waited for: a round's time, and that of its bytes on a narrow link.
func (s step) limit() time.Duration {
	bytes := sizeOf(s.keys) + sizeOf(s.args)
	if s.paged {
		bytes += pageBytes
	}
	return quorum.VoteLifetime + lane.TransferTime(bytes)
}

func sizeOf(words []string) (bytes int) {
	const framing = 8
	for _, word := range words {
		bytes += len(word) + framing
	}
	return bytes
}

// Run makes a step of another script than repair.lua, and returns the strings of its reply.
func (g *Links) Run(ctx context.Context, master int, s script.Step) ([]string, error) {
	return g.ask(ctx, step{Ref: Ref{Master: master}, of: s.Of, name: s.Name, keys: s.Keys, args: s.Args, paged: true})
}

// run makes a step around the master's lane, so that locks do not queue behind
// it. It returns when ctx ends, and leaves go-redis to finish the call.
func (g *Links) run(ctx context.Context, s step) (answer, error) {
	server, start := g.servers[s.Master], time.Now()
	r := server.current()
	purpose, answeredBefore := s.purpose(ctx), r.stepsAnswered.Load()
	a, err := aside(ctx, g, r.steps[purpose], s.limit(), func(wanted context.Context) (a answer, err error) {
		call := script.Step{Of: s.of, Name: s.name, Expects: s.expects, Keys: s.keys, Args: s.args}
		// Every step may run twice, and a stale connection is no news of the master.
		const tries = 3
		for range tries {
			if a, err = server.run(g.ctx, call.Encode(g.caller), time.Time{}); err == nil || !stale(err) || wanted.Err() != nil {
				break
			}
		}
		if err == nil {
			r.stepsAnswered.Add(1)
		}
		if err == nil && s.of == (script.Steps{}) {
			_, _, _ = g.view.observe(s.Master, a) // a step has no vote to count
		}
		return a, err
	})
	// An inspection that only queued behind others says nothing against the route that they all use.
	crowdedOut := purpose == forInspection && r.stepsAnswered.Load() != answeredBefore
	if errors.Is(err, ErrSilent) && !crowdedOut && time.Since(start) >= g.stall(s.Master) {
		g.start(func() { server.goRound(g.ctx, r, false, "") })
	}
	return a, err
}

// stale reports whether a call may have failed only for the connection that it used.
func stale(err error) bool {
	dial, _ := errors.AsType[*net.OpError](err)
	return !Answered(err) && (dial == nil || dial.Op != "dial")
}

// aside runs call on a goroutine of its own once underWay has room, and waits
// for it until ctx ends or limit is over.
func aside[T any](ctx context.Context, g *Links, underWay chan struct{}, limit time.Duration, call func(wanted context.Context) (T, error)) (none T, _ error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	select {
	case underWay <- struct{}{}:
	case <-ctx.Done():
		return none, ErrSilent
	}
	var result T
	var err error
	done := make(chan struct{})
	if !g.start(func() {
		result, err = call(ctx)
		<-underWay
		close(done)
	}) {
		<-underWay
		return none, lane.ErrClosed
	}
	select {
	case <-done:
		return result, err
	case <-ctx.Done():
		return none, ErrSilent
	}
}

// ask runs a step for its fields.
func (g *Links) ask(ctx context.Context, s step) (fields, error) {
	a, err := g.run(ctx, s)
	if err != nil && s.expects[0] != "" {
		err = &StepError{Master: s.Master, Name: g.Name(s.Master), Err: err}
	}
	return asFields(a.Results), err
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
