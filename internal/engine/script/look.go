package script

import (
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
)

// Look reads who holds the claim's key, and changes nothing.
type Look struct {
	Request
	OnReply func(master int, sight quorum.Sight, err error)
}

func (*Look) encode(b *Batch) { b.operation("look") }

func (l *Look) Deliver(master int, r Result) {
	value, err := r.vote()
	if value == codeOutsider {
		err = ErrOutsider
	}
	l.OnReply(master, quorum.Sight{Holder: field[string](value, 0), Left: time.Duration(field[int64](value, 1)) * time.Millisecond}, err)
}
