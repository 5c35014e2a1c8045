package child

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const waitContinued = syscall.WCONTINUED

// adoptOrphans keeps a daemon that the command starts among our descendants.
func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) } // every kernel that Go supports has it

// diesWithParent covers a KILL of run and the guardian together.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// parents has the parent of every process. It is empty where /proc is not mounted.
func parents() map[int]int {
	all, _ := procfs.AllProcs()
	found := map[int]int{}
	for _, p := range all {
		if stat, err := p.Stat(); err == nil {
			found[p.PID] = stat.PPID
		}
	}
	return found
}

func isStopped(pid int) bool {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, _ := p.Stat() // it is empty for one that has just ended
	return stat.State == "T"
}

// ancestorsArguments has the command line of each ancestor that can be read, the nearest first.
func ancestorsArguments() (lines [][]string) {
	for pid := os.Getppid(); pid > 0; {
		p, err := procfs.NewProc(pid)
		if err != nil {
			break
		}
		args, _ := p.CmdLine() // it is empty for one that has just ended
		stat, _ := p.Stat()    // which also ends the walk
		lines, pid = append(lines, args), stat.PPID
	}
	return lines
}

// suspend stops this process as an uncaught TSTP does, and returns when it is continued.
// Go cannot give a signal its default action back, so that is done round it for a moment.
func suspend() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const signalSetSize = 8
	var byDefault, caught [8]uint64 // more than a struct sigaction on any machine; all zero is SIG_DFL
	act := func(action, former *[8]uint64) bool {
		_, _, errno := syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(syscall.SIGTSTP), uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(former)), signalSetSize, 0, 0)
		return errno == 0
	}
	if !act(&byDefault, &caught) {
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		return
	}
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), syscall.SIGTSTP) // it takes effect before it returns
	act(&caught, nil)
}
