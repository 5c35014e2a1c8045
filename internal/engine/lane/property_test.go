package lane

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/script"
)

// model is a master behind a bad network, and callers that acquire and release on it.
type model struct {
	*rig
	random *rand.Rand
	// faults is the chance that a call meets a fault.
	faults float64
	// network has the calls that have yet to end, whether or not the machine has given them up.
	network []*packet
	open    []*script.Acquire

	keys map[*script.Claim]bool
	void int64
	runs map[script.Op]int
	// sentAt is when each ending was sent alone, so that it was not just part of a search for a refusal's cause.
	sentAt  map[script.Op][]time.Time
	reached map[string]int
}

type packet struct {
	call *Call
	// runsAt is when the master gets it, and endsAt when the client hears of that.
	runsAt, endsAt time.Time
	ran            bool
	reply          Reply
	failure        Failure
}

func isForbidden(op script.Op) bool { return op.Base().Claim.Key == "forbidden" }

func (m *model) upTo(d time.Duration) time.Duration { return time.Duration(m.random.Int64N(int64(d))) }

func (m *model) send(c *Call) {
	require.LessOrEqual(m.t, len(m.calls), m.mostCalls)
	for _, op := range c.Ops {
		for _, other := range m.calls {
			shares := slices.ContainsFunc(other.Ops, func(o script.Op) bool { return o.Base().Claim == op.Base().Claim })
			require.False(m.t, other != c && shares, "two calls in flight have one claim")
		}
		if ends(op) && len(c.Ops) == 1 {
			m.sentAt[op] = append(m.sentAt[op], m.now)
		}
	}
	p := &packet{call: c, runsAt: m.now.Add(2*ms + m.upTo(2*ms))}
	p.endsAt = p.runsAt.Add(2 * ms)
	if m.random.Float64() < m.faults {
		switch m.random.IntN(4) {
		case 0: // The reply is lost.
			p.failure = broken
		case 1: // The connection breaks, and the request arrives long after.
			p.failure, p.runsAt = broken, m.now.Add(m.upTo(5*time.Second))
		case 2: // The call is slow.
			p.runsAt = m.now.Add(m.upTo(3 * time.Second))
			p.endsAt = p.runsAt
		default: // The connection is dead.
			p.failure, p.ran, p.endsAt = broken, true, m.now.Add(5*time.Second)
		}
	}
	m.network = append(m.network, p)
}

// run does what batch.lua does: releases first, and nothing else of a call that is void.
func (m *model) run(p *packet) {
	c, refusal := p.call, Failure{}
	p.ran, p.reply = true, Reply{Examined: true, Results: make([]any, len(c.Ops))}
	switch {
	case slices.ContainsFunc(c.Ops, isForbidden):
		refusal = forbidden
	case c.Number <= m.void:
		refusal = Failure{Err: ErrClosed, Refused: true}
		m.reached["a void call"]++
	default:
		m.void = max(m.void, c.GivenUp)
		for i, op := range c.Ops {
			m.runs[op]++
			p.reply.Results[i] = int64(1)
			if !ends(op) {
				m.keys[op.Base().Claim] = true
			} else if m.random.Float64() < m.faults {
				p.reply.Results[i] = errors.New("NOREPLICAS")
			} else {
				delete(m.keys, op.Base().Claim)
			}
		}
	}
	if p.failure.Err == nil {
		p.failure = refusal
	}
}

// step lets time pass until the next thing happens, at most limit.
func (m *model) step(limit time.Duration) {
	next := m.now.Add(limit)
	consider := func(at time.Time) {
		if !at.IsZero() && at.Before(next) {
			next = at
		}
	}
	wake := m.WakeAt(m.now)
	consider(wake)
	for _, p := range m.network {
		consider(p.endsAt)
		if !p.ran {
			consider(p.runsAt)
		}
	}
	m.now = next
	if next.Equal(wake) {
		m.Tick(m.now)
	}
	for _, p := range m.network {
		if !p.ran && !p.runsAt.After(m.now) {
			m.run(p)
		}
		if !p.endsAt.IsZero() && !p.endsAt.After(m.now) {
			m.end(p)
		}
	}
	m.network = slices.DeleteFunc(m.network, func(p *packet) bool { return p.ran && p.endsAt.IsZero() })
	m.flush()
}

func (m *model) end(p *packet) {
	p.endsAt = time.Time{}
	if p.failure.Err != nil {
		m.fail(p.call, p.failure)
		return
	}
	m.Answered(m.now, p.call, p.reply)
	for _, e := range p.call.entries {
		if _, acquires := e.Op.(*script.Acquire); acquires && m.runs[e.Op] > 1 {
			require.True(m.t, e.resent, "a grant that may be the second passes for the only one")
			m.reached["a repeated acquire"]++
		}
	}
}

func (m *model) flush() {
	for c := m.Next(m.now); c != nil; c = m.Next(m.now) {
		m.send(c)
	}
	for _, o := range m.Output().GivenUp {
		if o.Result.Err == forbidden.Err { //nolint:errorlint // it is the very error that the model gave
			require.True(m.t, isForbidden(o.Op), "%s is blamed for another's refusal", o.Op.Base().Claim.Key)
			m.reached["a refusal"]++
		}
	}
}

func TestTheRulesHoldUnderRandomFaults(t *testing.T) {
	reached := map[string]int{}
	for seed := range uint64(300) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			m := &model{
				rig: newRig(t), random: rand.New(rand.NewPCG(seed, 0)), reached: reached,
				keys: map[*script.Claim]bool{}, runs: map[script.Op]int{}, sentAt: map[script.Op][]time.Time{},
			}
			m.faults, m.mostCalls = []float64{0, 0.05, 0.3, 0.9}[seed%4], 1+m.random.IntN(8)
			for i := range 300 {
				if name := strconv.Itoa(i); len(m.open) == 0 || m.random.IntN(2) == 0 {
					if m.random.IntN(30) == 0 {
						name = "forbidden"
					}
					m.open = append(m.open, m.acquire(name))
				} else {
					at := m.random.IntN(len(m.open))
					m.release(m.open[at])
					m.open = slices.Delete(m.open, at, at+1)
				}
				m.flush()
				m.step(m.upTo([]time.Duration{ms, ms, 200 * ms}[m.random.IntN(3)]) + 1)
			}
			m.faults = 0
			for _, acquire := range m.open {
				m.release(acquire)
			}
			m.flush()
			for end := m.now.Add(time.Minute); m.now.Before(end); {
				m.step(time.Second)
			}

			require.Empty(t, m.keys, "a key is stranded")
			for op, times := range m.sentAt {
				// The first repeat follows one probe, and the pauses grow from there.
				for i := 4; i < len(times); i++ {
					require.Greater(t, times[i].Sub(times[i-4]), 4*minPause, "%s is sent in a tight loop", op.Base().Claim.Key)
					reached["many repeats"]++
				}
			}
			if seed%4 == 0 {
				for op, runs := range m.runs {
					require.Equal(t, 1, runs, "%s ran twice with no fault", op.Base().Claim.Key)
				}
			}
		})
	}
	require.Len(t, reached, 4, "%v", reached)
}
