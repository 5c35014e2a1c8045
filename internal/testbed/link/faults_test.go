package link_test

import (
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/internal/testbed/link"
)

func TestDelayHoldsBothDirections(t *testing.T) {
	const delay = 50 * time.Millisecond
	var start time.Time
	l, conn, _ := incrThrough(t, func(l *link.Link) { l.Delay(delay); start = time.Now() })
	reply, err := read(conn, time.Minute)
	require.NoError(t, err)
	require.Equal(t, firstReply, reply)
	require.GreaterOrEqual(t, time.Since(start), 2*delay)
	require.Equal(t, 2, l.Hindered())
}

func TestSeverHangsUpAndHealFollowsARedirect(t *testing.T) {
	l, conn, _ := incrThrough(t, func(*link.Link) {})
	_, err := read(conn, time.Minute)
	require.NoError(t, err)
	require.Zero(t, l.Hindered())

	l.Sever()
	require.Equal(t, 1, l.Hindered())
	_, err = read(conn, time.Minute)
	require.Error(t, err)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	require.Equal(t, 1, l.Hindered(), "the connection counts once")

	l.Redirect(bedtest.Any(t, 1).Addrs()[0])
	l.Heal()
	require.Equal(t, firstReply, incrAnew(t, l), "the first master would count to 2")
}

// incrAnew sends one INCR over a new connection, and returns the reply.
func incrAnew(t *testing.T, l *link.Link) string {
	conn, err := net.Dial("tcp", l.Addr())
	require.NoError(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, incr)
	require.NoError(t, err)
	reply, err := read(conn, time.Minute)
	require.NoError(t, err)
	return reply
}

func TestMoveHangsUpAndLeadsElsewhere(t *testing.T) {
	l, conn, _ := incrThrough(t, func(*link.Link) {})
	_, err := read(conn, time.Minute)
	require.NoError(t, err)
	l.Move(bedtest.Any(t, 1).Addrs()[0])
	_, err = read(conn, time.Minute)
	require.Error(t, err)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	require.Equal(t, firstReply, incrAnew(t, l), "the first master would count to 2")
}

func TestAForgottenConnectionStaysSilentAndANewOneWorks(t *testing.T) {
	l, conn, _ := incrThrough(t, func(*link.Link) {})
	_, err := read(conn, time.Minute)
	require.NoError(t, err)
	l.Forget()
	l.Heal()
	_, err = io.WriteString(conn, incr)
	require.NoError(t, err)
	require.Eventually(t, func() bool { return l.Hindered() == 1 }, time.Minute, time.Millisecond)
	requireSilence(t, conn)
	require.Equal(t, ":2\r\n", incrAnew(t, l), "the dropped request did not run")
}
