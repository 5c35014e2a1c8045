package child

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var relayedSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

// tree is a command in a job object, which holds all that the command starts
// and ends it if we die.
type tree struct {
	changed chan struct{}

	job    windows.Handle
	cmd    *exec.Cmd
	waited chan struct{}
}

// jobAccounting is JOBOBJECT_BASIC_ACCOUNTING_INFORMATION.
type jobAccounting struct {
	_               [4]int64
	_               [2]uint32
	activeProcesses uint32
	_               uint32
}

var resumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

// Command finds the program of args.
func Command(args []string) (*exec.Cmd, error) {
	_, err := exec.LookPath(args[0])
	return exec.Command(args[0], args[1:]...), err
}

// Obstacle foresees none on Windows.
func Obstacle(*exec.Cmd) error { return nil }

func startTree(toRun Job, _ time.Duration) (*tree, error) {
	cmd := toRun.Command
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	t := &tree{changed: make(chan struct{}, 1), job: job, cmd: cmd, waited: make(chan struct{})}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		err = t.start()
	}
	if err != nil {
		t.close()
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // poll reads the status
		close(t.waited)
		t.changed <- struct{}{}
	}()
	return t, nil
}

// start keeps the command suspended until it is in the job, so that nothing escapes.
func (t *tree) start() error {
	t.cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED}
	if err := t.cmd.Start(); err != nil {
		return err
	}
	var err error
	handleErr := t.cmd.Process.WithHandle(func(handle uintptr) {
		if err = windows.AssignProcessToJobObject(t.job, windows.Handle(handle)); err != nil {
			return
		}
		if status, _, _ := resumeProcess.Call(handle); status != 0 {
			err = windows.NTStatus(status)
		}
	})
	if err = errors.Join(err, handleErr); err != nil {
		return errors.Join(err, t.cmd.Process.Kill())
	}
	return nil
}

func (t *tree) close() { _ = windows.CloseHandle(t.job) }

func (t *tree) poll() state {
	select {
	case <-t.waited:
		return state{Exited: true, Status: t.cmd.ProcessState.ExitCode(), Empty: t.active() == 0}
	default:
		return state{}
	}
}

// active counts the job's processes.
func (t *tree) active() int {
	var accounting jobAccounting
	err := windows.QueryInformationJobObject(t.job, windows.JobObjectBasicAccountingInformation,
		uintptr(unsafe.Pointer(&accounting)), uint32(unsafe.Sizeof(accounting)), nil)
	if err != nil {
		return 0
	}
	return int(accounting.activeProcesses)
}

// terminate has no gentler way than kill here.
func (t *tree) terminate() int {
	defer t.kill()
	return t.active()
}

func (t *tree) kill() { _ = windows.TerminateJobObject(t.job, uint32(SignalStatus(syscall.SIGKILL))) }

// forward ends the job when the console is closed. The console gives Ctrl-C to the command by itself.
func (t *tree) forward(number syscall.Signal) {
	if number == syscall.SIGTERM {
		t.kill()
	}
}

// Windows has no guardian, no job control and no death by a signal, and the job ends with us.

func (*tree) guardUntil(time.Time)          {}
func (*tree) followStop(time.Duration) bool { return false }
func (*tree) failure() error                { return nil }

// ServeAsHelper returns at once on Windows.
func ServeAsHelper() {}

// Die returns at once on Windows.
func Die(syscall.Signal) {}

// Enclosing finds no enclosing run on Windows.
func Enclosing() []string { return nil }
