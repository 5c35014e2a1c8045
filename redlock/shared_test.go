package redlock_test

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/internal/testbed/link"
	"github.com/redfence/redfence/multilock"
	"github.com/redfence/redfence/redlock"
)

var asReader = redlock.Shared()

func (b *bed) readersOf(c *redlock.Client, name string) int {
	b.t.Helper()
	info, err := c.Inspect(b.ctx, name)
	require.NoError(b.t, err)
	return info.Readers
}

func TestReadersShareANameThatAWriterHasAlone(t *testing.T) {
	b := anyBed(t, 3)
	c, other := b.client(), b.client()
	before := b.cycle(c, "x")
	readers := []*redlock.Lock{b.take(c, "x", asReader), b.take(c, "x", asReader), b.take(other, "x", asReader)}
	for _, reader := range readers {
		require.Zero(t, reader.Token())
		_, err := other.TryAcquire(b.ctx, "x")
		require.ErrorIs(t, err, redlock.ErrHeld)
		require.ErrorContains(t, err, "held by readers")
		b.free(reader)
	}
	writer := b.take(other, "x")
	require.Greater(t, writer.Token(), before)
	b.requireRefused(c, "x", asReader)
	b.free(writer)
	b.awaitOnlyState()
}

func TestContendingReadersAndWritersNeverMeet(t *testing.T) {
	const writerWeight = 1 << 16
	b := busyBed(t, 3)
	var inside atomic.Int64
	var contenders errgroup.Group
	for range 4 {
		c := b.client()
		for i := range 3 {
			weight, kind := int64(1), asReader
			if i == 0 {
				weight, kind = writerWeight, longLease
			}
			contenders.Go(func() (err error) {
				for cycle := 0; cycle < 25 && err == nil; cycle++ {
					err = c.Do(b.ctx, "x", func(context.Context, fencing.Token) error {
						defer inside.Add(-weight)
						if inside.Add(weight) > writerWeight {
							return errors.New("a writer is not alone")
						}
						time.Sleep(time.Millisecond)
						return nil
					}, longLease, kind)
				}
				return err
			})
		}
	}
	require.NoError(t, contenders.Wait())
	b.awaitOnlyState()
}

func TestEachReaderHasItsOwnLease(t *testing.T) {
	b := realBed(t, 3)
	dying, paths := b.breakable()
	c := b.client()
	dead, renewed, long := b.take(dying, "x", asReader, briefLease), b.take(c, "x", asReader, briefLease), b.take(c, "x", asReader, longLease)
	paths.each((*link.Link).Sever)
	require.ErrorIs(t, b.awaitEnd(dead.Context()), redlock.ErrLost)
	b.await("two readers are left", func() bool { return b.readersOf(c, "x") == 2 })
	b.free(long)
	b.await("the name is held no longer than its last reader", func() bool { return b.raw[0].PTTL(b.ctx, "lock:x").Val() < 2*briefTTL })
	b.requireHeld(c, "x")
	b.free(renewed)
	b.take(c, "x")
}

func TestAWriterGetsTheNameWhenADeadReadersLeaseEnds(t *testing.T) {
	b := realBed(t, 3)
	dying, paths := b.breakable()
	c := b.client()
	dead, live := b.take(dying, "x", asReader, briefLease), b.take(c, "x", asReader, longLease)
	paths.each((*link.Link).Sever)
	b.free(live)
	writer := b.acquire(c, "x")
	require.Zero(t, dead.Validity())
	b.free(writer)
	b.awaitOnlyState()
}

func TestAReaderCannotExtendOnAnotherReadersLease(t *testing.T) {
	b := realBed(t, 3)
	c := b.client()
	err := c.Do(b.ctx, "x", func(ctx context.Context, _ fencing.Token) error {
		b.flush(c)
		b.erase("x")
		b.cycle(c, "x")
		b.take(c, "x", asReader, longLease)
		inner, err := c.Acquire(ctx, "x", asReader)
		require.NoError(t, err)
		require.ErrorIs(t, inner.Extend(b.ctx, time.Hour), redlock.ErrLost)
		return nil
	}, asReader, longLease)
	require.ErrorIs(t, err, redlock.ErrLost)
	require.Equal(t, 1, b.readersOf(c, "x"))
}

