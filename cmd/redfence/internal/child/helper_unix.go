//go:build unix

package child

import (
	"encoding/gob"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// The names under which this program is one of its own helpers. The witness's
// lacks "redfence", or `pkill -f redfence` would pass for a signal to the whole group.
const (
	guardianName = "redfence-guardian"
	witnessName  = "signal-witness"
)

// ServeAsHelper does not return if Run started this process as a helper. Call it first thing in main.
func ServeAsHelper() {
	serve := map[string]func(line){guardianName: serveAsGuardian, witnessName: serveAsWitness}[os.Args[0]]
	if serve == nil || len(os.Args) < 2 {
		return
	}
	if descriptor, err := strconv.Atoi(os.Args[1]); err == nil {
		serve(newLine(descriptor))
		os.Exit(0)
	}
}

// line is one end of the socket between run and a helper.
type line struct {
	*os.File
	*gob.Encoder
	*gob.Decoder
}

func newLine(descriptor int) line {
	unix.CloseOnExec(descriptor)
	_ = unix.SetNonblock(descriptor, true) // for deadlines; it fails only on a descriptor that is not open
	file := os.NewFile(uintptr(descriptor), "line")
	return line{file, gob.NewEncoder(file), gob.NewDecoder(file)}
}

// startHelper starts this program again, with the name and the further arguments in cmd.Args.
func startHelper(cmd *exec.Cmd) (line, error) {
	// Unlike a path, this outlasts an upgrade of the binary during a long wait.
	cmd.Path = "/proc/self/exe"
	if _, err := os.Stat(cmd.Path); err != nil {
		if cmd.Path, err = os.Executable(); err != nil {
			return line{}, err
		}
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return line{}, err
	}
	// The helper's end keeps its number. As one of cmd.ExtraFiles it would take the
	// place of a descriptor that our caller has opened for the command.
	ours := newLine(ends[0])
	defer syscall.Close(ends[1])
	cmd.Args = append([]string{cmd.Args[0], strconv.Itoa(ends[1])}, cmd.Args[1:]...)
	if err := cmd.Start(); err != nil {
		return line{}, errors.Join(err, ours.Close())
	}
	return ours, nil
}

// letGoOfStreams leaves standard input and output to the command, so that its neighbours in a pipeline see when it closes them.
func letGoOfStreams() {
	if null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0); err == nil {
		_, _ = unix.Dup2(null, syscall.Stdin), unix.Dup2(null, syscall.Stdout) // else they see it when we end
		_ = unix.Close(null)
	}
}
