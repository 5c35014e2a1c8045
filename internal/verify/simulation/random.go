package simulation

import (
	"math/rand/v2"
	"slices"
	"time"
)

// random is one goroutine's or link's source of choices. Each has its own, so
// that the order in which goroutines run does not change what they choose.
type random struct{ *rand.Rand }

func newRandom(seed, stream uint64) random { return random{rand.New(rand.NewPCG(seed, stream))} }

func (r random) fork() random { return newRandom(r.Uint64(), r.Uint64()) }

func (r random) chance(p float64) bool { return r.Float64() < p }

func (r random) upTo(d time.Duration) time.Duration { return time.Duration(r.Float64() * float64(d)) }

func oneOf[T any](r random, values ...T) T { return values[r.Uint64()%uint64(len(values))] }

func shuffled[T any](r random, values []T) []T {
	values = slices.Clone(values)
	r.Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })
	return values
}
