package redlock_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/election"
	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
)

func (b *bed) holders(c *redlock.Client, name string) []redlock.Info {
	b.t.Helper()
	holders, err := c.Holders(b.ctx, name)
	require.NoError(b.t, err)
	return holders
}

func TestHoldersShowsEachReaderAndEachSlotWithoutAScan(t *testing.T) {
	b := realBed(t, 3)
	c := b.client()
	for name, kind := range map[string]redlock.LockOption{"read": redlock.Shared(), "slots": redlock.WithLimit(1024)} {
		start := time.Now()
		for _, label := range []string{"a", "b", "c"} {
			b.acquire(c, name, kind, longLease, redlock.WithLabel(label))
		}
		time.Sleep(50 * time.Millisecond)
		labels := map[string]string{}
		for _, holder := range b.holders(c, name) {
			labels[holder.Holder.Label] = holder.ID
			require.InDelta(t, time.Hour, holder.Left, float64(time.Minute))
			require.WithinRange(t, start.Add(holder.HeldFor), start.Add(50*time.Millisecond), time.Now().Add(time.Millisecond))
		}
		require.Len(t, labels, 3, name)
		require.NotEqual(t, labels["a"], labels["b"])
	}
	require.Empty(t, b.holders(c, "free"))
	require.Zero(t, b.info(0, "commandstats", "cmdstat_scan:calls="))
}

func TestHoldersShowsALeadersTerm(t *testing.T) {
	b := anyBed(t, 3)
	c := b.client()
	require.NoError(t, election.Run(b.ctx, c, "relay", "pod-a", func(_ context.Context, term fencing.Token) error {
		holders := b.holders(c, "relay")
		require.Len(t, holders, 1)
		require.Equal(t, term, holders[0].Term)
		require.Positive(t, holders[0].HeldFor)
		return nil
	}))
}

func TestAnotherLibrarysKeyIsListedWhileItHasWaiters(t *testing.T) {
	b := realBed(t, 1)
	c := b.client()
	b.everywhere("SET", "lock:order:1", "their-token")
	b.everywhere("SET", "lock:order:2", "unwanted")
	require.Equal(t, "their-token", b.holders(c, "order:1")[0].ID)
	done := b.goAcquire(c, "order:1")
	b.awaitWaiters("order:1", 1)
	for _, pattern := range []string{"", "order:*", "order:1"} {
		held, err := c.List(b.ctx, pattern)
		require.NoError(t, err)
		require.Len(t, held, 1, pattern)
		require.Equal(t, 1, held[0].Waiters)
	}
	b.everywhere("DEL", "lock:order:1")
	b.won(done)
}

func TestALossSaysWhatBecameOfTheKey(t *testing.T) {
	b := realBed(t, 3)
	c := b.client()
	causes := map[string]func(name string){
		"released by force": func(name string) {
			_, err := c.ForceRelease(b.ctx, name)
			require.NoError(t, err)
		},
		"gone from the server, which": func(name string) { b.erase(name) },
		"another holder has the name": func(name string) { b.everywhere("SET", "lock:"+name, "rival") },
	}
	for words, lose := range causes {
		for kind, option := range map[string]redlock.LockOption{"plain": longLease, "reader": redlock.Shared()} {
			renewed := b.acquire(c, words+kind, option)
			b.awaitCopies(renewed.Name(), 3)
			lose(renewed.Name())
			require.ErrorContains(t, renewed.Extend(b.ctx, time.Hour), words, kind)

			name := words + kind + " released"
			require.ErrorContains(t, c.Do(b.ctx, name, func(context.Context, fencing.Token) error {
				b.awaitCopies(name, 3)
				lose(name)
				return nil
			}, option), words, kind)
		}
	}
}

func TestARefusalSaysWhatIsInTheWay(t *testing.T) {
	b := realBed(t, 1)
	c := b.client()
	for range 3 {
		b.acquire(c, "export", redlock.WithLimit(3))
	}
	waiting := b.goAcquire(b.client(), "export", redlock.WithLimit(3))
	b.awaitQueue("export", "3", 1)
	_, err := c.TryAcquire(b.ctx, "export", redlock.WithLimit(3))
	require.ErrorContains(t, err, `all 3 slots of "export" are taken`)

	reader := b.acquire(c, "index", redlock.Shared())
	writer := b.goAcquire(b.client(), "index")
	b.awaitWaiters("index", 1)
	_, err = c.TryAcquire(b.ctx, "index", redlock.Shared())
	require.ErrorContains(t, err, "a writer is waiting")

	b.free(reader)
	b.won(writer)
	require.NoError(t, c.Close())
	b.won(waiting)
}
