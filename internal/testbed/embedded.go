package testbed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redfence/redfence/internal/testbed/internal/launch"
)

// Embedded imitates each master in this process, with miniredis. Of the server
// arguments it knows --requirepass, --appendonly and --appendfsync.
var Embedded Backend = embeddedBackend{}

type embeddedBackend struct{}

func (embeddedBackend) Name() string { return "embedded" }

func (embeddedBackend) Start(ctx context.Context, cfg Config) (Master, error) {
	m := &embeddedMaster{fakeClock: cfg.FakeClock}
	err := errors.Join(ctx.Err(), m.configure(cfg))
	if err != nil {
		return nil, err
	}
	port, err := launch.ReservePort()
	if err != nil {
		return nil, err
	}
	m.addr, m.release = port.Addr(), port.Release
	m.listen = func(addr string) (net.Listener, error) { return net.Listen("tcp4", addr) }
	if err := m.Restart(false); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

type embeddedMaster struct {
	addr       string
	listen     func(addr string) (net.Listener, error)
	release    func() // gives up the address
	password   string
	appendOnly bool
	fakeClock  bool
	offset     atomic.Int64 // of the wall clock, in nanoseconds

	mu     sync.Mutex
	server *Server // nil while killed
	disk   Snapshot
	closed bool
}

func (m *embeddedMaster) configure(cfg Config) error {
	if cfg.Sentinel != "" {
		return fmt.Errorf("%w: the embedded server cannot be a sentinel", ErrUnavailable)
	}
	for setting := range slices.Chunk(cfg.Args, 2) {
		switch name := setting[0]; {
		case len(setting) == 2 && name == "--requirepass":
			m.password = setting[1]
		case len(setting) == 2 && name == "--appendonly":
			m.appendOnly = setting[1] == "yes"
		case len(setting) == 2 && name == "--appendfsync": // a kill loses no write under any policy
		default:
			return fmt.Errorf("%w: the embedded server takes only --requirepass, --appendonly and --appendfsync, each with a value", ErrUnavailable)
		}
	}
	return nil
}

func (m *embeddedMaster) now() time.Time { return time.Now().Add(time.Duration(m.offset.Load())) }

func (m *embeddedMaster) kill() (err error) {
	if m.server != nil {
		m.disk, err = m.server.stop(m.appendOnly)
		m.server = nil
	}
	return err
}

func (m *embeddedMaster) Addr() string { return m.addr }

func (m *embeddedMaster) Kill() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.kill()
}

func (m *embeddedMaster) Restart(keepData bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return ErrClosed
	}
	if err := m.kill(); err != nil {
		return err
	}
	if !keepData {
		m.disk = nil
	}
	return whilePortLingers(func() (err error) {
		m.server, err = startServer(m.listen, m.addr, m.password, m.disk, m.now)
		return err
	})
}

func (m *embeddedMaster) Freeze() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.server == nil {
		return ErrNotRunning
	}
	m.server.setFrozen(true)
	return nil
}

func (m *embeddedMaster) Resume() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.server != nil {
		m.server.setFrozen(false)
	}
	return nil
}

func (m *embeddedMaster) JumpClock(d time.Duration) error {
	if !m.fakeClock {
		return errRealClock
	}
	m.offset.Add(int64(d))
	return nil
}

func (m *embeddedMaster) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	defer m.release()
	return m.kill()
}
