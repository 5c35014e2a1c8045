package testbed

import "os"

// Suspend stops a child process as SIGSTOP does, and returns once it has stopped.
func Suspend(child *os.Process) error { return suspend(child) }

// Continue lets a process go on after [Suspend].
func Continue(child *os.Process) error { return resume(child) }
