package testdb

import (
	_ "embed"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
)

//go:embed supervise.sh
var supervisor string

// process is a server under its supervisor.
type process struct {
	lifeline io.Closer // closing it stops the server
	log      *os.File  // readable after the supervisor has removed the directory
	exited   chan struct{}
}

func launch(at site, r recipe) (*process, error) {
	if err := os.WriteFile(at.path("secret"), []byte(r.secret), 0o600); err != nil {
		return nil, err
	}
	args := []string{"-c", supervisor, "testdb", at.dir, r.stopSignal, strings.Join(r.setup, "\n")}
	cmd := exec.Command("/bin/sh", append(args, r.serve...)...)
	cmd.Dir = at.dir
	if err := isolate(cmd, at.dir, at.path("secret")); err != nil {
		return nil, err
	}
	log, err := os.Create(at.path("log"))
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = log, log
	lifeline, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	p := &process{lifeline: lifeline, log: log, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the log says why a server failed; its status does not
		close(p.exited)
	}()
	return p, nil
}

func (p *process) output() []byte {
	text, _ := io.ReadAll(io.NewSectionReader(p.log, 0, 16<<10))
	return text
}

func (p *process) stop() {
	_ = p.lifeline.Close()
	<-p.exited
	_ = p.log.Close()
}
