package record

import (
	"encoding/json"
	"errors"
	"slices"
)

// Remembered is how many due times a job remembers as done, and how old one may get before it is given up.
const Remembered = 64

// Done is the due times that are not to run again: those that Once has started, and those that have succeeded.
//
// The promise Jobs rests on it. A time leaves Times only by an operator's hand, or by
// falling below the line, and nothing below the line counts as free.
type Done struct {
	// Times has the latest of them, in order.
	Times []Time
	// Line is above every time that has been dropped. It is nil if none has.
	Line *Time
}

// Has reports whether due is among the times that are remembered.
func (d Done) Has(due Time) bool {
	_, found := slices.BinarySearch(d.Times, due)
	return found
}

// IsTooOld reports whether nothing can be said of due, because it may have been dropped or would be at once.
func (d Done) IsTooOld(due Time) bool {
	return (d.Line != nil && due < *d.Line) || (len(d.Times) >= Remembered && due < d.Times[0])
}

func (d *Done) add(due Time) {
	at, found := slices.BinarySearch(d.Times, due)
	if found || (d.Line != nil && due < *d.Line) {
		return
	}
	if d.Times = slices.Insert(d.Times, at, due); len(d.Times) > Remembered {
		d.raiseLine(d.Times[0] + 1)
	}
}

func (d *Done) raiseLine(line Time) {
	if d.Line == nil || *d.Line < line {
		d.Line, d.Times = &line, slices.DeleteFunc(d.Times, func(due Time) bool { return due < line })
	}
}

func (d *Done) remove(due Time) {
	d.Times = slices.DeleteFunc(d.Times, func(other Time) bool { return other == due })
}

// forget frees the times from the given one on, and returns those that it had. The line stays, or comes down to from.
func (d *Done) forget(from Time) (forgotten []Time) {
	at, _ := slices.BinarySearch(d.Times, from)
	if d.Times, forgotten = slices.Clip(d.Times[:at]), d.Times[at:]; d.Line != nil && *d.Line > from {
		d.Line = &from
	}
	return forgotten
}

// IsZero leaves it out of the JSON of a job that has yet to run.
func (d Done) IsZero() bool { return len(d.Times) == 0 && d.Line == nil }

// storedDone has the times as series, since a schedule mostly spaces them evenly.
type storedDone struct {
	Series []series `json:"series,omitempty"`
	Line   *Time    `json:"line,omitempty"`
}

type series struct {
	First Time `json:"first"`
	// More is how many times follow the first, each Step after the last.
	More int  `json:"more,omitempty"`
	Step Time `json:"step,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (d Done) MarshalJSON() ([]byte, error) {
	stored := storedDone{Line: d.Line}
	for rest := d.Times; len(rest) > 0; {
		s := series{First: rest[0]}
		for s.More+1 < len(rest) && rest[s.More+1]-rest[s.More] == rest[1]-rest[0] {
			s.More, s.Step = s.More+1, rest[1]-rest[0]
		}
		stored.Series, rest = append(stored.Series, s), rest[s.More+1:]
	}
	return json.Marshal(stored)
}

// UnmarshalJSON implements json.Unmarshaler.
func (d *Done) UnmarshalJSON(text []byte) error {
	var stored storedDone
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	*d = Done{Line: stored.Line}
	for _, s := range stored.Series {
		if s.More >= Remembered {
			return errors.New("a series is too long")
		}
		for i := range Time(s.More + 1) {
			d.Times = append(d.Times, s.First+i*s.Step)
		}
	}
	return nil
}
