package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/redfence/redfence/internal/testbed/bedtest"
)

const (
	// sleeper does nothing until a signal ends it.
	sleeper = `sh -c 'ulimit -c 0; echo $$ >ready; exec sleep 600'`
	// listener notes each signal that it gets, as does its worker, until the file "done" is there.
	listener = `for name in INT TERM HUP QUIT USR1; do trap "echo $1 $name >>$2" $name; done
[ $1 = command ] && env --default-signal bash listener worker worker-saw &
echo $$ >$1
until [ -e done ]; do sleep 0.02 & wait $!; done
wait
[ $1 = worker ] || [ ! -e worker-saw ] || cat worker-saw >>seen
`
	// twice is long enough for a second copy of a signal to show.
	twice = 300 * time.Millisecond

	otherSignals = "After any other signal it exits with 128+N"
)

func comparisons() (rows []comparison) {
	for name, number := range map[string]syscall.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP, "QUIT": syscall.SIGQUIT} {
		rows = append(rows, signalRows(name, number)...)
	}
	return slices.Concat(rows, serviceRows, terminalRows)
}

func signalRows(name string, number syscall.Signal) []comparison {
	fatal := func(row comparison) comparison {
		row.want = "signal: " + number.String()
		if number != syscall.SIGINT && number != syscall.SIGTERM {
			row.differs, row.reason = fmt.Sprint("exit status ", 128+int(number)), otherSignals
		}
		return row
	}
	heard := func(send func(service, syscall.Signal)) func(*stage) {
		return func(s *stage) {
			s.write("listener", listener)
			job := s.start(`exec $LOCK bash listener command seen`)
			s.await("command")
			s.await("worker")
			send(job, number)
			s.awaitSeen("command")
			time.Sleep(twice)
			s.write("done", "")
			job.end()
		}
	}
	return []comparison{
		fatal(comparison{name: name + " ends the command", play: func(s *stage) {
			job := s.start("exec $LOCK " + sleeper)
			s.await("ready")
			job.signal(number)
			job.end()
		}}),
		fatal(comparison{name: name + " ends the wait", play: func(s *stage) {
			s.hold()
			job := s.start(`ulimit -c 0; exec $LOCK echo ran >>seen 2>&1`)
			s.awaitWaiting(job.Process.Pid)
			job.signal(number)
			job.end()
		}}),
		{name: name + " to the process reaches only the command", play: heard(service.signal), want: "command " + name + "; exit status 0"},
		{name: name + " to the group reaches each once", play: heard(service.signalGroup), want: "command " + name + "; worker " + name + "; exit status 0"},
	}
}

// ended plays a line to its end.
func ended(line string) func(*stage) { return func(s *stage) { s.start(line).end() } }

