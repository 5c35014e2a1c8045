package history

import (
	"crypto/sha256"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// separator stands between the events of a history.
const separator = "; "

// Outcome is how one history ended.
type Outcome struct {
	// History is the start and the events, in an operator's words.
	History string
	Failure *Failure
	end     *checkpoint
	state   [sha256.Size]byte
	// goesOn says that longer histories can be made of it.
	goesOn  bool
	themes  theme
	excused bool
}

// Level counts the histories of one length.
type Level struct {
	Histories int
	// States is how many of them ended in a new state, and Excused in how many the last event had an outcome that is excused.
	States, Excused int
	// Failures has the first history that reached each bad state, unless a beginning of it failed in the same way.
	Failures []Outcome
}

// Search plays histories. Bubble must run its argument in a synctest bubble of its own.
type Search struct {
	Bubble func(play func())
	judge  judge
	judged sync.Map // the *Failure of each state, or nil
}

// step plays one history. failed has the kinds of failure that its beginnings have shown.
type step struct {
	play   func() Outcome
	failed []Kind
}

// Explore plays every history of up to length events from starts, and reports each level.
func (s *Search) Explore(starts []Start, length int, report func(length int, level Level)) {
	var steps []step
	for _, start := range starts {
		steps = append(steps, step{play: func() Outcome { return s.play(func(w *world) { w.begin(start) }) }})
	}
	seen := map[[sha256.Size]byte]theme{}
	for n := 0; n <= length; n++ {
		var longer []step
		level := Level{Histories: len(steps)}
		for i, o := range inParallel(steps, n < length) {
			if o.excused {
				level.Excused++
			}
			// A state is extended by each theme once.
			themes := o.themes &^ seen[o.state]
			if themes == 0 {
				continue
			}
			if seen[o.state] == 0 {
				level.States++
			} else {
				o.Failure = nil
			}
			seen[o.state] |= themes
			// A bad state may lead to a worse one, so it is extended too.
			failed := steps[i].failed
			if o.Failure != nil && !slices.Contains(failed, o.Failure.Kind) {
				level.Failures, failed = append(level.Failures, o), append(slices.Clip(failed), o.Failure.Kind)
			}
			if o.goesOn && n < length {
				o.end.themes = themes
				longer = append(longer, s.successors(o.end, failed)...)
			}
		}
		report(n, level)
		steps = longer
	}
}

func inParallel(steps []step, keepEnds bool) []Outcome {
	outcomes := make([]Outcome, len(steps))
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, step := range steps {
		workers.Go(func() error {
			outcomes[i] = step.play()
			if !keepEnds {
				outcomes[i].end = nil
			}
			return nil
		})
	}
	_ = workers.Wait() // no worker returns an error
	return outcomes
}

func (s *Search) successors(c *checkpoint, failed []Kind) (steps []step) {
	for _, e := range c.next() {
		steps = append(steps, step{failed: failed, play: func() Outcome {
			return s.play(func(w *world) {
				w.restore(c)
				w.play(e)
			})
		}})
	}
	return steps
}

// Replay plays one history, which is given as an Outcome names it.
func (s *Search) Replay(history string) (o Outcome, err error) {
	parts := strings.Split(history, ";")
	for i, part := range parts {
		parts[i] = strings.Join(strings.Fields(part), " ")
	}
	at := slices.IndexFunc(Starts, func(start Start) bool { return start.String() == parts[0] })
	if at < 0 {
		return o, fmt.Errorf("%q is none of the starts: %v", parts[0], Starts)
	}
	o = s.play(func(w *world) { err = w.replay(Starts[at], parts[1:]) })
	return o, err
}

func (w *world) replay(start Start, names []string) error {
	w.begin(start)
	for _, name := range names {
		possible := w.checkpoint().next()
		at := slices.IndexFunc(possible, func(e event) bool { return e.name == name })
		if at < 0 {
			return fmt.Errorf("%q is not an event that can follow %q", name, w.events)
		}
		w.play(possible[at])
	}
	return nil
}

// play brings a new world to the end of a history, and judges that state unless it has been judged.
func (s *Search) play(history func(*world)) (o Outcome) {
	s.Bubble(func() {
		w := newWorld()
		defer w.end()
		history(w)
		end := w.checkpoint()
		o = Outcome{
			History: strings.Join(slices.Concat([]string{end.start.String()}, end.events), separator),
			Failure: w.failure, end: end, themes: end.themes, excused: w.excused, goesOn: end.held || end.start.holder == noHolder,
		}
		o.state = sha256.Sum256(fmt.Append(nil, end.fingerprint(), end.held, w.failure.kind()))
		if o.Failure != nil {
			return
		}
		if verdict, known := s.judged.Load(o.state); known {
			o.Failure = verdict.(*Failure)
			return
		}
		s.judge.judge(w, end)
		o.Failure = w.failure
		s.judged.Store(o.state, w.failure)
	})
	return o
}
