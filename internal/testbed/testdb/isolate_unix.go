//go:build unix

package testdb

import (
	"os"
	"os/exec"
	"syscall"
)

// nobody is the conventional id of the user and group without privileges.
const nobody = 65534

// isolate keeps Ctrl-C from ending cmd before it has cleaned up. Neither server
// runs as root, so for root it also hands cmd and its files to nobody.
func isolate(cmd *exec.Cmd, files ...string) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() != 0 {
		return nil
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	for _, file := range files {
		if err := os.Chown(file, nobody, nobody); err != nil {
			return err
		}
	}
	return nil
}
