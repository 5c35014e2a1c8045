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

func startTree(cmd *exec.Cmd) (*tree, error) {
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

func (t *tree) poll() (Result, bool) {
	select {
	case <-t.waited:
		return Result{Status: t.cmd.ProcessState.ExitCode()}, true
	default:
		return Result{}, false
	}
}

func (t *tree) empty() bool {
	var accounting jobAccounting
	err := windows.QueryInformationJobObject(t.job, windows.JobObjectBasicAccountingInformation,
		uintptr(unsafe.Pointer(&accounting)), uint32(unsafe.Sizeof(accounting)), nil)
	return err != nil || accounting.activeProcesses == 0
}

// terminate has no gentler way than kill here.
func (t *tree) terminate() { t.kill() }

func (t *tree) kill() { _ = windows.TerminateJobObject(t.job, uint32(SignalStatus(syscall.SIGKILL))) }

// forward has nothing to do: the console gives Ctrl-C to the command as well.
func (*tree) forward(os.Signal) {}

// guardUntil has nothing to do: there is no guardian, and the job ends with us.
func (*tree) guardUntil(time.Time) {}

// ServeAsGuardian returns at once on Windows.
func ServeAsGuardian() {}

// InterruptCaller is never needed on Windows, where no Result is Interrupted.
func InterruptCaller() {}
