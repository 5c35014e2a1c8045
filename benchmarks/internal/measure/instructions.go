package measure

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/benchmarks/internal/contender"
	"github.com/redfence/redfence/internal/testbed"
)

// findCallgrind says which of valgrind's programs is missing, if any.
func findCallgrind() error {
	for _, program := range []string{"valgrind", "callgrind_control"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%s is not on PATH", program)
		}
	}
	return nil
}

// instructions counts what a master of its own executes for a cycle that has no
// batch to join. Unlike CPU time, the count hardly depends on what else the machine does.
func (t *trial) instructions(ctx context.Context) (Figures, error) {
	const warmUp, counted = 50, 1000
	ctx, cancel := context.WithTimeout(ctx, 2*testbed.StartTimeout)
	defer cancel()
	server, err := startUnderCallgrind(ctx)
	if err != nil {
		return nil, fmt.Errorf("start a master under callgrind: %w", err)
	}
	t.helpers = append(t.helpers, server)
	locker, err := t.openAt(ctx, []string{server.addr})
	if err != nil {
		return nil, err
	}
	if t.waiter {
		stop, err := t.keepWaiting(ctx, locker, server.addr)
		if err != nil {
			return nil, err
		}
		defer stop()
	}
	one := t.distinct(locker, []string{"lone"})
	repeat := func(n int) (err error) {
		for ; n > 0 && err == nil; n-- {
			err = one(ctx)
		}
		return err
	}
	if err := repeat(warmUp); err != nil {
		return nil, err
	}
	total, err := server.count(ctx, func() error { return repeat(counted) })
	return Figures{Instructions: total / counted}, err
}

// keepWaiting has a second client wait for a name that holder takes, until stop is
// called. It returns once the master has the waiter in line.
func (t *trial) keepWaiting(ctx context.Context, holder contender.Locker, addr string) (stop func(), err error) {
	const name = "waited-for"
	if _, err := holder.Acquire(ctx, name); err != nil {
		return nil, err
	}
	waiter, err := t.openAt(ctx, []string{addr})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	var waiting sync.WaitGroup
	waiting.Go(func() {
		_, err := waiter.Acquire(ctx, name)
		cancel(err)
	})
	stop = func() {
		cancel(nil)
		waiting.Wait()
	}
	admin := redis.NewClient(&redis.Options{Addr: addr})
	defer admin.Close()
	for admin.Exists(ctx, t.site.Prefix+name+reserved+"queue").Val() == 0 {
		select {
		case <-ctx.Done():
			stop()
			return nil, fmt.Errorf("the waiter did not get in line: %w", context.Cause(ctx))
		case <-time.After(10 * time.Millisecond):
		}
	}
	return stop, nil
}

// profiled is a master that runs under callgrind.
type profiled struct {
	addr, dir string
	process   *os.Process
	exited    chan struct{}
}

func startUnderCallgrind(ctx context.Context) (*profiled, error) {
	binary, err := testbed.ServerBinary()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &profiled{addr: listener.Addr().String(), exited: make(chan struct{})}
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	if err := listener.Close(); err != nil {
		return nil, err
	}
	if p.dir, err = os.MkdirTemp("", "redfence-callgrind-"); err != nil {
		return nil, err
	}
	// The server's periodic work would be counted too, so it runs as rarely as it can.
	cmd := exec.Command("valgrind", "--quiet", "--tool=callgrind", "--callgrind-out-file="+p.profile(),
		binary, "--bind", "127.0.0.1", "--port", port, "--dir", p.dir, "--save", "", "--hz", "1", "--loglevel", "warning")
	var log strings.Builder
	cmd.Stdout, cmd.Stderr = &log, &log
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(p.dir))
	}
	p.process = cmd.Process
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // the log explains an early end
	}()
	if err := p.await(ctx); err != nil {
		err = errors.Join(err, p.Close())
		return nil, fmt.Errorf("%w: %s", err, log.String())
	}
	return p, nil
}

func (p *profiled) profile() string { return filepath.Join(p.dir, "profile") }

// await checks the process id, since another server may have taken the port first.
func (p *profiled) await(ctx context.Context) error {
	for {
		client := redis.NewClient(&redis.Options{Addr: p.addr, DialerRetries: 1, MaxRetries: -1})
		id := client.InfoMap(ctx, "server").Item("Server", "process_id")
		if err := client.Close(); err != nil || id == strconv.Itoa(p.process.Pid) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-p.exited:
			return errors.New("it ended at start")
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// count returns the instructions that the master executes during work. It can be called once.
func (p *profiled) count(ctx context.Context, work func() error) (float64, error) {
	if err := p.control(ctx, "--zero"); err != nil {
		return 0, err
	}
	if err := work(); err != nil {
		return 0, err
	}
	if err := p.control(ctx, "--dump"); err != nil {
		return 0, err
	}
	dump, err := os.ReadFile(p.profile() + ".1")
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(dump)) {
		if total, found := strings.CutPrefix(line, "totals:"); found {
			return strconv.ParseFloat(strings.TrimSpace(total), 64)
		}
	}
	return 0, errors.New("callgrind's profile has no total")
}

// control looks for the confirmation, since callgrind_control also exits with 0 if it finds no such process.
func (p *profiled) control(ctx context.Context, action string) error {
	output, err := exec.CommandContext(ctx, "callgrind_control", action, strconv.Itoa(p.process.Pid)).CombinedOutput()
	if err != nil || !strings.Contains(string(output), "OK") {
		return errors.Join(fmt.Errorf("callgrind_control %s: %s", action, output), err)
	}
	return nil
}

// Close asks before it kills, so that valgrind can remove the pipes that it has made.
func (p *profiled) Close() error {
	_ = p.process.Signal(os.Interrupt) // it may have ended already
	defer time.AfterFunc(5*time.Second, func() { _ = p.process.Kill() }).Stop()
	<-p.exited
	return os.RemoveAll(p.dir)
}