func TestAReaderLearnsFromReleaseThatAWriterCameBetween(t *testing.T) {
	b := realBed(t, 3)
	c := b.client()
	reader := b.take(c, "x", asReader, longLease)
	b.flush(c)
	b.erase("x")
	b.cycle(c, "x")
	later := b.take(c, "x", asReader, longLease)
	require.ErrorIs(t, reader.Release(b.ctx), redlock.ErrLost)
	b.free(later)
}

func TestAWaitingWriterHoldsBackLaterReadersButNoRenewal(t *testing.T) {
	b := realBed(t, 3)
	c := b.client()
	first := b.take(c, "x", asReader, longLease)
	writer := b.goAcquire(b.client(), "x", longLease)
	b.awaitWaiters("x", 1)
	b.requireRefused(c, "x", asReader)
	later := b.goAcquire(c, "x", asReader)
	b.awaitQueue("x", "shared", 1)
	require.NoError(t, first.Extend(b.ctx, time.Hour))
	b.free(first)
	writing := b.won(writer)
	require.Empty(t, later)
	b.free(writing)
	b.won(later)
}

func TestReadersThatWaitTogetherEnterTogetherAheadOfALaterWriter(t *testing.T) {
	b := realBed(t, 3)
	c, other := b.client(), b.client()
	b.requireWoken(func(name string) func() {
		writer := b.take(c, name, longLease)
		waiting := []<-chan outcome{b.goAcquire(c, name, asReader), b.goAcquire(other, name, asReader), b.goAcquire(other, name, asReader)}
		b.await("all are in line", func() bool { return c.Waiting() == 1 && other.Waiting() == 2 })
		b.awaitQueue(name, "shared", 2)
		later := b.goAcquire(b.client(), name)
		b.awaitWaiters(name, 1)
		return func() {
			b.free(writer)
			readers := []*redlock.Lock{b.won(waiting[0]), b.won(waiting[1]), b.won(waiting[2])}
			require.Empty(t, later)
			b.free(readers...)
			b.won(later)
		}
	})
}

func TestReadersEnterWhenTheWriterAheadGivesUp(t *testing.T) {
	b := realBed(t, 3)
	c, impatient := b.client(), b.client()
	b.requireWoken(func(name string) func() {
		b.take(c, name, asReader, longLease)
		ctx, giveUp := context.WithCancel(b.ctx)
		var writer errgroup.Group
		writer.Go(func() error { return impatient.Do(ctx, name, nothing) })
		b.awaitWaiters(name, 1)
		reader := b.goAcquire(c, name, asReader)
		b.awaitQueue(name, "shared", 1)
		return func() {
			giveUp()
			require.ErrorIs(t, writer.Wait(), context.Canceled)
			b.won(reader)
		}
	})
}

func TestAThousandthReaderCostsWhatTheSecondDoes(t *testing.T) {
	b := realBed(t, 1)
	c := b.client()
	cost := func() int {
		return b.commandsOf(c, func() {
			reader := b.take(c, "x", asReader)
			require.NoError(t, reader.Extend(b.ctx, time.Minute))
			b.free(reader)
		})
	}
	b.take(c, "x", asReader, longLease)
	second := cost()
	var readers errgroup.Group
	for range 998 {
		readers.Go(func() error {
			_, err := c.Acquire(b.ctx, "x", asReader, longLease)
			return err
		})
	}
	require.NoError(t, readers.Wait())
	require.Equal(t, second, cost())
	require.NoError(t, c.Close())
	b.awaitOnlyState()
}

func TestAHolderNeverWaitsForItself(t *testing.T) {
	b := realBed(t, 3)
	c := b.client()
	writer, reader := b.take(c, "written", briefLease), b.take(c, "read", asReader, briefLease)
	b.goAcquire(b.client(), "read")
	b.awaitWaiters("read", 1)
	for _, outer := range []*redlock.Lock{writer, reader} {
		inner, err := c.Acquire(outer.Context(), outer.Name(), asReader, redlock.WithWait(patience))
		require.NoError(t, err)
		b.free(inner)
	}
	_, err := c.Acquire(reader.Context(), "read", redlock.WithWait(patience))
	require.ErrorContains(t, err, "same kind")
	_, err = multilock.Acquire(reader.Context(), c, []string{"other", "read"}, redlock.WithWait(patience))
	require.ErrorContains(t, err, "same kind")

	time.Sleep(briefTTL)
	b.requireRefused(c, "written", asReader)
	b.free(writer, reader)
}

