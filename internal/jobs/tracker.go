package jobs

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/event"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/jobs/record"
)

// tracker is one caller's side of a job's record. It remembers the latest version that it has seen.
type tracker struct {
	group      *engine.Group
	name       string
	clockError time.Duration // as in Service

	mu sync.Mutex
	// known is kept as text, so that each use has a copy of its own.
	known  string
	ballot int64
}

// state is a record, and the time at which it was read.
type state struct {
	record.Record
	clock  record.Clock
	readAt time.Time
	// stored is the register that it is from.
	stored engine.Register
}

// needsWrite reports whether the record differs from what the masters have.
func (s *state) needsWrite() bool { return s.String() != s.stored.Value }

// stateOf parses a register.
func stateOf(name string, stored engine.Register, clockError time.Duration) (s state, err error) {
	if s.Record, err = record.Parse(stored.Value); err != nil {
		return s, fmt.Errorf("redlock: %q: %w", name, err)
	}
	s.stored, s.readAt = stored, time.Now()
	s.readClock(clockError)
	return s, nil
}

func (s *state) readClock(clockError time.Duration) {
	now := record.At(s.readAt)
	s.clock = s.Clock(now.Add(clockError), now.Add(s.stored.Skew))
}

// mended is stateOf with what Redis has lost of the version that the tracker knows.
func (t *tracker) mended(stored engine.Register) (state, error) {
	s, err := stateOf(t.name, stored, t.clockError)
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil && t.ballot != 0 && t.ballot != stored.Ballot {
		known, _ := record.Parse(t.known) // which has been parsed before
		s.Record = record.Mend(record.Version{Record: s.Record, Ballot: stored.Ballot}, record.Version{Record: known, Ballot: t.ballot})
		s.readClock(t.clockError)
	}
	return s, err
}

// remember takes only a version that is final. Any other may yet be dropped, which would look like a loss.
func (t *tracker) remember(stored engine.Register) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if stored.Final && stored.Ballot > t.ballot {
		t.known, t.ballot = stored.Value, stored.Ballot
	}
}

// knownBallot is that of the latest version that the tracker has seen.
func (t *tracker) knownBallot() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ballot
}

// look returns the record, and writes only if Redis has lost some of it.
func (t *tracker) look(ctx context.Context) (state, error) {
	stored, err := t.group.ReadRegister(ctx, t.name)
	if err != nil {
		return state{}, err
	}
	s, err := t.mended(stored)
	if err != nil {
		return s, err
	}
	if s.needsWrite() {
		return t.change(ctx, func(*state) (record.News, error) { return record.News{}, nil })
	}
	t.remember(stored)
	return s, nil
}

// change applies edit to the latest record, and tells of its news once that is written. edit may be called
// again, even with a record that has its own change in it, since a write can succeed and not be known to.
// An error of edit is returned once the record that it has left is final.
func (t *tracker) change(ctx context.Context, edit func(*state) (record.News, error)) (state, error) {
	var s state
	var news record.News
	var refusal error
	written, err := t.group.ChangeRegister(ctx, t.name, t.knownBallot(), func(stored engine.Register, ballot int64) (_ string, err error) {
		if s, err = t.mended(stored); err != nil {
			return "", err
		}
		existed := s.Exists()
		var latest record.News
		if latest, refusal = edit(&s); !reflect.ValueOf(latest).IsZero() {
			news = latest
		}
		if existed && s.Exists() && s.needsWrite() {
			s.Touch(s.clock)
		}
		if s.Exists() && stored.Ballot <= stored.Floor && (s.needsWrite() || !stored.Final) {
			s.Gap = record.Gap{From: stored.Ballot, To: ballot}
		}
		return s.String(), nil
	})
	if err != nil {
		return s, err
	}
	s.stored = written
	t.remember(written)
	t.tell(ctx, news)
	return s, refusal
}

func (t *tracker) tell(ctx context.Context, news record.News) {
	if news.Began != 0 {
		t.report(ctx, event.Event{Kind: event.JobBegun, Due: news.Began.Time()})
	}
	for _, run := range news.Crashed {
		t.report(ctx, event.Event{Kind: event.JobFailure, Due: run.Due.Time(), Count: run.Tries, Detail: run.Error})
	}
	if news.GivenUp > 0 {
		t.report(ctx, event.Event{Kind: event.JobGivenUp, Count: news.GivenUp})
	}
	if news.Superseded > 0 {
		t.report(ctx, event.Event{Kind: event.JobSuperseded, Count: news.Superseded})
	}
}

func (t *tracker) report(ctx context.Context, e event.Event) {
	e.Name, e.Start = t.name, time.Now()
	t.group.Report(ctx, e)
}

// sleep returns early, with an error, when ctx ends or the client is closed. reason is why the caller waits, if anything is.
func (t *tracker) sleep(ctx context.Context, d time.Duration, reason error) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return round.Interrupted(ctx, reason)
	case <-t.group.Closed():
		return round.ErrClosed
	}
}

// beside runs work on a goroutine until stop is called, which waits for it.
func beside(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var done sync.WaitGroup
	done.Go(func() { work(ctx) })
	return func() {
		cancel()
		done.Wait()
	}
}
