// Package step makes the calls of repairs and inspections. They go round the masters' lanes, so that
// locks do not queue behind them. Membership has those about a master's standing, and Ledgers those about its locks.
package step

import (
	"context"
	"errors"
	"net"
	"strconv"
	"time"

	"github.com/redfence/redfence/internal/engine/lane"
	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/view"
)

// Ref names a master as a survey showed it. A call with a Ref fails with
// ErrMoved, and does nothing, if its standing, nonce or seating has changed.
type Ref struct {
	Master  int
	expects [3]string
}

// RefTo names a master by its status.
func RefTo(index int, status quorum.Status) Ref {
	return Ref{Master: index, expects: [3]string{view.StandingNames[status.Standing], status.Nonce, status.Stored}}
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

// Runner makes steps.
type Runner struct {
	Servers []*master.Server
	View    *view.View
	Caller  *script.Caller
	// Stall is the time after which a call to a master counts as slow.
	Stall func(index int) time.Duration
}

// run returns when ctx ends, and leaves go-redis to finish the call.
func (r *Runner) run(ctx context.Context, s step) (master.Answer, error) {
	server, patience := r.Servers[s.Master], master.Patience{Limit: s.limit(), Stall: r.Stall(s.Master)}
	return master.Aside(ctx, server, s.purpose(ctx), patience, func(wanted context.Context) (a master.Answer, err error) {
		call := script.Step{Of: s.of, Name: s.name, Expects: s.expects, Keys: s.keys, Args: s.args}
		// Every step may run twice, and a stale connection is no news of the master.
		const tries = 3
		for range tries {
			if a, err = server.Run(call.Encode(r.Caller), time.Time{}); err == nil || !stale(err) || wanted.Err() != nil {
				break
			}
		}
		if err == nil && s.of == (script.Steps{}) {
			_, _, _ = r.View.Observe(s.Master, a) // a step has no vote to count
		}
		return a, err
	})
}

// stale reports whether a call may have failed only for the connection that it used.
func stale(err error) bool {
	dial, _ := errors.AsType[*net.OpError](err)
	return !master.Answered(err) && (dial == nil || dial.Op != "dial")
}

// ask runs a step for its fields.
func (r *Runner) ask(ctx context.Context, s step) (fields, error) {
	a, err := r.run(ctx, s)
	if err != nil && s.expects[0] != "" {
		err = &master.StepError{Master: s.Master, Name: r.View.Name(s.Master), Err: err}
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
