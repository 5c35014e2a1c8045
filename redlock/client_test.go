package redlock_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/internal/testbed/link"
	"github.com/redfence/redfence/redlock"
)

func closing[C redis.UniversalClient](t *testing.T, client C) redis.UniversalClient {
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestABadListOfMastersIsRefused(t *testing.T) {
	b := anyBed(t, 2)
	addrs := b.Addrs()
	for mistake, masters := range map[string][]redis.UniversalClient{
		"no masters":   nil,
		"is nil":       {b.raw[0], (*redis.Client)(nil)},
		"listed twice": {b.raw[0], b.raw[1], closing(t, redis.NewClient(&redis.Options{Addr: addrs[0]}))},
		"limit is 64":  make([]redis.UniversalClient, 65),
	} {
		_, err := redlock.New(masters)
		require.ErrorContains(t, err, mistake)
	}
	for _, addrs := range [][]string{
		{"redis://user:s3cret@" + addrs[0], "redis://user:s3cret@" + addrs[0] + "/2"},
		{"redis://user:s3cret@" + addrs[0] + "/db"},
		{"redis://user:s3cret%@" + addrs[0]},
		{"http://user:s3cret@" + addrs[0]},
		{""},
		{},
	} {
		_, err := redlock.Dial(b.ctx, addrs)
		require.Error(t, err, "%q", addrs)
		require.NotContains(t, err.Error(), "s3cret")
	}
}

func TestOneServerUnderTwoNamesIsRefused(t *testing.T) {
	b := anyBed(t, 1)
	alias, err := link.New(b.Addrs()[0])
	require.NoError(t, err)
	defer alias.Close()
	_, err = redlock.Dial(b.ctx, []string{b.Addrs()[0], alias.Addr()}, redlock.WithPrefix("dial:"))
	require.ErrorContains(t, err, "same server")

	c := clientOf(t, []redis.UniversalClient{b.raw[0], closing(t, redis.NewClient(&redis.Options{Addr: alias.Addr()}))}, redlock.WithPrefix("new:"))
	_, err = c.Acquire(b.ctx, "x")
	require.ErrorContains(t, err, "same server")
	require.NoError(t, b.ctx.Err())
}

func TestBadArgumentsAreRefusedWithoutAskingTheMasters(t *testing.T) {
	b := anyBed(t, 1)
	c, paths := b.linked()
	before := paths.sent()
	for name, mistake := range map[string]string{
		"": "empty", "__redfence__state": "reserved", "x__redfence__queue": "reserved", strings.Repeat("x", 1025): "limit is 1024",
	} {
		_, err := c.Acquire(b.ctx, name)
		require.ErrorContains(t, err, mistake)
	}
	for _, bad := range []struct {
		option  redlock.LockOption
		mistake string
	}{
		{redlock.WithTTL(0), "too short"},
		{redlock.WithTTL(500 * time.Microsecond), "too short"},
		{redlock.WithTTL(-time.Hour), "too short"},
		{redlock.WithTTL(1<<63 - 1), "over the limit"},
		{redlock.WithWait(-1), "negative"},
		{redlock.WithMaxHold(0), "not positive"},
		{redlock.WithLabel(strings.Repeat("x", 257)), "limit is 256"},
		{nil, "nil"},
	} {
		_, err := c.Acquire(b.ctx, "x", bad.option)
		require.ErrorContains(t, err, bad.mistake)
	}
	require.ErrorContains(t, c.Do(b.ctx, "x", nil), "nil")
	_, err := c.Once(b.ctx, "x", time.Time{}, nothing)
	require.ErrorContains(t, err, "slot")
	ended, cancel := context.WithCancel(b.ctx)
	cancel()
	_, err = c.Acquire(ended, "x")
	require.Equal(t, context.Canceled, err)
	require.Equal(t, before, paths.sent())
}

func TestHeldDownAndWrongPasswordAreDifferentErrors(t *testing.T) {
	t.Parallel()
	group := bedtest.Any(t, 3)
	b := bedOf(t, group)
	c := dial(t, b.Addrs())
	wait := func(c *redlock.Client) error {
		_, err := c.Acquire(b.ctx, "x", redlock.WithWait(time.Second))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		return err
	}
	b.acquire(b.client(), "x")
	held := wait(c)
	require.ErrorIs(t, held, redlock.ErrHeld)
	require.NotErrorIs(t, held, redlock.ErrNoQuorum)

	require.NoError(t, b.Masters[0].Kill())
	require.NoError(t, b.Masters[2].Kill())
	down := wait(c)
	require.ErrorIs(t, down, redlock.ErrNoQuorum)
	require.NotErrorIs(t, down, redlock.ErrHeld)
	require.ErrorContains(t, down, b.Addrs()[0]+": dial")
	require.ErrorContains(t, down, b.Addrs()[2]+": dial")

	guarded := miniredis.RunT(t)
	guarded.RequireAuth("right")
	denied := wait(dial(t, []string{"redis://:s3cret@" + guarded.Addr()}))
	require.ErrorIs(t, denied, redlock.ErrNoQuorum)
	require.ErrorContains(t, denied, "WRONGPASS")
	require.NotContains(t, denied.Error(), "s3cret")
}

func TestEveryKindOfMasterWorks(t *testing.T) {
	t.Parallel()
	for kind, connect := range map[string]func(*testing.T) *redlock.Client{
		"URL with a password and a database": func(t *testing.T) *redlock.Client {
			return dial(t, []string{"redis://:p%40ss@" + bedtest.Real(t, 1, "--requirepass", "p@ss").Addrs()[0] + "/3"})
		},
		"unix socket": func(t *testing.T) *redlock.Client {
			dir, err := os.MkdirTemp("", "rf") // a socket's path must be short
			require.NoError(t, err)
			t.Cleanup(func() { _ = os.RemoveAll(dir) })
			bedtest.Real(t, 1, "--unixsocket", filepath.Join(dir, "s"))
			return dial(t, []string{"unix://" + filepath.Join(dir, "s")})
		},
		"TLS URL": func(t *testing.T) *redlock.Client {
			group, _ := bedtest.TLS(t, 1)
			return dial(t, []string{"rediss://" + group.Addrs()[0] + "?skip_verify=true"})
		},
		"TLS with its own CA": func(t *testing.T) *redlock.Client {
			group, caFile := bedtest.TLS(t, 1)
			pem, err := os.ReadFile(caFile)
			require.NoError(t, err)
			roots := x509.NewCertPool()
			require.True(t, roots.AppendCertsFromPEM(pem))
			options := &redis.Options{Addr: group.Addrs()[0], TLSConfig: &tls.Config{RootCAs: roots}}
			return clientOf(t, []redis.UniversalClient{closing(t, redis.NewClient(options))})
		},
		"two Sentinel set-ups": func(t *testing.T) *redlock.Client {
			return clientOf(t, []redis.UniversalClient{
				closing(t, redis.NewFailoverClient(bedtest.Sentinel(t).Options())),
				closing(t, redis.NewFailoverClient(bedtest.Sentinel(t).Options())),
			})
		},
		"Cluster": func(t *testing.T) *redlock.Client {
			cluster := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{bedtest.Cluster(t)}})
			return clientOf(t, []redis.UniversalClient{closing(t, cluster)}, redlock.WithPrefix("{lock}:"))
		},
		// Its INFO shows no identity.
		"stock miniredis": func(t *testing.T) *redlock.Client {
			return dial(t, []string{miniredis.RunT(t).Addr(), miniredis.RunT(t).Addr(), miniredis.RunT(t).Addr()}, redlock.WithoutMembership())
		},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			b, c := &bed{t: t, ctx: t.Context()}, connect(t)
			first, err := c.TryAcquire(b.ctx, "x")
			require.NoError(t, err)
			require.NoError(t, first.Extend(b.ctx, time.Minute))
			next := b.goAcquire(c, "x")
			b.await("the waiter is listed", func() bool {
				held, err := c.List(b.ctx, "")
				return err == nil && len(held) == 1 && held[0].Waiters == 1
			})
			require.NoError(t, first.Release(b.ctx))
			require.Greater(t, b.won(next).Token(), first.Token())
			ran, err := c.Once(b.ctx, "job", time.Unix(0, 0), nothing)
			require.NoError(t, err)
			require.True(t, ran)
		})
	}
}

