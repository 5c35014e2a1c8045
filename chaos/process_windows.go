package chaos

import "syscall"

// ownProcessGroup keeps Ctrl-C from a worker.
func ownProcessGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
