package rivals

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/redfence/redfence/benchmarks/internal/contender"
)

var errNotInstalled = errors.New("server not installed")

// supervisor runs a server until it exits or standard input closes, and then
// removes its directory. The kernel closes that pipe however the benchmark ends.
const supervisor = `trap '' INT TERM HUP
dir=$1; shift
exec 3<&0
"$@" </dev/null 3<&- &
server=$!
(read -r _ <&3; kill -s KILL "$server") >/dev/null 2>&1 &
watcher=$!
wait "$server"
kill -s KILL "$watcher" 2>/dev/null
rm -rf -- "$dir"`

// recipe says how to run and use one kind of server.
type recipe struct {
	command func(dir, addr string) ([]string, error)
	version func(ctx context.Context, addr string) (string, error) // fails until the server is ready
	open    contender.OpenFunc
}

// process is a server under its supervisor.
type process struct {
	stop   func()
	exited chan struct{}
	log    bytes.Buffer // safe to read once it has exited
}

func serve(ctx context.Context, r recipe) (*contender.Server, error) {
	addr, err := freeAddr()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "redfence-peer-")
	if err != nil {
		return nil, err
	}
	command, err := r.command(dir, addr)
	var p *process
	if err == nil {
		p, err = supervise(dir, command)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	version, err := r.await(ctx, addr, p.exited)
	if err != nil {
		p.stop()
		return nil, fmt.Errorf("%w; its log ends:\n%s", err, p.log.Bytes()[max(p.log.Len()-1000, 0):])
	}
	return &contender.Server{Addr: addr, Version: version, Open: r.open, Close: p.stop}, nil
}

func supervise(dir string, command []string) (*process, error) {
	p := &process{exited: make(chan struct{})}
	shell := exec.Command("/bin/sh", append([]string{"-c", supervisor, "redfence-peer", dir}, command...)...)
	shell.Stdout, shell.Stderr = &p.log, &p.log
	lifeline, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = shell.Wait() // the log says more than the status
		close(p.exited)
	}()
	p.stop = func() {
		_ = lifeline.Close()
		<-p.exited
	}
	return p, nil
}

func (r recipe) await(ctx context.Context, addr string, exited <-chan struct{}) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		attempt, cancel := context.WithTimeout(ctx, 2*time.Second)
		version, err := r.version(attempt, addr)
		cancel()
		if err == nil {
			return version, nil
		}
		select {
		case <-exited:
			return "", errors.New("the server exited")
		case <-ctx.Done():
			return "", fmt.Errorf("the server did not answer: %w", err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func freeAddr() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