func TestEachReaderSurvivesARepairOfEveryMaster(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 3).founded()
		c, paths := b.breakable()
		first, second := b.take(c, "x", asReader, longLease), b.take(c, "x", asReader, longLease)
		paths.each((*link.Link).Sever)
		b.roll()
		rival := b.client()
		require.Equal(t, 2, b.readersOf(rival, "x"))
		b.cycle(rival, "x", asReader)
		paths.each((*link.Link).Heal)
		for _, reader := range []*redlock.Lock{first, second} {
			b.requireHeld(rival, "x")
			b.await("the reader is back", func() bool { return reader.Extend(b.ctx, time.Hour) == nil })
			b.free(reader)
		}
		b.awaitOnlyState()
	})
}

func TestARecoverWaitsOutAReaderThatIsCutOff(t *testing.T) {
	bedtest.InVirtualTime(t, func(t *testing.T) {
		b := virtualBed(t, 3).founded()
		c, paths := b.breakable()
		b.everywhere("SET", "lock:x", "squatter")
		b.part(0, 1).everywhere("DEL", "lock:x")
		b.cycle(c, "y", asReader, redlock.WithTTL(2*briefTTL))
		reader := b.take(c, "x", asReader, fixed, redlock.WithTTL(2*briefTTL))
		b.await("every reply has arrived", idle(c))
		paths.each((*link.Link).Sever)
		b.part(2).erase("x")
		require.NoError(t, b.Masters[0].Restart(false))
		require.NoError(t, b.Masters[1].Restart(false))
		b.acquire(b.client(), "x", briefLease)
		require.Zero(t, reader.Validity())
	})
}

func TestReadersOfOneOffNamesThatAreNeverReleasedLeaveNoKey(t *testing.T) {
	b := realBed(t, 3)
	c, paths := b.breakable()
	for i := range 40 {
		b.take(c, strconv.Itoa(i/2), asReader, briefLease)
	}
	paths.each((*link.Link).Sever)
	b.cycle(b.client(), "other") // A set of readers has no TTL, so it takes a client to sweep it.
	b.awaitOnlyState()
}

func TestListCountsReadersAndForceReleaseEndsThemAll(t *testing.T) {
	b := realBed(t, 3)
	c, operator := b.client(), b.client()
	readers := []*redlock.Lock{b.take(c, "x", asReader, longLease), b.take(c, "x", asReader, longLease)}
	writer := b.goAcquire(b.client(), "x")
	b.awaitWaiters("x", 1)
	held, err := operator.List(b.ctx, "")
	require.NoError(t, err)
	require.Len(t, held, 1)
	require.Equal(t, []any{"x", 2, 1}, []any{held[0].Name, held[0].Readers, held[0].Waiters})

	found, err := operator.ForceRelease(b.ctx, "x")
	require.NoError(t, err)
	require.Equal(t, 2, found.Readers)
	b.free(b.won(writer))
	b.awaitOnlyState()
	for _, raw := range b.raw {
		b.await("each reader has a note", func() bool { return len(b.entries(raw, forcedNotes)) == 2 })
	}
	b.take(operator, "x", asReader)
	for _, reader := range readers {
		require.ErrorIs(t, reader.Extend(b.ctx, time.Hour), redlock.ErrLost)
	}
}

func TestMultiLocksShareTheirNames(t *testing.T) {
	b := realBed(t, 3)
	c, names := b.client(), []string{"a", "b"}
	first, err := multilock.TryAcquire(b.ctx, c, names, asReader)
	require.NoError(t, err)
	second, err := multilock.TryAcquire(b.ctx, b.client(), names, asReader)
	require.NoError(t, err)
	require.NoError(t, first.Release(b.ctx))
	b.requireHeld(c, "b")
	require.NoError(t, second.Release(b.ctx))

	writer := b.take(c, "b")
	_, err = multilock.TryAcquire(b.ctx, c, names, asReader)
	require.ErrorIs(t, err, redlock.ErrHeld)
	b.free(writer)
	b.awaitOnlyState()
}
