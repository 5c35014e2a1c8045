package election_test

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"

	"github.com/redfence/redfence/election"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
)

// tap counts a client's questions for a leader, and can delay their answers.
type tap struct{ looks, delay atomic.Int64 }

type tappedConn struct {
	net.Conn
	tap   *tap
	asked atomic.Bool
}

func (c *tappedConn) Write(request []byte) (int, error) {
	looks := strings.Count(string(request), "\r\ninspect\r\n")
	c.tap.looks.Add(int64(looks))
	c.asked.Store(looks > 0)
	return c.Conn.Write(request)
}

func (c *tappedConn) Read(reply []byte) (int, error) {
	n, err := c.Conn.Read(reply)
	if c.asked.Swap(false) {
		time.Sleep(time.Duration(c.tap.delay.Load()))
	}
	return n, err
}

// inVirtualTime runs test with a client of one blank master, and with direct access to that master.
func inVirtualTime(t *testing.T, test func(t *testing.T, c *redlock.Client, p *tap, raw *redis.Client)) {
	synctest.Test(t, func(t *testing.T) {
		server := miniredis.NewMiniRedis()
		server.ClockTTL(true)
		defer server.Close()
		identify(t, server)
		p := &tap{}
		open := func() *redis.Client {
			// The address is a number so that go-redis looks nothing up. It is never dialled.
			return redis.NewClient(&redis.Options{Addr: "127.0.0.1:1", Dialer: func(context.Context, string, string) (net.Conn, error) {
				conn, err := server.Dial()
				return &tappedConn{Conn: conn, tap: p}, err
			}})
		}
		tapped, raw := open(), open()
		c, err := redlock.New([]redis.UniversalClient{tapped}, bedtest.NewServers[redlock.Option]())
		require.NoError(t, err)
		defer func() {
			_, _, _ = c.Close(), tapped.Close(), raw.Close()
			time.Sleep(time.Minute) // for the answers that are delayed
		}()
		test(t, c, p, raw)
	})
}

// crashedLeader leaves the key and the entry of a leader that does not renew.
func crashedLeader(t *testing.T, c *redlock.Client, raw *redis.Client, lease time.Duration) election.Leader {
	require.NoError(t, c.Repair(t.Context()))
	const holder = "rf1 id=7 1 host ann"
	entry := fmt.Sprint(time.Now().Add(lease).UnixMilli(), " 7 ", holder)
	require.NoError(t, raw.HSet(t.Context(), "lock:__redfence__state", "entry:lock:relay", entry).Err())
	require.NoError(t, raw.Set(t.Context(), "lock:relay", holder, lease).Err())
	return election.Leader{ID: "ann", Term: 7}
}

func TestALeaderEndsWithItsLeaseWhileAQuestionHangs(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, c *redlock.Client, p *tap, raw *redis.Client) {
		leader, start := crashedLeader(t, c, raw, time.Second), time.Now()
		leaders := election.Observe(t.Context(), c, "relay")
		require.Equal(t, leader, next(t, leaders))
		p.delay.Store(int64(10 * time.Second))
		require.Zero(t, next(t, leaders))
		require.InDelta(t, 0.95, time.Since(start).Seconds(), 0.05)
	})
}

func TestALateAnswerDoesNotProlongALeader(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, c *redlock.Client, p *tap, raw *redis.Client) {
		leader, start := crashedLeader(t, c, raw, time.Second), time.Now()
		p.delay.Store(int64(200 * time.Millisecond))
		leaders := election.Observe(t.Context(), c, "relay")
		require.Equal(t, leader, next(t, leaders))
		require.Zero(t, next(t, leaders))
		require.LessOrEqual(t, time.Since(start), time.Second)
	})
}

func TestAQuestionThatIsSentAgainDoesNotShortenALeader(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, c *redlock.Client, p *tap, raw *redis.Client) {
		leader, start := crashedLeader(t, c, raw, 2*time.Second), time.Now()
		leaders := election.Observe(t.Context(), c, "relay")
		require.Equal(t, leader, next(t, leaders))
		time.Sleep(900 * time.Millisecond)
		p.delay.Store(int64(10 * time.Second))
		time.Sleep(200 * time.Millisecond)
		p.delay.Store(0)
		require.Zero(t, next(t, leaders))
		require.InDelta(t, 1.95, time.Since(start).Seconds(), 0.05)
	})
}