var serviceRows = []comparison{
	{name: "output and status", play: ended(`echo in | $LOCK sh -c 'cat; echo err >&2; exit 3' >>seen 2>&1`), want: "in; err; exit status 3"},
	{name: "further descriptors", play: ended(`exec $LOCK sh -c 'echo three >&3; echo four >&4' 3>>seen 4>>seen`), want: "three; four; exit status 0"},
	{name: "the process group", play: ended(`export caller=$$; $LOCK sh -c '[ $(cut -d" " -f5 /proc/$$/stat) = $caller ]'; exit`), want: "exit status 0"},
	{name: "a reader that leaves", play: ended(`$LOCK yes | head -1 >>seen; exit ${PIPESTATUS[0]}`), want: "y; exit status 141"},
	{
		name: "output that is closed early",
		play: ended(`$LOCK sh -c 'exec >&-; until [ -e done ]; do sleep 0.02; done' | { cat; touch done; }`), want: "exit status 0",
	},
	{
		name: "a child that has the last word",
		play: func(s *stage) {
			s.start(`$LOCK sh -c '(sleep 0.5; echo mailed >>seen) &'; $LOCK true`).end()
		},
		want: "mailed; exit status 0",
	},
	{
		name: "a nested reader behind a writer",
		play: func(s *stage) {
			reader := s.start(`exec $SHARED sh -c 'echo $$ >ready; until [ -e done ]; do sleep 0.02; done; $SHARED echo nested' >>seen 2>&1`)
			s.await("ready")
			writer := s.start(`exec $LOCK true`)
			s.awaitWaiting(writer.Process.Pid)
			s.write("done", "")
			reader.end()
			writer.end()
		},
		want: "nested; exit status 0; exit status 0",
	},
	{
		name: "TSTP and CONT to the process",
		play: func(s *stage) {
			// A shell with job control keeps the group from being orphaned, in which TSTP does nothing.
			// It passes the time in another shell, since a stop of the job ends its own wait or loop, and makes wait -f spin.
			shell := s.start(`set -m; $LOCK ` + sleeper + ` & echo $! >job; sh -c 'until [ -e done ]; do sleep 0.02; done'; wait $!; exit`)
			command, job := s.await("ready"), s.await("job")
			for _, step := range []struct {
				number syscall.Signal
				state  string
			}{{syscall.SIGTSTP, "T"}, {syscall.SIGCONT, "S"}, {syscall.SIGTSTP, "T"}, {syscall.SIGCONT, "S"}} {
				_ = syscall.Kill(job, step.number)
				s.until("both are "+step.state, func() bool { return stateOf(command) == step.state && stateOf(job) == step.state })
			}
			_ = syscall.Kill(job, syscall.SIGTERM)
			s.until("the job has ended", func() bool { return running([]int{job}) == nil })
			s.write("done", "")
			shell.end()
		},
		want: "exit status 143",
	},
	{
		name: "a command that a signal of its own ends", play: ended(`exec $LOCK sh -c 'kill -TERM $$'`),
		want: "signal: terminated", differs: "exit status 143", reason: otherSignals,
	},
	{
		name: "a daemon that is left behind",
		play: func(s *stage) {
			s.flags("--grace 100ms")
			s.start(`$LOCK sh -c 'sleep 600 & echo $! >daemon' 2>said; grep -c "left processes" said >>seen; kill $(cat daemon) 2>/dev/null`).end()
		},
		want: "0; exit status 0", differs: "1; exit status 1", reason: "Processes that the command leaves behind",
	},
	{
		name: "a command that outlasts TERM",
		play: func(s *stage) {
			s.flags("--grace 100ms")
			job := s.start(`exec $LOCK sh -c 'trap "" TERM; echo $$ >ready; exec sleep 5'`)
			s.await("ready")
			job.signal(syscall.SIGTERM)
			job.end()
		},
		want: "exit status 0", differs: "exit status 137", reason: "A command that is still running `--grace` after a TERM",
	},
	{
		name: "the parent", play: ended(`export caller=$$; $LOCK sh -c '[ $PPID = $caller ]'; exit`),
		want: "exit status 0", differs: "exit status 1", reason: "The command's parent is",
	},
	{
		name: "KILL with an orphaned worker",
		play: func(s *stage) {
			job := s.start(`exec $LOCK sh -c '(setsid sh -c "sleep 5; echo the orphan finished >>seen" & echo $! >orphan); echo $$ >ready; exec sleep 600' 2>said`)
			s.await("ready")
			orphan := s.await("orphan")
			job.signal(syscall.SIGKILL)
			job.end()
			s.until("the orphan has ended", func() bool { return running([]int{orphan}) == nil })
			if !strings.Contains(s.read("seen"), "finished") {
				s.until("the killing is reported", func() bool { return strings.Contains(s.read("said"), "killed the command") })
				s.see("all were killed")
			}
		},
		want: "signal: killed; the orphan finished", differs: "signal: killed; all were killed", reason: "If `run` is killed",
	},
	{
		name: "process 1",
		play: func(s *stage) {
			const container = "unshare --user --map-root-user --pid --fork --mount-proc"
			if err := exec.Command("sh", "-c", container+" true").Run(); err != nil {
				bedtest.Missing(s.t, "this machine gives no PID namespace: "+err.Error())
			}
			// The signal comes from inside, where process 1 gets only those that it handles.
			s.start(container + ` $LOCK sh -c 'trap "echo TERM >>seen; exit 5" TERM; kill -TERM 1; while sleep 0.02; do :; done'`).end()
			s.start(container + ` $LOCK sh -c 'kill -TERM 1; exec sleep 3'`).end()
		},
		want: "TERM; exit status 5; exit status 0", differs: "TERM; exit status 5; exit status 143", reason: "As process 1",
	},
}

// typed plays a line on a terminal, and presses keys once its command is ready.
func typed(line, keys string) func(*stage) {
	return func(s *stage) {
		c := s.console()
		c.enter(line)
		s.await("ready")
		c.press(keys)
		c.status()
	}
}

// suspended plays a line on a terminal, suspends it, resumes it, and lets it end. In
// the line, JOB stands for the command under its lock, and READER for a cat after it.
func suspended(pipeline string) func(*stage) {
	return func(s *stage) {
		c := s.console()
		c.enter(strings.NewReplacer(
			"JOB", `$LOCK sh -c 'echo $$ >ready; read -r word </dev/tty; echo $word >>seen'`,
			"READER", `sh -c 'echo $$ >reading; exec cat'`,
		).Replace(pipeline))
		s.await("ready")
		// A process that starts after the Ctrl-Z never stops, and the shell would wait for it for ever.
		if strings.Contains(pipeline, "READER") {
			s.await("reading")
		}
		c.press("\x1a")
		c.awaitPrompt()
		c.enter(`jobs -s | wc -l >>seen; echo $$ >listed; fg`)
		s.await("listed")
		c.press("resumed\n")
		c.awaitPrompt()
	}
}

