//go:build unix

package child

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

// headSize is how much of a file the kernel reads to choose how to run it.
const headSize = 256

var (
	interpreterLine = regexp.MustCompile(`^#![ \t]*([^ \t\n]+)[ \t]*([^\n]*)`)
	programName     = regexp.MustCompile(`^\w[\w.+-]*\r?$`) // not an option or a variable for env
)

// Command finds the program of args as execvp does. Unlike exec.Command, it
// has a default PATH, and uses the relative folders that a user put in PATH.
func Command(args []string) (*exec.Cmd, error) {
	if strings.Contains(args[0], "/") {
		_, err := exec.LookPath(args[0])
		return &exec.Cmd{Path: args[0], Args: args}, err
	}
	folders, set := os.LookupEnv("PATH")
	if !set {
		folders = "/bin:/usr/bin"
	}
	var failure error = &exec.Error{Name: args[0], Err: exec.ErrNotFound}
	for folder := range strings.SplitSeq(folders, ":") {
		path := filepath.Clean(folder) + "/" + args[0]
		if _, err := exec.LookPath(path); err == nil {
			return &exec.Cmd{Path: path, Args: args}, nil
		} else if info, statErr := os.Stat(path); statErr == nil && !info.IsDir() {
			failure = err
		}
	}
	return nil, failure
}

// start gives a script with no #! line to the shell, as execvp does.
func start(cmd *exec.Cmd) (*os.Process, error) {
	err := cmd.Start()
	if errors.Is(err, syscall.ENOEXEC) && !isBinary(head(cmd.Path)) {
		cmd = &exec.Cmd{
			Path: "/bin/sh", Args: append([]string{"sh", "--", cmd.Path}, cmd.Args[1:]...), Env: cmd.Env,
			Stdin: cmd.Stdin, Stdout: cmd.Stdout, Stderr: cmd.Stderr, SysProcAttr: cmd.SysProcAttr,
		}
		err = cmd.Start()
	}
	return cmd.Process, err
}

// Obstacle says, without running cmd, why it would not start on this host. A
// file that cannot be read gets the benefit of the doubt.
func Obstacle(cmd *exec.Cmd) error {
	first := head(cmd.Path)
	line := interpreterLine.FindStringSubmatch(string(first))
	switch {
	case line != nil:
		return checkInterpreter(cmd.Path, line[1], strings.TrimRight(line[2], " \t"))
	case isBinary(first):
		return checkBinary(cmd.Path)
	default:
		return nil
	}
}

func checkInterpreter(script, interpreter, argument string) error {
	if !filepath.IsAbs(interpreter) {
		interpreter = "./" + interpreter // the kernel does not search PATH
	}
	_, err := exec.LookPath(interpreter)
	if err == nil && filepath.Base(interpreter) == "env" && programName.MatchString(argument) {
		_, err = Command([]string{argument})
	}
	if err != nil {
		return fmt.Errorf("%s: %w; check that its #! line names an interpreter that exists, and does not end in CRLF", script, err)
	}
	return nil
}

func checkBinary(path string) error {
	native, err := elf.Open("/proc/self/exe")
	// Besides these two entries, the folder has one for each emulator.
	if formats, _ := os.ReadDir("/proc/sys/fs/binfmt_misc"); err != nil || len(formats) > 2 {
		return nil //nolint:nilerr // there is no telling what this system runs
	}
	defer native.Close()
	program, err := elf.Open(path)
	if err != nil {
		return fmt.Errorf("%s: %w", path, syscall.ENOEXEC)
	}
	defer program.Close()
	if program.Class == native.Class && program.Machine != native.Machine {
		return fmt.Errorf("%s: %w: it is built for %v", path, syscall.ENOEXEC, program.Machine)
	}
	for _, segment := range program.Progs {
		if segment.Type == elf.PT_INTERP {
			loader, _ := io.ReadAll(segment.Open())
			if _, err := os.Stat(string(bytes.TrimRight(loader, "\x00"))); err != nil {
				return fmt.Errorf("%s needs a loader that this host lacks: %w", path, err)
			}
		}
	}
	return nil
}

// head is empty for a file that cannot be read.
func head(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	first, _ := io.ReadAll(io.LimitReader(file, headSize))
	return first
}

// isBinary is the shells' test: a zero byte in the first line.
func isBinary(head []byte) bool {
	line, _, _ := bytes.Cut(head, []byte("\n"))
	return bytes.IndexByte(line, 0) >= 0
}
