package quorum

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// race is overlapping attempts on one name, whose messages arrive in any order.
type race struct {
	random      *rand.Rand
	secondRound bool
	resend      float64 // the chance that a request runs twice
	holders     []*racer
	counters    []int64
	inFlight    []func()
	winners     []*racer
	fault       error
}

type racer struct {
	Attempt
	reached Set
	above   int64 // the highest token that was returned before it started
	done    bool
}

func newRace(seed uint64, n int, secondRound bool) *race {
	return &race{
		random: rand.New(rand.NewPCG(seed, 0)), secondRound: secondRound, resend: 0.2,
		holders: make([]*racer, n), counters: make([]int64, n),
	}
}

func (r *race) play(attempts int) {
	for attempts > 0 || len(r.inFlight) > 0 {
		switch {
		case attempts > 0 && (len(r.inFlight) == 0 || r.random.IntN(25) == 0):
			attempts--
			r.start(r.majority())
		case r.random.IntN(8) == 0:
			r.holders[r.random.IntN(len(r.holders))] = nil // early expiry
		case r.random.IntN(16) == 0:
			r.counters[r.random.IntN(len(r.counters))]++ // by another name
		default:
			r.deliver(r.random.IntN(len(r.inFlight)))
		}
	}
}

func (r *race) majority() Set {
	n := len(r.counters)
	return setOf(r.random.Perm(n)[:Of(n).Majority()+r.random.IntN(Of(n).Blocking())]...)
}

func (r *race) deliver(i int) {
	message := r.inFlight[i]
	r.inFlight = slices.Delete(r.inFlight, i, i+1)
	message()
}

// send has each master run request, sometimes twice. A request returns its reply's effect.
func (r *race) send(a *racer, to Set, request func(master int, resent bool) func() Set) {
	for master := range (to & a.reached).Each() {
		resent := r.random.Float64() < r.resend
		arrive := func() {
			reply := request(master, resent)
			r.inFlight = append(r.inFlight, func() { r.receive(a, reply) })
		}
		r.inFlight = append(r.inFlight, arrive)
		if resent {
			r.inFlight = append(r.inFlight, arrive)
		}
	}
}

func (r *race) start(reached Set) {
	a := &racer{Attempt: NewAttempt(Of(len(r.counters))), reached: reached}
	for _, winner := range r.winners {
		a.above = max(a.above, winner.Token())
	}
	r.send(a, reached, func(master int, resent bool) func() Set {
		if holder := r.holders[master]; holder != nil && holder != a && !holder.done {
			return func() Set { a.Denied(master); return 0 }
		}
		r.holders[master] = a
		r.counters[master]++
		counter := r.counters[master]
		return func() Set { return a.Granted(master, counter, resent) }
	})
}

func (r *race) askToEndorse(a *racer, ask Set) {
	token := a.Token()
	r.send(a, ask, func(master int, _ bool) func() Set {
		switch counter := r.counters[master]; {
		case r.holders[master] != a:
			return func() Set { a.NotHeld(master, token); return 0 }
		case counter >= token:
			return func() Set { return a.Passed(master, token, counter, r.random.Int64N(3)) }
		}
		r.counters[master] = token
		return func() Set { a.Endorsed(master, token); return 0 }
	})
}

func (r *race) receive(a *racer, reply func() Set) {
	if a.done {
		return
	}
	switch ask := reply(); {
	case a.Verdict() == Won || (ask != 0 && !r.secondRound):
		r.win(a)
	case ask != 0:
		r.askToEndorse(a, ask)
	default:
		a.done = a.Verdict().Final()
	}
}

func (r *race) win(a *racer) {
	repeated := slices.ContainsFunc(r.winners, func(other *racer) bool { return other.Token() == a.Token() })
	if r.fault == nil && (repeated || a.Token() <= a.above) {
		r.fault = fmt.Errorf("token %d repeats, or is not above %d", a.Token(), a.above)
	}
	a.done, r.winners = true, append(r.winners, a)
}

const (
	raceSeeds    = 1000
	raceAttempts = 20
)

func TestTokensRiseAndNeverRepeat(t *testing.T) {
	byRounds := map[int]int{}
	for seed := range uint64(raceSeeds) {
		r := newRace(seed, 1+int(seed%7), true)
		r.play(raceAttempts)
		require.NoError(t, r.fault, "seed %d", seed)
		for _, winner := range r.winners {
			byRounds[winner.Rounds()]++
		}
	}
	for rounds := 1; rounds <= 3; rounds++ {
		assert.Greater(t, byRounds[rounds], 100, "too few tokens took %d rounds", rounds)
	}
}

func TestTokensRepeatOrFallWithoutTheSecondRound(t *testing.T) {
	broken := 0
	for seed := range uint64(raceSeeds) {
		r := newRace(seed, 1+int(seed%7), false)
		r.play(raceAttempts)
		if r.fault != nil {
			broken++
		}
	}
	assert.Greater(t, broken, raceSeeds/10)
}

func TestShiftingMajoritiesAloneNeedTheSecondRound(t *testing.T) {
	tokens := func(secondRound bool) (issued []int64) {
		r := newRace(0, 5, secondRound)
		r.resend = 0
		for _, majority := range []Set{setOf(0, 1, 2), setOf(0, 1, 3), setOf(0, 1, 4), setOf(2, 3, 4)} {
			for r.start(majority); len(r.inFlight) > 0; {
				r.deliver(0)
			}
		}
		for _, winner := range r.winners {
			issued = append(issued, winner.Token())
		}
		return issued
	}
	assert.Equal(t, []int64{1, 2, 3, 2}, tokens(false))
	assert.Equal(t, []int64{1, 2, 3, 4}, tokens(true))
}