func TestObserversOfOneNameShareAQuestionAndWaitForNoReader(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, c *redlock.Client, p *tap, raw *redis.Client) {
		leader := crashedLeader(t, c, raw, 20*time.Second)
		unread := election.Observe(t.Context(), c, "relay")
		var all []<-chan election.Leader
		for range 50 {
			all = append(all, election.Observe(t.Context(), c, "relay"))
		}
		for _, leaders := range all {
			require.Equal(t, leader, next(t, leaders))
		}
		synctest.Wait()
		p.looks.Store(0)
		time.Sleep(10 * time.Second)
		require.InDelta(t, 10, p.looks.Load(), 1)
		for _, leaders := range all {
			require.Zero(t, next(t, leaders))
		}
		synctest.Wait()
		require.Zero(t, next(t, unread))
	})
}

func TestObservingBlankMastersFoundsNoGroup(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, c *redlock.Client, _ *tap, raw *redis.Client) {
		leaders := election.Observe(t.Context(), c, "relay")
		require.Zero(t, next(t, leaders))
		time.Sleep(5 * time.Second)
		require.Zero(t, raw.DBSize(t.Context()).Val())
		leader := crashedLeader(t, c, raw, time.Minute)
		require.Equal(t, leader, next(t, leaders))
	})
}

func TestAnAnnouncementReachesANameThatWasAddedLater(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, c *redlock.Client, _ *tap, raw *redis.Client) {
		require.NoError(t, c.Repair(t.Context()))
		next(t, election.Observe(t.Context(), c, "first"))
		synctest.Wait()
		leaders := election.Observe(t.Context(), c, "relay")
		require.Zero(t, next(t, leaders))
		synctest.Wait()
		leader, start := crashedLeader(t, c, raw, time.Minute), time.Now()
		require.NoError(t, raw.Publish(t.Context(), "lock:__redfence__wake:@relay", "").Err())
		require.Equal(t, leader, next(t, leaders))
		require.Zero(t, time.Since(start))
	})
}

func TestChannelsThatNobodyObservesDoNotPileUpOnTheOneSubscription(t *testing.T) {
	t.Parallel()
	group := bedtest.Real(t, 1)
	raw, c := bedtest.Clients(t, group)[0], connect(t, group.Addrs()).Client
	awaitChannels := func(want int) {
		require.Eventually(t, func() bool {
			subscribers, _ := raw.Do(t.Context(), "CLIENT", "LIST", "TYPE", "pubsub").Text()
			return strings.Count(subscribers, "\n") == min(want, 1) && len(raw.PubSubChannels(t.Context(), "*").Val()) == want
		}, patience, 5*time.Millisecond, "%d channels", want)
	}
	long, endLong := context.WithCancel(t.Context())
	defer endLong()
	brief, endBrief := context.WithCancel(long)
	defer endBrief()
	election.Observe(long, c, "first")
	var all []<-chan election.Leader
	for i := range 200 {
		all = append(all, election.Observe(brief, c, strconv.Itoa(i)))
	}
	awaitChannels(201)
	endBrief()
	for _, leaders := range all {
		for open := true; open; {
			_, open = <-leaders
		}
	}
	election.Observe(long, c, "last")
	awaitChannels(2)
	endLong()
	awaitChannels(0)
}

// identify gives miniredis the run id without which it may not vote.
func identify(t *testing.T, m *miniredis.Miniredis) {
	conn, err := m.Dial() // which starts it
	require.NoError(t, err)
	require.NoError(t, conn.Close())
	m.Server().SetPreHook(func(peer *server.Peer, command string, _ ...string) bool {
		if command == "INFO" {
			peer.WriteBulk("run_id:1\r\n")
		}
		return command == "INFO"
	})
}
