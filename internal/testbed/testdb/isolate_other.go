//go:build !unix

package testdb

import (
	"fmt"
	"os/exec"
)

func isolate(*exec.Cmd, ...string) error {
	return fmt.Errorf("%w: it needs a Unix system", ErrNotInstalled)
}
