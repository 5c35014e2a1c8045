package simulation

import (
	"context"
	"slices"
	"time"

	"github.com/redfence/redfence/internal/quorum"
)

// Flaw is a deliberate fault in the simulated masters or clients. That the
// simulation finds each one shows that its schedules and checks have teeth.
type Flaw string

const (
	// Sound is the protocol as it is.
	Sound Flaw = ""
	// NoSecondRound takes the highest counter of the first majority as the token.
	NoSecondRound Flaw = "no-second-round"
	// VoteWithoutMoving counts a master whose counter is already at or past the token.
	VoteWithoutMoving Flaw = "vote-without-moving"
	// NoWait lets a master rejoin while rounds that counted its old vote still run.
	NoWait Flaw = "no-wait"
	// NoLockCopy admits a master without the live locks.
	NoLockCopy Flaw = "no-lock-copy"
	// ReusedID gives all attempts of a client one id.
	ReusedID Flaw = "reused-id"
	// LateCopy lets a copy overwrite keys after the master was admitted.
	LateCopy Flaw = "late-copy"
	// NoSecondRead founds a group on what a survey showed before the marks.
	NoSecondRead Flaw = "no-second-read"
	// ShortRecover recovers a group without waiting for its longest lease.
	ShortRecover Flaw = "short-recover"
	// NoFloor restarts the counters of a group without the clock.
	NoFloor Flaw = "no-floor"
	// NoRecordCopy admits a master without the jobs' histories.
	NoRecordCopy Flaw = "no-record-copy"
)

// spoiled puts a flaw between quorum.Repair and its masters.
type spoiled struct {
	quorum.Masters
	flaw  Flaw
	first []quorum.Status // a blank survey, to give again in place of the next
}

func (f Flaw) spoil(masters quorum.Masters) quorum.Masters {
	if f == Sound {
		return masters
	}
	return &spoiled{Masters: masters, flaw: f}
}

func (s *spoiled) Survey(ctx context.Context, await quorum.Set) []quorum.Status {
	if again := s.first; again != nil {
		s.first = nil
		return again
	}
	statuses := s.Masters.Survey(ctx, await)
	for i := range statuses {
		if s.flaw == NoWait {
			statuses[i].MarkAge += quorum.RoundLimit + time.Second
		}
		if s.flaw == ShortRecover {
			statuses[i].MaxTTL = 0
		}
	}
	if s.flaw == NoSecondRead && blank(statuses) {
		s.first = slices.Clone(statuses)
	}
	return statuses
}

func (s *spoiled) Mark(ctx context.Context, master int) quorum.Status {
	status := s.Masters.Mark(ctx, master)
	if s.first == nil {
		return status
	}
	s.first[master].Nonce = status.Nonce
	return s.first[master]
}

func (s *spoiled) Merge(ctx context.Context, target quorum.Ref, page quorum.Page) error {
	if s.flaw == NoLockCopy {
		page.Leases = nil
	}
	if s.flaw == NoRecordCopy {
		page.Records = nil
	}
	return s.Masters.Merge(ctx, target, page)
}

func (s *spoiled) Clock() int64 {
	if s.flaw == NoFloor {
		return 0
	}
	return s.Masters.Clock()
}

func mergeEvenIfLate(m *master, target quorum.Ref, page quorum.Page) error {
	switch {
	case m.matches(target):
		m.merge(page)
	case m.member():
		for _, lease := range page.Leases {
			m.set(nameOf(lease.Key), lease.Holder, lease.Left)
		}
	default:
		return quorum.ErrMoved
	}
	return nil
}
