//go:build unix

package testbed

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// janitorScript collects paths until its input ends, removes them, and kills
// its process group. The second rm is for a file that a live server added
// during the first. HUP is what an orphaned group with a stopped member gets.
const janitorScript = `trap '' HUP INT TERM
echo ready
while read -r path; do set -- "$@" "$path"; done
rm -rf -- "$@" || rm -rf -- "$@"
kill -s KILL 0`

// janitor cleans up after a master even if this process is killed. It is a
// shell that leads the servers' process group and reads a pipe from us, which
// the kernel closes when we end. Unlike Pdeathsig this works on macOS, is not
// tied to the thread that forked, and reaches files and the server's own forks.
type janitor struct {
	shell *exec.Cmd
	pipe  io.WriteCloser
}

func startJanitor(dir string) (*janitor, error) {
	shell := exec.Command("/bin/sh", "-c", janitorScript, "redfence-janitor", dir)
	shell.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	greeting, err := shell.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, err
	}
	_, err = greeting.Read(make([]byte, 1)) // the trap is set
	return &janitor{shell: shell, pipe: pipe}, err
}

func (j *janitor) start(server *exec.Cmd) error {
	server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: j.shell.Process.Pid}
	return server.Start()
}

func (j *janitor) alsoRemove(paths []string) error {
	_, err := fmt.Fprintln(j.pipe, strings.Join(paths, "\n"))
	return err
}

func (j *janitor) finish() {
	j.pipe.Close()
	_ = j.shell.Wait() // it ends by killing itself
}

// suspend returns when all the server's threads have stopped, which is some
// time after the signal is sent.
func suspend(server *os.Process) error {
	if err := server.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	for {
		var status syscall.WaitStatus
		_, err := syscall.Wait4(server.Pid, &status, syscall.WUNTRACED, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if err != nil || status.Exited() || status.Signaled() {
			return errors.Join(ErrNotRunning, err)
		}
		return nil
	}
}

func resume(server *os.Process) error { return server.Signal(syscall.SIGCONT) }
