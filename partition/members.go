package partition

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/redfence/redfence/redlock"
)

const (
	// knockLength is long enough for every member to look once.
	knockLength = lookInterval * 3 / 2
	// rereadInterval bounds how long a member that missed a knock goes by an old list.
	rereadInterval = time.Minute
)

// members is an instance's place among the readers of NAME/members, and what it knows of the others.
//
// Listing the readers costs a master much more than counting them, so a member lists them when their number
// changes. That would miss one instance taking another's place. A newcomer therefore knocks: it holds the lock a
// second time for a moment. The count cannot equal the old one both during the knock and after it.
type members struct {
	*instance
	id           string // the label of place; a knock has none
	place, knock *redlock.Lock
	knockEnds    time.Time

	readers []redlock.Info // oldest first
	readAt  time.Time
}

func (in *instance) join(ctx context.Context) (*members, error) {
	m := &members{instance: in, id: rand.Text()}
	// The place ends a little sooner than the partitions, so that the others are ready to take those after a crash.
	name, lease := in.name+membersSuffix, redlock.WithTTL(in.lease-in.lease/10)
	var err error
	if m.place, err = in.client.Acquire(ctx, name, redlock.Shared(), lease, redlock.WithLabel(m.id)); err != nil {
		return nil, err
	}
	if m.knock, err = in.client.Acquire(ctx, name, redlock.Shared(), lease); err != nil {
		m.leave(ctx)
		return nil, err
	}
	m.knockEnds = time.Now().Add(knockLength)
	return m, nil
}

func (m *members) leave(ctx context.Context) { release(ctx, m.place, m.knock) }

// share is how many partitions this instance should have. It is not known while the masters do not show its place.
func (m *members) share(ctx context.Context) (share int, known bool) {
	if m.knock != nil && time.Now().After(m.knockEnds) {
		release(ctx, m.knock)
		m.knock = nil
	}
	count, err := m.client.Inspect(ctx, m.place.Name())
	if err == nil && (count.Readers != len(m.readers) || time.Since(m.readAt) > rereadInterval) {
		m.readers, err = m.client.Holders(ctx, m.place.Name())
		m.readAt = time.Now()
	}
	var ids []string
	for _, reader := range m.readers {
		if reader.Holder.Label != "" {
			ids = append(ids, reader.Holder.Label)
		}
	}
	rank := slices.Index(ids, m.id)
	if err != nil || rank < 0 {
		m.readers = nil
		return 0, false
	}
	return shareOf(m.n, rank, len(ids)), true
}

// shareOf divides n partitions among so many members, and gives what is left over to the oldest. A join then
// raises no other member's share, and a departure lowers none, so only as many partitions move as must.
func shareOf(n, rank, members int) int {
	if rank < n%members {
		return n/members + 1
	}
	return n / members
}
