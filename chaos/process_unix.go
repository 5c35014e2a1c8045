//go:build unix

package chaos

import "syscall"

// ownProcessGroup keeps Ctrl-C from a worker. It also has the kernel hang up on
// a paused worker if the harness is killed.
func ownProcessGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
