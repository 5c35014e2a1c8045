//go:build unix

package child

/*
#include <signal.h>

static sigset_t ignored;

// Runs before Go's runtime, which replaces "ignore" with a handler of its own
// for every signal but HUP and INT, and tells nobody what was there.
__attribute__((constructor)) static void note_ignored(void) {
	sigemptyset(&ignored);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;
		if (sigaction(number, 0, &action) == 0 && action.sa_handler == SIG_IGN) sigaddset(&ignored, number);
	}
}

static int was_ignored(int number) { return sigismember(&ignored, number) == 1; }
*/
import "C"

import (
	"os/signal"
	"syscall"
)

// What our caller had us ignore, the command must inherit as ignored.
func init() {
	for number := range syscall.Signal(C.NSIG) {
		// We need CHLD to learn the command's status, and the runtime needs URG.
		if C.was_ignored(C.int(number)) != 0 && number != syscall.SIGCHLD && number != syscall.SIGURG {
			signal.Ignore(number)
		}
	}
}
