//go:build unix

package child

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

// A signal to run alone must be passed on to the command. One to the whole process
// group, as from Ctrl-C, must not, or the command would get it twice, and many take
// a second one as an order to quit at once. Nothing in a signal says which it was. So
// the witness waits in the group, where nobody has a reason to signal it alone.

const (
	// witnessPatience is how long the witness waits for its copy of a signal, which a service manager sends to one process after another.
	witnessPatience = 50 * time.Millisecond
	// witnessMemory is how long a signal that it got counts as the one that run asks about.
	witnessMemory = time.Second
)

// question asks whether the group has had a signal since the command began. An earlier one did not reach the command.
type question struct {
	Signal syscall.Signal
	Began  time.Time
}

// serveAsWitness answers whether it has had each signal that run names.
func serveAsWitness(run line) {
	signals := make(chan os.Signal, 64)
	catch(signals)
	signal.Ignore(syscall.SIGTTIN, syscall.SIGTTOU)
	questions := make(chan question)
	go func() {
		defer close(questions)
		for asked := (question{}); run.Decode(&asked) == nil; {
			questions <- asked
		}
	}()
	seenAt := map[os.Signal]time.Time{}
	_ = run.Encode(true) // says that it is ready; without run, the questions end
	for {
		select {
		case received := <-signals:
			seenAt[received] = time.Now()
		case asked, open := <-questions:
			if !open {
				return
			}
			_ = run.Encode(awaitSignal(asked.Signal, signals, seenAt).After(asked.Began))
		}
	}
}

// awaitSignal returns when asked came, if it has just come or is about to, and then forgets it.
func awaitSignal(asked os.Signal, signals <-chan os.Signal, seenAt map[os.Signal]time.Time) time.Time {
	defer delete(seenAt, asked)
	for giveUp := time.After(witnessPatience); time.Since(seenAt[asked]) > witnessMemory; {
		select {
		case received := <-signals:
			seenAt[received] = time.Now()
		case <-giveUp:
			return time.Time{}
		}
	}
	return seenAt[asked]
}

// witness is run's side of that helper.
type witness struct {
	line
	process *os.Process
	// failed says that it has not answered. Every signal is then passed on, since two are better than none.
	failed bool
}

func startWitness() (*witness, error) {
	cmd := &exec.Cmd{Args: []string{witnessName}}
	l, err := startHelper(cmd)
	return &witness{line: l, process: cmd.Process}, err
}

// answer reads its next answer.
func (w *witness) answer() (yes bool) {
	_ = w.SetDeadline(time.Now().Add(witnessMemory)) // the line is a socket
	w.failed = w.failed || w.Decode(&yes) != nil
	return yes
}

// saw reports whether a signal that has reached run was sent to the whole group.
func (w *witness) saw(asked question) bool {
	_ = w.SetDeadline(time.Time{})
	w.failed = w.failed || w.Encode(asked) != nil
	return w.answer()
}

func (w *witness) dismiss() {
	// These fail if it has gone already, which is as good.
	_ = w.process.Kill()
	_, _ = w.process.Wait()
	_ = w.Close()
}
