// Package guardtest checks what every guard promises, for the tests of all modules.
package guardtest

import (
	"errors"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/fencing"
)

const (
	// Base is as large as real tokens, which start from Unix time in microseconds.
	Base     fencing.Token = 1_800_000_000_000_001
	MaxToken fencing.Token = 1<<53 - 1
)

var InvalidTokens = []fencing.Token{0, -1, MaxToken + 1}

var ErrWork = errors.New("the work failed")

// Counter is a number behind a guard, which every guard's tests provide.
type Counter struct {
	// Update replaces the number with fn's result, fenced on resource.
	Update func(resource string, token fencing.Token, fn func(int) (int, error)) error
}

func Increment(n int) (int, error) { return n + 1, nil }

func (c Counter) Read(t *testing.T, token fencing.Token) (value int) {
	t.Helper()
	require.NoError(t, c.Update("stock", token, func(n int) (int, error) { value = n; return n, nil }))
	return value
}

func RequireStale(t *testing.T, err error, token, highest fencing.Token) {
	t.Helper()
	require.ErrorIs(t, err, fencing.ErrStale)
	var stale *fencing.StaleError
	require.ErrorAs(t, err, &stale)
	require.Equal(t, token, stale.Token)
	require.Equal(t, highest, stale.Highest)
	require.ErrorContains(t, err, token.String())
	require.ErrorContains(t, err, highest.String())
}

// Rule checks what all guards promise.
func Rule(t *testing.T, newCounter func(*testing.T) Counter) {
	for name, test := range map[string]func(Counter, *testing.T){
		"equal and higher tokens pass, lower ones do not": Counter.testOrder,
		"failed work still raises the mark":               Counter.testFailedWork,
		"invalid input is refused":                        Counter.testInvalidInput,
		"names that differ in any byte are separate":      Counter.testNames,
		"writers with one token lose no update":           Counter.testSharedToken,
		"writers with rising tokens lose no update":       Counter.testRisingTokens,
	} {
		t.Run(name, func(t *testing.T) { test(newCounter(t), t) })
	}
}

func (c Counter) testOrder(t *testing.T) {
	for i, token := range []fencing.Token{9, 10, Base, MaxToken} {
		require.NoError(t, c.Update("stock", token, Increment))
		require.NoError(t, c.Update("stock", token, Increment))
		RequireStale(t, c.Update("stock", token-1, Increment), token-1, token)
		require.Equal(t, 2*(i+1), c.Read(t, token))
	}
}

func (c Counter) testFailedWork(t *testing.T) {
	require.ErrorIs(t, c.Update("stock", Base+1, func(int) (int, error) { return 99, ErrWork }), ErrWork)
	RequireStale(t, c.Update("stock", Base, Increment), Base, Base+1)
	require.Zero(t, c.Read(t, Base+1))
}

func (c Counter) testInvalidInput(t *testing.T) {
	for _, token := range InvalidTokens {
		require.ErrorIs(t, c.Update("stock", token, Increment), fencing.ErrInvalidToken)
	}
	require.ErrorContains(t, c.Update("", Base, Increment), "empty")
	require.ErrorContains(t, c.Update(strings.Repeat("x", 1025), Base, Increment), "limit is 1024")
	require.Zero(t, c.Read(t, 1))
}

func (c Counter) testNames(t *testing.T) {
	noise := make([]byte, 1023) // does not compress, so an index must hold all of it
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	names := []string{
		"a", "A", "a ", "a\x00", "á", "\xff", "\xfe", "1", "01", "1.0", "{a}", "{}", "a}", `\x61`, `it's "a"`, "?", "$1",
		string(noise) + "a", string(noise) + "b",
	}
	for i, name := range names {
		require.NoError(t, c.Update(name, Base-fencing.Token(i), Increment), "%q", name)
	}
	for i, name := range names {
		RequireStale(t, c.Update(name, 1, Increment), 1, Base-fencing.Token(i))
	}
}

const Writers, WritesEach = 8, 15

// Race runs the writers at once, from a resource that has no mark yet.
func Race(t *testing.T, write func() error) {
	t.Helper()
	var group errgroup.Group
	for range Writers {
		group.Go(func() error {
			for range WritesEach {
				if err := write(); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
}

func (c Counter) testSharedToken(t *testing.T) {
	Race(t, func() error { return c.Update("stock", Base, Increment) })
	require.Equal(t, Writers*WritesEach, c.Read(t, Base))
}

func (c Counter) testRisingTokens(t *testing.T) {
	var issued, accepted atomic.Int64
	Race(t, func() error {
		err := c.Update("stock", Base+fencing.Token(issued.Add(1)), Increment)
		if err == nil {
			accepted.Add(1)
		} else if !errors.Is(err, fencing.ErrStale) {
			return err
		}
		return nil
	})
	last := Base + Writers*WritesEach
	RequireStale(t, c.Update("stock", Base, Increment), Base, last)
	require.Positive(t, accepted.Load())
	require.EqualValues(t, accepted.Load(), c.Read(t, last))
}

// LostUpdate has an old holder add 1 between a new holder's read and its
// write of 10 more. set is a fenced write, and peek a read that no guard sees.
func (c Counter) LostUpdate(t *testing.T, peek func() int) {
	set := func(token fencing.Token, n int) error {
		return c.Update("stock", token, func(int) (int, error) { return n, nil })
	}
	require.NoError(t, set(Base, 100))

	seen := peek()
	require.NoError(t, c.Update("stock", Base, Increment))
	require.NoError(t, set(Base+1, seen+10))
	require.Equal(t, 110, peek(), "fenced on writes alone, the accepted increment is lost")

	seen = c.Read(t, Base+2)
	RequireStale(t, c.Update("stock", Base+1, Increment), Base+1, Base+2)
	require.NoError(t, set(Base+2, seen+10))
	require.Equal(t, 120, peek())
}

const StoredMark = 7000000000000005

func RequireStoredMark(t *testing.T, update func(string, fencing.Token, func(int) (int, error)) error, value int) {
	keep := func(n int) (int, error) {
		require.Equal(t, value, n)
		return n, nil
	}
	require.ErrorIs(t, update("stock:42", StoredMark-1, keep), fencing.ErrStale)
	require.NoError(t, update("stock:42", StoredMark, keep))
	require.NoError(t, update("stock:42", StoredMark+1, keep))
	require.ErrorIs(t, update("stock:42", StoredMark, keep), fencing.ErrStale)
}

func InBackground(fn func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- fn() }()
	return result
}
