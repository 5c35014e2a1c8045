package child

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"
)

const (
	// lossGrace is the most that a command gets to tidy up once another may hold its lock.
	lossGrace = time.Second
	// leastPatience is the least that leftovers get to end by themselves, however short the grace.
	leastPatience = time.Second
	// runningPoll is the longest pause between two looks at the lease, and stoppingPoll that once the job is being ended.
	runningPoll, stoppingPoll = 100 * time.Millisecond, 20 * time.Millisecond
	// killPatience is how long processes that survive KILL are waited for with no lease.
	killPatience = 5 * time.Second
	// signalLag is how much later than the command this process may hear of a signal to both.
	signalLag = 250 * time.Millisecond
)

// state is how a command and all that it started stand.
type state struct {
	// Stopped says that the command is suspended.
	Stopped bool
	// Exited says that the command has ended with Status, or of Signal if that is not 0.
	Exited bool
	Status int
	Signal syscall.Signal
	// Empty says that all that it started has ended too.
	Empty bool
}

// supervisor decides when a job is stopped.
type supervisor struct {
	Job
	tree    *tree
	signals <-chan os.Signal

	state    state
	exitedAt time.Time // when we heard of the command's end
	leaseEnd time.Time // as last seen
	// termAt and killAt are when the whole tree gets those signals. They are zero while neither is planned.
	termAt, killAt time.Time
	termSent       bool
	// told has each INT and TERM that has reached us, and cutShort the one that ended the wait for leftovers.
	told     []syscall.Signal
	cutShort syscall.Signal
	failure  error
}

func (s *supervisor) watch() (Result, error) {
	for {
		if s.state = s.tree.poll(); s.state.Empty {
			return s.result(), errors.Join(s.failure, s.tree.failure())
		}
		now := time.Now()
		if s.state.Exited && s.exitedAt.IsZero() {
			s.exitedAt = now
			s.awaitLeftovers(now)
		}
		lost := s.checkLease(now)
		s.sendDueSignals(time.Now())
		pause := min(s.TTL/50, runningPoll)
		if !s.killAt.IsZero() {
			pause = min(pause, stoppingPoll)
			if now.Sub(s.killAt) > killPatience && lost == nil {
				return s.result(), errors.Join(s.failure, errors.New("some of its processes could not be killed"))
			}
		} else if s.tree.followStop(s.leaseEnd.Sub(now) - s.guardianMargin()) {
			continue
		}
		select {
		case received := <-s.signals:
			s.relay(received)
		case <-s.tree.changed:
		case <-lost:
		case <-time.After(pause):
		}
	}
}

// awaitLeftovers follows the command's end. A mailer or a logger that it started may still be finishing its work.
func (s *supervisor) awaitLeftovers(now time.Time) {
	patience := max(s.Grace, leastPatience)
	if !s.killAt.IsZero() {
		patience = min(patience, s.killAt.Sub(now)/2)
	}
	bringForward(&s.termAt, now.Add(patience))
}

// checkLease plans the stop if the lock is at risk. It returns a channel that closes when the lock is lost, or nil if it has been.
func (s *supervisor) checkLease(now time.Time) <-chan struct{} {
	left := s.Lease.Validity()
	if left > 0 {
		s.leaseEnd = now.Add(left)
		s.tree.guardUntil(s.leaseEnd.Add(-s.guardianMargin()))
	}
	if left > s.termMargin() {
		return s.Lease.Context().Done()
	}
	bringForward(&s.termAt, now)
	bringForward(&s.killAt, s.leaseEnd.Add(-s.killMargin()))
	if left > 0 {
		s.failure = ErrLeaseEnding
		return s.Lease.Context().Done()
	}
	bringForward(&s.killAt, now.Add(lossGrace))
	<-s.Lease.Context().Done()
	s.failure = context.Cause(s.Lease.Context())
	return nil
}

func (s *supervisor) sendDueSignals(now time.Time) {
	if !s.termSent && !s.termAt.IsZero() && !now.Before(s.termAt) {
		s.termSent = true
		bringForward(&s.killAt, now.Add(s.Grace))
		// When the lock is at risk, the error says why everything was ended.
		if ended := s.tree.terminate(); ended > 0 && s.failure == nil {
			s.Warn(fmt.Sprintf("the command left processes running, so they are being ended before the lock is released (%d of them)", ended))
		}
	}
	if !s.killAt.IsZero() && !time.Now().Before(s.killAt) {
		s.tree.kill()
		if !s.termSent && s.failure == nil {
			s.termSent = true
			s.Warn("the command was killed, since it had not ended within --grace of the TERM")
		}
	}
}

// relay gives the command a signal that has reached us, unless it has had it too.
func (s *supervisor) relay(received os.Signal) {
	number, _ := received.(syscall.Signal)
	if number == syscall.SIGINT || number == syscall.SIGTERM {
		s.told = append(s.told, number)
		if number == syscall.SIGTERM {
			bringForward(&s.killAt, time.Now().Add(s.Grace))
		}
		// A signal that ended the command itself may arrive here after the news of that.
		if s.state.Exited && (time.Since(s.exitedAt) > signalLag || len(s.told) > 1) {
			s.cutShort = number
			bringForward(&s.termAt, time.Now())
		}
	}
	s.tree.forward(number)
}

// mayLackSignal reports whether the command's end looks like one that a signal has caused, of which we have yet to hear.
func (s *supervisor) mayLackSignal() bool {
	if s.state.Signal == syscall.SIGINT || s.state.Signal == syscall.SIGTERM {
		return s.failure == nil && !slices.Contains(s.told, s.state.Signal)
	}
	return s.HeedsStop && s.state.Status == 0 && len(s.told) == 0
}

func (s *supervisor) result() Result {
	lag := time.After(signalLag)
	for waiting := true; waiting && (len(s.signals) > 0 || s.mayLackSignal()); {
		select {
		case received := <-s.signals:
			if number, _ := received.(syscall.Signal); number == syscall.SIGINT || number == syscall.SIGTERM {
				s.told = append(s.told, number)
			}
		case <-lag:
			waiting = false
		}
	}
	result := Result{Status: s.state.Status, Fatal: s.cutShort}
	if len(s.told) > 0 {
		result.Told = s.told[len(s.told)-1]
	}
	if slices.Contains(s.told, s.state.Signal) {
		result.Fatal = s.state.Signal
	}
	return result
}

// bringForward sets a planned time, unless an earlier one is planned. It plans nothing for the past.
func bringForward(planned *time.Time, at time.Time) {
	if now := time.Now(); at.Before(now) {
		at = now
	}
	if planned.IsZero() || at.Before(*planned) {
		*planned = at
	}
}