func TestCloseEndsWaitsAndReleasesLocks(t *testing.T) {
	b := anyBed(t, 3)
	c := clientOf(t, b.raw)
	var locks []*redlock.Lock
	for i := range 100 {
		locks = append(locks, b.acquire(c, strconv.Itoa(i), longLease))
	}
	waiting := b.goAcquire(c, "0")
	b.awaitWaiters("0", 1)
	require.NoError(t, c.Close())

	require.ErrorIs(t, (<-waiting).err, redlock.ErrClosed)
	require.ErrorIs(t, context.Cause(locks[1].Context()), redlock.ErrClosed)
	require.ErrorIs(t, locks[2].Release(b.ctx), redlock.ErrLost)
	_, err := c.TryAcquire(b.ctx, "x")
	require.ErrorIs(t, err, redlock.ErrClosed)
	b.awaitOnlyState() // through the caller's clients, which are still open
}

func TestAListOfAnotherLengthIsRefused(t *testing.T) {
	b := anyBed(t, 3)
	_, err := dial(t, b.Addrs()[:1]).Acquire(b.ctx, "x")
	require.ErrorContains(t, err, "group of 3")
	require.NoError(t, b.ctx.Err())
	b.awaitCopies("x", 0) // nobody waits for the release of a failed attempt
}
