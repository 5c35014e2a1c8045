package redlock_test

import (
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/redlock"
)

// logText is a log that a test can read while it is written.
type logText struct {
	mu    sync.Mutex
	lines []string
}

// defaultLog has what all tests' clients have said to slog.Default.
var defaultLog logText

func (l *logText) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, string(line))
	return len(line), nil
}

func (l *logText) option() redlock.Option {
	return redlock.WithLogger(slog.New(slog.NewTextHandler(l, nil)))
}

// with returns the lines that have text.
func (l *logText) with(text string) (lines []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, line := range l.lines {
		if strings.Contains(line, text) {
			lines = append(lines, line)
		}
	}
	return lines
}

func TestAWrongPasswordIsLoggedOnceByDefault(t *testing.T) {
	b := blankBed(t, 1)
	require.NoError(t, b.raw[0].Do(b.ctx, "ACL", "SETUSER", "worker", "on", ">right", "~*", "+@all").Err())
	c := dial(t, []string{"redis://worker:stale@" + b.Addrs()[0]})
	_, err := c.Acquire(b.ctx, "leader", redlock.WithWait(2*time.Second))
	require.ErrorContains(t, err, "the password is wrong")
	require.NoError(t, c.Close())
	require.Len(t, defaultLog.with("master="+b.Addrs()[0]+` error="the user name or the password is wrong`), 1)
}

func TestAFirstStartIsNoWarning(t *testing.T) {
	b := blankBed(t, 3)
	var log logText
	c := b.client(log.option())
	require.NoError(t, c.Repair(b.ctx))
	b.cycle(c, "stock")
	require.Empty(t, log.with(""))
}

func TestALongOutageHasOneLineAndSoHasItsEnd(t *testing.T) {
	b := realBed(t, 1)
	var log logText
	c, paths := b.breakable(log.option())
	b.cycle(c, "stock")
	paths[0].Cut()
	b.await("the outage is logged", func() bool { return log.with("no locks can be granted") != nil })
	paths[0].Heal()
	b.cycle(c, "stock")
	require.NoError(t, c.Close())
	require.Len(t, log.with("no locks can be granted"), 1)
	require.Len(t, log.with("granted again"), 1)
}