var terminalRows = []comparison{
	{name: "Ctrl-C stops a script", play: typed(`bash -c "\$LOCK sh -c 'echo \$\$ >ready; exec sleep 600' >log; echo went on >>seen"`, "\x03"), want: "status 130"},
	{
		name: "Ctrl-C stops a script that waits",
		play: func(s *stage) {
			s.hold()
			c := s.console()
			c.enter(`bash -c '(echo $BASHPID >ready; exec $LOCK true); echo went on >>seen'`)
			s.awaitWaiting(s.await("ready"))
			c.press("\x03")
			c.status()
		},
		want: "status 130",
	},
	{
		name: "Ctrl-C leaves alone a command that handles it",
		play: func(s *stage) {
			s.flags("--grace 1ms")
			s.write("listener", listener)
			c := s.console()
			c.enter(`$LOCK bash listener worker seen`)
			s.await("worker")
			c.press("\x03")
			s.awaitSeen("INT")
			time.Sleep(twice)
			s.write("done", "")
			c.status()
		},
		want: "worker INT; status 0",
	},
	{name: "Ctrl-backslash", play: typed("$LOCK "+sleeper, "\x1c"), want: "status 131"},
	{name: "Ctrl-Z", play: suspended("JOB"), want: "1; resumed"},
	{name: "Ctrl-Z at the start of a pipeline", play: suspended("JOB | READER"), want: "1; resumed"},
	{name: "Ctrl-Z in the middle of a pipeline", play: suspended("true | JOB | READER"), want: "1; resumed"},
	{
		name: "a prompt in the middle of a pipeline",
		play: typed(`echo data | $LOCK sh -c 'echo $$ >ready; read -r word </dev/tty; echo $word; cat' | cat >>seen`, "answer\n"),
		want: "answer; data; status 0 0 0",
	},
	{
		name: "a neighbour's prompt while the command runs",
		play: typed(`$LOCK sh -c 'echo $$ >ready; until [ -e done ]; do sleep 0.02; done' | sh -c 'read -r word </dev/tty; echo $word >>seen; touch done'`, "answer\n"),
		want: "answer; status 0 0",
	},
	{
		name: "a pager",
		play: func(s *stage) {
			c := s.console()
			c.enter(`$LOCK seq 1000000 | less`)
			c.screen.await(s.t, "23\r\n")
			c.press(" ")
			c.screen.await(s.t, "46\r\n")
			c.press("q")
			c.status()
		},
		want: "status 141 0",
	},
	{
		name: "a background job that reads",
		play: func(s *stage) {
			c := s.console()
			c.enter(`$LOCK sh -c 'read -r word; echo $word >>seen' & wait $!; echo stopped by $(kill -l $?) >>seen; fg`)
			s.awaitSeen("stopped")
			c.press("answer\n")
			c.status()
		},
		want: "stopped by TTIN; answer; status 0",
	},
	{
		name: "a terminal that hangs up",
		play: func(s *stage) {
			c := s.console()
			c.enter(`$LOCK sh -c 'trap "echo HUP >>seen; exit" HUP; echo $$ >ready; while :; do sleep 0.02; done' 2>/dev/null`)
			s.await("ready")
			_ = syscall.Kill(c.shell, syscall.SIGHUP)
			s.awaitSeen("HUP")
		},
		want: "HUP",
	},
	{
		name: "Ctrl-Z stops only a child of the command",
		play: func(s *stage) {
			c := s.console()
			// Only a flock that forks stops in the command's place.
			c.enter(`${LOCK/flock -F/flock} sh -c 'trap : TSTP; sh -c "echo \$\$ >ready; until [ -e done ]; do :; done"; echo went on >>seen'`)
			s.await("ready")
			c.press("\x1a")
			c.awaitPrompt()
			c.enter(`touch done; fg`)
			c.status()
		},
		want: "went on; status 0",
	},
	{
		name: "a suspension that outlasts the lease",
		play: func(s *stage) {
			s.flags("--ttl 3s")
			c := s.console()
			c.enter(`$LOCK sh -c 'echo $$ >ready; until [ -e done ]; do :; done; echo went on >>seen'`)
			s.await("ready")
			c.press("\x1a")
			c.awaitPrompt()
			time.Sleep(4 * time.Second)
			c.enter(`touch done; fg`)
			c.status()
		},
		want: "went on; status 0", differs: "status 70", reason: "A job that stays suspended",
	},
}
