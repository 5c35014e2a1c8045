//go:build unix && !linux

package child

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// These systems do not let us adopt orphans, so a process whose parent has ended is out of reach.

const waitContinued = unix.WCONTINUED

func adoptOrphans() {}

func diesWithParent() *syscall.SysProcAttr { return nil }

// parents has the parent of every process.
func parents() map[int]int {
	ps := exec.Command("/bin/ps", "-A", "-o", "pid=", "-o", "ppid=")
	table, _ := ps.Output() // the guardian may reap it first, which leaves its output whole
	found := map[int]int{}
	for row := range bytes.Lines(table) {
		var pid, parent int
		if _, err := fmt.Sscan(string(row), &pid, &parent); err == nil && pid != ps.Process.Pid {
			found[pid] = parent
		}
	}
	return found
}

// ancestorsArguments has the words of each ancestor's command line, the nearest first.
func ancestorsArguments() (lines [][]string) {
	all := parents()
	for pid := os.Getppid(); pid > 1; pid = all[pid] {
		text, _ := exec.Command("/bin/ps", "-ww", "-o", "args=", "-p", strconv.Itoa(pid)).Output() // it is empty for one that has just ended
		lines = append(lines, strings.Fields(string(text)))
	}
	return lines
}

func isStopped(pid int) bool {
	state, _ := exec.Command("/bin/ps", "-o", "state=", "-p", strconv.Itoa(pid)).Output() // it is empty for one that has just ended
	return strings.HasPrefix(strings.TrimSpace(string(state)), "T")
}

// suspend stops this process. Go cannot give TSTP its default action back.
func suspend() { _ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) }
