package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redfence/redfence/internal/testbed/internal/launch"
)

// Processes runs each master as a process of [ServerBinary].
var Processes Backend = processBackend{}

type processBackend struct{}

func (processBackend) Name() string { return "processes" }

func (processBackend) Start(ctx context.Context, cfg Config) (Master, error) {
	m, err := startProcess(ctx, cfg)
	if err == nil || !cfg.FakeClock || errors.Is(err, ErrUnavailable) {
		return m, err
	}
	// A build that calls jemalloc directly, as Debian's Redis 8 does, crashes under the preload.
	cfg.FakeClock = false
	if m, err = startProcess(ctx, cfg); err != nil {
		return nil, err
	}
	return nil, errors.Join(fmt.Errorf("%w: this server does not start under libfaketime", ErrUnavailable), m.Close())
}

func startProcess(ctx context.Context, cfg Config) (Master, error) {
	binary, err := ServerBinary()
	if err != nil {
		return nil, err
	}
	port, err := launch.ReservePort()
	if err != nil {
		return nil, err
	}
	m := &processMaster{binary: binary, port: port, sentinel: cfg.Sentinel}
	if err = m.prepare(ctx, cfg); err == nil {
		err = m.start(ctx, false)
	}
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

type processMaster struct {
	binary   string
	args     []string
	sentinel string
	port     *launch.Port
	dir      string
	janitor  *janitor
	clock    *fakeClock // nil with the real clock

	mu     sync.Mutex
	server *os.Process   // nil while killed
	exited chan struct{} // closed when server has been reaped
	frozen bool
	closed bool
}

const sentinelFile = "sentinel.conf"

func (m *processMaster) prepare(ctx context.Context, cfg Config) error {
	debug, err := debugArgs(ctx, m.binary)
	if err != nil {
		return err
	}
	m.args = launch.Args(m.port.Number, slices.Concat([]string{"--bind", "127.0.0.1"}, debug, cfg.Args))
	if m.sentinel != "" {
		m.args = slices.Concat([]string{sentinelFile}, m.args, []string{"--sentinel"})
	}
	if m.dir, err = os.MkdirTemp("", "redfence-master-"); err != nil {
		return err
	}
	if m.janitor, err = startJanitor(m.dir); err != nil {
		return err
	}
	if cfg.FakeClock {
		m.clock, err = newFakeClock(m.dir, cfg.LateJumps)
	}
	return err
}

func (m *processMaster) dataDir() string { return filepath.Join(m.dir, "data") }
func (m *processMaster) logFile() string { return filepath.Join(m.dir, "log") }

func (m *processMaster) start(ctx context.Context, keepData bool) error {
	ctx, cancel := context.WithTimeout(ctx, StartTimeout)
	defer cancel()
	if !keepData {
		if err := m.wipe(); err != nil {
			return err
		}
	}
	return whilePortLingers(func() error {
		if err := m.spawn(); err != nil {
			return err
		}
		if err := launch.Poll(ctx, 2*time.Millisecond, m.ready); err != nil {
			return errors.Join(err, m.kill())
		}
		return nil
	})
}

// whilePortLingers retries a start that finds its port busy. A listener that we
// closed lives on in any child that is just then between fork and exec.
func whilePortLingers(start func() error) error {
	deadline := time.Now().Add(2 * time.Second)
	for {
		err := start()
		if err == nil || !strings.Contains(err.Error(), "already in use") || time.Now().After(deadline) {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (m *processMaster) wipe() error {
	if err := os.RemoveAll(m.dataDir()); err != nil {
		return err
	}
	if err := os.Mkdir(m.dataDir(), 0o700); err != nil || m.sentinel == "" {
		return err
	}
	return os.WriteFile(filepath.Join(m.dataDir(), sentinelFile), []byte(m.sentinel+"\n"), 0o600)
}

func (m *processMaster) spawn() error {
	log, err := os.Create(m.logFile())
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(m.binary, m.args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = m.dataDir(), log, log
	if m.clock != nil {
		cmd.Env = append(os.Environ(), m.clock.env...)
	}
	if err := m.janitor.start(cmd); err != nil {
		return fmt.Errorf("testbed: start %s: %w", m.binary, err)
	}
	exited := make(chan struct{})
	m.server, m.exited = cmd.Process, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // being killed is the usual end, and the log explains any other
	}()
	if m.clock != nil {
		return m.janitor.alsoRemove(faketimeFiles(m.server.Pid))
	}
	return nil
}

func (m *processMaster) running() bool {
	select {
	case <-m.exited:
		return false
	default:
		return m.server != nil
	}
}

func (m *processMaster) ready() (bool, error) {
	running := m.running() // asked first, so that a dead server's log is complete
	log, err := os.ReadFile(m.logFile())
	if err == nil && !running {
		err = launch.Failure(string(log))
	}
	return launch.Ready(string(log)), err
}

func (m *processMaster) kill() error {
	if m.running() {
		if err := m.server.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
			return err
		}
		<-m.exited
	}
	m.server, m.frozen = nil, false
	return nil
}

func (m *processMaster) Addr() string { return m.port.Addr() }

func (m *processMaster) Kill() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.kill()
}

func (m *processMaster) Restart(keepData bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return ErrClosed
	}
	if err := m.kill(); err != nil {
		return err
	}
	return m.start(context.Background(), keepData)
}

func (m *processMaster) Freeze() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.running() {
		return ErrNotRunning
	}
	if m.frozen {
		return nil
	}
	err := suspend(m.server)
	m.frozen = err == nil
	return err
}

func (m *processMaster) Resume() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.frozen {
		return nil
	}
	m.frozen = false
	return resume(m.server)
}

func (m *processMaster) JumpClock(d time.Duration) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.clock == nil {
		return errRealClock
	}
	return m.clock.jump(d)
}

func (m *processMaster) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil
	}
	m.closed = true
	defer m.port.Release()
	err := m.kill()
	if m.janitor != nil {
		m.janitor.finish()
	}
	return errors.Join(err, os.RemoveAll(m.dir))
}
