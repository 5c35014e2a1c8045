package link_test

import (
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/internal/testbed/link"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const incr, firstReply = "*2\r\n$4\r\nINCR\r\n$1\r\nk\r\n", ":1\r\n"

// incrThrough sends one INCR over a link that fault has been applied to.
func incrThrough(t *testing.T, fault func(*link.Link)) (l *link.Link, conn net.Conn, direct redis.UniversalClient) {
	t.Helper()
	group := bedtest.Any(t, 1)
	l, err := link.New(group.Addrs()[0])
	require.NoError(t, err)
	conn, err = net.Dial("tcp", l.Addr())
	require.NoError(t, err)
	t.Cleanup(func() { l.Close(); conn.Close() })
	fault(l)
	_, err = io.WriteString(conn, incr)
	require.NoError(t, err)
	return l, conn, bedtest.Clients(t, group)[0]
}

func read(conn net.Conn, wait time.Duration) (string, error) {
	if err := conn.SetReadDeadline(time.Now().Add(wait)); err != nil {
		return "", err
	}
	reply := make([]byte, len(firstReply))
	_, err := io.ReadFull(conn, reply)
	return string(reply), err
}

func requireSilence(t *testing.T, conn net.Conn) {
	t.Helper()
	_, err := read(conn, 100*time.Millisecond)
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
}

func requireRan(t *testing.T, direct redis.UniversalClient) {
	t.Helper()
	require.Eventually(t, func() bool { return direct.Get(t.Context(), "k").Val() == "1" }, time.Minute, time.Millisecond)
}

func TestCutDelaysARequestPastItsSendersEnd(t *testing.T) {
	l, conn, direct := incrThrough(t, (*link.Link).Cut)
	requireSilence(t, conn)
	require.ErrorIs(t, direct.Get(t.Context(), "k").Err(), redis.Nil)
	conn.Close()
	l.Heal()
	requireRan(t, direct)
}

func TestHeldReplyArrivesAfterHealAndIsCounted(t *testing.T) {
	l, conn, direct := incrThrough(t, (*link.Link).HoldReplies)
	requireRan(t, direct)
	requireSilence(t, conn)
	l.Heal()
	reply, err := read(conn, time.Minute)
	require.NoError(t, err)
	require.Equal(t, firstReply, reply)
	sent, received := l.Bytes()
	require.EqualValues(t, len(incr), sent)
	require.EqualValues(t, len(firstReply), received)
}

func TestOneReplyIsLostAfterItsRequestRan(t *testing.T) {
	l, conn, direct := incrThrough(t, (*link.Link).LoseNextReply)
	_, err := read(conn, time.Minute)
	require.ErrorIs(t, err, io.EOF)
	require.Equal(t, "1", direct.Get(t.Context(), "k").Val())
	again := redis.NewClient(&redis.Options{Addr: l.Addr(), MaxRetries: -1})
	defer again.Close()
	require.NoError(t, again.Ping(t.Context()).Err())
}

func TestCloseEndsConnectionsOfACutLink(t *testing.T) {
	l, conn, _ := incrThrough(t, (*link.Link).Cut)
	requireSilence(t, conn)
	require.NoError(t, l.Close())
	_, err := read(conn, time.Minute)
	require.Error(t, err)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
}
