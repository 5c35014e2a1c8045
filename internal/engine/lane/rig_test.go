package lane

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/script"
)

const ms = time.Millisecond

var (
	began     = time.Unix(1_000_000, 0)
	broken    = Failure{Err: errors.New("EOF")}
	forbidden = Failure{Err: errors.New("NOPERM"), Refused: true, Unrun: true}
)

// rig plays a script of events on a machine, and moves its time by hand.
type rig struct {
	*Machine
	t   *testing.T
	now time.Time
}

func newRig(t *testing.T) *rig { return &rig{Machine: NewMachine(0, 16), t: t, now: began} }

func (r *rig) request(name string) script.Request {
	return script.Request{Claim: script.NewLayout("").NewClaim(name, "holder", script.Exclusive, r.now), Start: r.now}
}

func (r *rig) acquire(name string) *script.Acquire {
	op := &script.Acquire{Request: r.request(name), TTL: time.Hour}
	r.Push(r.now, op)
	return op
}

func (r *rig) renew(name string, left time.Duration) {
	r.Push(r.now, &script.Extend{Request: r.request(name), Deadline: r.now.Add(left)})
}

func (r *rig) release(acquire *script.Acquire) {
	acquire.Claim.Ended.Store(true)
	r.Push(r.now, &script.Release{Request: script.Request{Claim: acquire.Claim, Start: r.now}, TTL: acquire.TTL})
}

// hold has the master grant name.
func (r *rig) hold(name string) *script.Acquire {
	op := r.acquire(name)
	r.answer(r.sends("acquire " + name))
	return op
}

// pass moves the time on, and wakes the machine whenever it has asked to be woken.
func (r *rig) pass(d time.Duration) {
	for end := r.now.Add(d); r.now.Before(end); {
		if at := r.WakeAt(r.now); at.IsZero() || at.After(end) {
			r.now = end
		} else {
			r.now = at
			r.Tick(at)
		}
	}
}

// await passes the time until there is a call to send, and returns it with how long that took.
func (r *rig) await() (*Call, time.Duration) {
	r.t.Helper()
	for start := r.now; ; {
		if c := r.Next(r.now); c != nil {
			return c, r.now.Sub(start)
		}
		at := r.WakeAt(r.now)
		require.False(r.t, at.IsZero(), "the machine has nothing more to do")
		r.now = at
		r.Tick(at)
	}
}

// describe writes a call as "acquire x, release y".
func describe(c *Call) string {
	switch {
	case c == nil:
		return "nothing"
	case c.Fresh:
		return "a probe on a new connection"
	case c.Probe:
		return "a probe"
	case len(c.Ops) == 0:
		return "an empty call"
	}
	var ops []string
	for _, op := range c.Ops {
		ops = append(ops, strings.ToLower(strings.TrimPrefix(fmt.Sprintf("%T", op), "*script."))+" "+op.Base().Claim.Key)
	}
	return strings.Join(ops, ", ")
}

// sends requires the next call to be this one.
func (r *rig) sends(want string) *Call {
	r.t.Helper()
	c := r.Next(r.now)
	require.Equal(r.t, want, describe(c))
	return c
}

// answer has each operation of c succeed.
func (r *rig) answer(c *Call) { r.answerWith(c, int64(1)) }

func (r *rig) answerWith(c *Call, result any) {
	reply := Reply{Examined: true}
	for range c.Ops {
		reply.Results = append(reply.Results, result)
	}
	r.Answered(r.now, c, reply)
}

func (r *rig) fail(c *Call, f Failure) { r.Failed(r.now, c, f) }

// givenUp returns "x: EOF" for each operation that was given up with an error.
func (r *rig) givenUp() (all []string) {
	for _, o := range r.Output().GivenUp {
		if o.Result.Err != nil {
			all = append(all, o.Op.Base().Claim.Key+": "+o.Result.Err.Error())
		}
	}
	return all
}

// distant has the master answer a few calls after roundTrip.
func (r *rig) distant(roundTrip time.Duration) *rig {
	r.acquire("first")
	c := r.Next(r.now)
	r.pass(roundTrip)
	r.answer(c)
	return r
}
