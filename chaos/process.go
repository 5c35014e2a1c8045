package chaos

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"

	"github.com/redfence/redfence/chaos/internal/worker"
)

// A worker is this same program, started again. Taking over here, before main,
// makes that work in any command or test, with no call that could be forgotten.
func init() {
	if os.Getenv(worker.Env) == "" {
		return
	}
	if err := worker.Serve(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// process is a running worker. It ends when its input does, so it does not outlive the harness.
type process struct {
	cmd     *exec.Cmd
	orders  *json.Encoder
	replies chan worker.Reply // has room for the reply to the one order in progress
	killed  atomic.Bool
	gone    chan struct{} // closed once it has ended and all its messages are noted
}

// startProcess calls note for each message, and crashed if the process ends without being killed.
func startProcess(note func(worker.Message), crashed func(error)) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	var stderr bytes.Buffer
	p := &process{cmd: exec.Command(self), replies: make(chan worker.Reply, 1), gone: make(chan struct{})}
	p.cmd.Env = append(os.Environ(), worker.Env+"=1", "GORACE=halt_on_error=1")
	p.cmd.Stderr, p.cmd.SysProcAttr = &stderr, ownProcessGroup()
	in, err := p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	p.orders = json.NewEncoder(in)
	go func() {
		defer close(p.gone)
		err := p.listen(out, note)
		_ = in.Close() // ends a worker that is still there
		err = errors.Join(err, p.cmd.Wait())
		if !p.killed.Load() {
			crashed(fmt.Errorf("%s (%v)", bytes.TrimSpace(stderr.Bytes()), err)) //nolint:errorlint // err may be nil
		}
	}()
	return p, nil
}

func (p *process) listen(out io.Reader, note func(worker.Message)) error {
	for messages := json.NewDecoder(out); ; {
		var message worker.Message
		if err := messages.Decode(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("an init function may have written to standard output: %w", err)
		}
		note(message)
		if message.Reply != nil {
			p.replies <- *message.Reply
		}
	}
}

func (p *process) kill() error {
	p.killed.Store(true)
	if err := p.cmd.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-p.gone
	return nil
}
