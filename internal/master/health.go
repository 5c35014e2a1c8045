package master

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/redfence/redfence/internal/quorum"
)

// noRun stands for the run_id of a master that does not allow INFO.
const noRun = "-"

// standing is what an answer shows of a master's membership.
type standing uint8

const (
	unchanged standing = iota
	member
	outsider
)

// health is what the client last saw of each master.
type health struct {
	config *Config
	names  []string

	twins    atomic.Pointer[error]
	allHeard chan struct{} // closed once every master has answered or failed

	telling sync.Mutex // keeps the calls of OnHealth in order; taken after mu

	mu     sync.Mutex
	seen   quorum.Set
	runs   []string
	causes []error // why each master does not vote
}

// heard records the answer to a batch. An empty run says nothing of who answered.
func (h *health) heard(master int, run string, shown standing) {
	h.answered(master, run, shown)
	if shown == outsider {
		h.config.OnOutsider()
	}
}

func (h *health) surveyed(master int, run string, isMember bool) {
	if isMember {
		h.answered(master, run, member)
	} else {
		h.answered(master, run, outsider)
	}
}

func (h *health) answered(master int, run string, shown standing) {
	h.mu.Lock()
	if run != "" && run != h.runs[master] {
		h.runs[master] = run
		h.findTwins()
	}
	var cause error
	if shown == outsider || shown == unchanged && errors.Is(h.causes[master], ErrOutsider) {
		cause = ErrOutsider
	}
	h.recordAndUnlock(master, cause)
}

func (h *health) failed(master int, cause error) {
	h.mu.Lock()
	h.runs[master] = "" // its address may lead elsewhere next time
	h.findTwins()
	h.recordAndUnlock(master, cause)
}

// recordAndUnlock tells of a move between voting, catching up and failing.
func (h *health) recordAndUnlock(master int, cause error) {
	before, first := h.causes[master], !h.seen.Has(master)
	h.causes[master] = cause
	h.seen |= quorum.Only(master)
	if first && h.seen == quorum.All(len(h.names)) {
		close(h.allHeard)
	}
	if !first && (before == nil) == (cause == nil) && errors.Is(before, ErrOutsider) == errors.Is(cause, ErrOutsider) {
		h.mu.Unlock()
		return
	}
	h.telling.Lock()
	defer h.telling.Unlock()
	h.mu.Unlock()
	h.config.OnHealth(h.names[master], cause)
}

func (h *health) findTwins() {
	for i, run := range h.runs {
		for j := range i {
			if run != "" && run != noRun && run == h.runs[j] {
				err := fmt.Errorf("masters %s and %s are the same server: list each master once", h.names[j], h.names[i])
				h.twins.Store(&err)
				return
			}
		}
	}
	h.twins.Store(nil)
}

func (h *health) cause(master int) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.causes[master]
}
