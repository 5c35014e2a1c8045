package fencing_test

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

var errWork = errors.New("the work failed")

// counter is a number behind a guard, which every guard's tests provide.
type counter struct {
	// update replaces the number with fn's result, fenced on resource.
	update func(resource string, token fencing.Token, fn func(int) (int, error)) error
}

func increment(n int) (int, error) { return n + 1, nil }

func (c counter) read(t *testing.T, token fencing.Token) (value int) {
	t.Helper()
	require.NoError(t, c.update("stock", token, func(n int) (int, error) { value = n; return n, nil }))
	return value
}

func requireStale(t *testing.T, err error, token, highest fencing.Token) {
	t.Helper()
	require.ErrorIs(t, err, fencing.ErrStale)
	var stale *fencing.StaleError
	require.ErrorAs(t, err, &stale)
	require.Equal(t, token, stale.Token)
	require.Equal(t, highest, stale.Highest)
	require.ErrorContains(t, err, token.String())
	require.ErrorContains(t, err, highest.String())
}

// testRule checks what all guards promise.
func testRule(t *testing.T, newCounter func(*testing.T) counter) {
	for name, test := range map[string]func(counter, *testing.T){
		"equal and higher tokens pass, lower ones do not": counter.testOrder,
		"failed work still raises the mark":               counter.testFailedWork,
		"invalid input is refused":                        counter.testInvalidInput,
		"names that differ in any byte are separate":      counter.testNames,
		"writers with one token lose no update":           counter.testSharedToken,
		"writers with rising tokens lose no update":       counter.testRisingTokens,
	} {
		t.Run(name, func(t *testing.T) { test(newCounter(t), t) })
	}
}

func (c counter) testOrder(t *testing.T) {
	for i, token := range []fencing.Token{9, 10, base, maxToken} {
		require.NoError(t, c.update("stock", token, increment))
		require.NoError(t, c.update("stock", token, increment))
		requireStale(t, c.update("stock", token-1, increment), token-1, token)
		require.Equal(t, 2*(i+1), c.read(t, token))
	}
}

func (c counter) testFailedWork(t *testing.T) {
	require.ErrorIs(t, c.update("stock", base+1, func(int) (int, error) { return 99, errWork }), errWork)
	requireStale(t, c.update("stock", base, increment), base, base+1)
	require.Zero(t, c.read(t, base+1))
}

func (c counter) testInvalidInput(t *testing.T) {
	for _, token := range invalidTokens {
		require.ErrorIs(t, c.update("stock", token, increment), fencing.ErrInvalidToken)
	}
	require.ErrorContains(t, c.update("", base, increment), "empty")
	require.ErrorContains(t, c.update(strings.Repeat("x", 1025), base, increment), "limit is 1024")
	require.Zero(t, c.read(t, 1))
}

func (c counter) testNames(t *testing.T) {
	noise := make([]byte, 1023) // does not compress, so an index must hold all of it
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	names := []string{
		"a", "A", "a ", "a\x00", "á", "\xff", "\xfe", "1", "01", "1.0", "{a}", "{}", "a}", `\x61`, `it's "a"`, "?", "$1",
		string(noise) + "a", string(noise) + "b",
	}
	for i, name := range names {
		require.NoError(t, c.update(name, base-fencing.Token(i), increment), "%q", name)
	}
	for i, name := range names {
		requireStale(t, c.update(name, 1, increment), 1, base-fencing.Token(i))
	}
}

const writers, writesEach = 8, 15

// race runs the writers at once, from a resource that has no mark yet.
func race(t *testing.T, write func() error) {
	t.Helper()
	var group errgroup.Group
	for range writers {
		group.Go(func() error {
			for range writesEach {
				if err := write(); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
}

func (c counter) testSharedToken(t *testing.T) {
	race(t, func() error { return c.update("stock", base, increment) })
	require.Equal(t, writers*writesEach, c.read(t, base))
}

func (c counter) testRisingTokens(t *testing.T) {
	var issued, accepted atomic.Int64
	race(t, func() error {
		err := c.update("stock", base+fencing.Token(issued.Add(1)), increment)
		if err == nil {
			accepted.Add(1)
		} else if !errors.Is(err, fencing.ErrStale) {
			return err
		}
		return nil
	})
	last := base + writers*writesEach
	requireStale(t, c.update("stock", base, increment), base, last)
	require.Positive(t, accepted.Load())
	require.EqualValues(t, accepted.Load(), c.read(t, last))
}

// testLostUpdate has an old holder add 1 between a new holder's read and its
// write of 10 more. set is a fenced write, and peek a read that no guard sees.
func (c counter) testLostUpdate(t *testing.T, peek func() int) {
	set := func(token fencing.Token, n int) error {
		return c.update("stock", token, func(int) (int, error) { return n, nil })
	}
	require.NoError(t, set(base, 100))

	seen := peek()
	require.NoError(t, c.update("stock", base, increment))
	require.NoError(t, set(base+1, seen+10))
	require.Equal(t, 110, peek(), "fenced on writes alone, the accepted increment is lost")

	seen = c.read(t, base+2)
	requireStale(t, c.update("stock", base+1, increment), base+1, base+2)
	require.NoError(t, set(base+2, seen+10))
	require.Equal(t, 120, peek())
}
