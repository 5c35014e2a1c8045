package testbed

import (
	"errors"
	"os"
	"os/exec"
	"unsafe"

	"golang.org/x/sys/windows"
)

// janitor is a job object: Windows kills its members when the last handle
// closes, as it does when this process ends. After a crash the files stay in
// the temporary directory.
type janitor struct{ job windows.Handle }

func startJanitor(string) (*janitor, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	return &janitor{job: job}, err
}

func (j *janitor) start(server *exec.Cmd) error {
	if err := server.Start(); err != nil {
		return err
	}
	err := withHandle(server.Process, func(h windows.Handle) error { return windows.AssignProcessToJobObject(j.job, h) })
	if err != nil {
		return errors.Join(err, server.Process.Kill(), server.Wait())
	}
	return nil
}

func (*janitor) alsoRemove([]string) error { return errors.ErrUnsupported }

func (j *janitor) finish() { _ = windows.CloseHandle(j.job) }

func suspend(server *os.Process) error { return callNtdll("NtSuspendProcess", server) }
func resume(server *os.Process) error  { return callNtdll("NtResumeProcess", server) }

func callNtdll(name string, server *os.Process) error {
	return withHandle(server, func(h windows.Handle) error {
		if status, _, _ := windows.NewLazySystemDLL("ntdll.dll").NewProc(name).Call(uintptr(h)); status != 0 {
			return windows.NTStatus(status)
		}
		return nil
	})
}

func withHandle(server *os.Process, use func(windows.Handle) error) error {
	const access = windows.PROCESS_SET_QUOTA | windows.PROCESS_TERMINATE | windows.PROCESS_SUSPEND_RESUME
	h, err := windows.OpenProcess(access, false, uint32(server.Pid))
	if err != nil {
		return err
	}
	return errors.Join(use(h), windows.CloseHandle(h))
}
