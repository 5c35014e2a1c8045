package testbed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// StartTimeout is how long a master may take to answer after a start.
const StartTimeout = 30 * time.Second

var (
	// ErrClosed is returned by Restart after Close.
	ErrClosed = errors.New("testbed: the master is closed")
	// ErrNotRunning is returned by Freeze on a master that was killed.
	ErrNotRunning = errors.New("testbed: the master is not running")
	// ErrUnavailable means that this machine lacks something the back end needs.
	ErrUnavailable = errors.New("testbed: unavailable")

	errRealClock = errors.New("testbed: the master was started without Config.FakeClock")
)

// Master is one server. Its methods are safe for concurrent use, and asking for
// the state it is already in does nothing.
type Master interface {
	// Addr is 127.0.0.1:port, the same across restarts.
	Addr() string
	// Kill ends the server as SIGKILL does.
	Kill() error
	// Restart kills the server if it runs, and returns when a new one, with a
	// new run_id, answers. With keepData it starts from what was last
	// persisted: an earlier SAVE, or the append-only file if there is one.
	Restart(keepData bool) error
	// Freeze returns once the server is stopped. Its connections stay open.
	Freeze() error
	// Resume lets a frozen server go on with what it was sent meanwhile.
	Resume() error
	// Close kills the server and removes its files.
	Close() error
}

// ClockJumper is a Master whose wall clock can be moved, if it was started with
// Config.FakeClock.
type ClockJumper interface {
	// JumpClock moves the clock by d, in effect from the server's next command.
	// Jumps add up and outlast a restart.
	JumpClock(d time.Duration) error
}

// Backend starts masters of one kind.
type Backend interface {
	Name() string
	// Start returns when the master answers. ctx bounds the start alone.
	Start(ctx context.Context, cfg Config) (Master, error)
}

// Config describes a master. A back end refuses what it cannot honour.
type Config struct {
	// Args are extra redis-server arguments, which override the defaults.
	// "{port}" stands for the port of Addr, as in "--port 0 --tls-port {port}".
	Args []string
	// FakeClock makes [ClockJumper] work. Processes need libfaketime for it.
	FakeClock bool
	// LateJumps lets a jump take up to a second to show. Without it a process with
	// a fake clock reads a file for every command, and is several times slower.
	LateJumps bool
	// Sentinel, if set, makes the server a sentinel with this configuration.
	Sentinel string
}

// Local returns [Processes] if a server binary is found, else [Embedded].
func Local() Backend {
	if _, err := ServerBinary(); err != nil {
		return Embedded
	}
	return Processes
}

// Group is a set of independent masters.
type Group struct {
	Backend string // the name of the back end that started them
	Masters []Master
	// Network is where the masters listen, or nil if that is the loopback interface.
	Network *Network
}

// Start starts n masters in parallel. If one fails, none is left running.
func Start(ctx context.Context, b Backend, n int, cfg Config) (*Group, error) {
	if n < 1 {
		return nil, fmt.Errorf("testbed: a group needs at least one master, not %d", n)
	}
	group := &Group{Backend: b.Name(), Masters: make([]Master, n)}
	starts, ctx := errgroup.WithContext(ctx)
	for i := range n {
		starts.Go(func() (err error) {
			group.Masters[i], err = b.Start(ctx, cfg)
			return err
		})
	}
	if err := starts.Wait(); err != nil {
		group.Masters = slices.DeleteFunc(group.Masters, func(m Master) bool { return m == nil })
		return nil, errors.Join(err, group.Close())
	}
	return group, nil
}

// Addrs lists the masters' addresses, in order.
func (g *Group) Addrs() []string {
	addrs := make([]string, len(g.Masters))
	for i, m := range g.Masters {
		addrs[i] = m.Addr()
	}
	return addrs
}

// Close closes every master.
func (g *Group) Close() error {
	var closes errgroup.Group
	for _, m := range g.Masters {
		closes.Go(m.Close)
	}
	return closes.Wait()
}
