package measure

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/benchmarks/internal/contender"
	"github.com/redfence/redfence/internal/testbed/link"
)

// failover measures how long a standby waits for a leader that has vanished.
// That depends on when the leader last renewed, so several elections run at
// once, and their leaders vanish at even steps through one renewal period.
func (t *trial) failover(ctx context.Context) (Figures, error) {
	standby, err := t.open(ctx)
	if err != nil {
		return nil, err
	}
	defer time.AfterFunc(2*t.site.Lease+t.patience(), func() { _ = t.giveUp() }).Stop() // measure reports its error
	period, waits := t.site.Lease/3, make([]time.Duration, t.goroutines)
	var elections errgroup.Group
	for i := range waits {
		name := "election-" + strconv.Itoa(i)
		links, err := t.electBehindLinks(ctx, name)
		if err != nil {
			return nil, errors.Join(err, t.giveUp(), elections.Wait())
		}
		crashed := make(chan time.Time, 1)
		time.AfterFunc(period*time.Duration(2*i+1)/time.Duration(2*len(waits)), func() {
			crashed <- time.Now()
			for _, l := range links {
				l.Sever()
			}
		})
		elections.Go(func() error {
			lock, err := standby.(contender.Candidate).Campaign(ctx, name)
			elected := time.Now()
			waits[i] = elected.Sub(<-crashed)
			if err != nil {
				return err
			}
			for _, l := range links {
				l.Heal() // or the leader would be slow to close
			}
			if waits[i] < 0 {
				return errors.New("the standby was elected beside a live leader")
			}
			return lock.Release(ctx)
		})
	}
	if err := elections.Wait(); err != nil {
		return nil, err
	}
	slices.Sort(waits)
	return Figures{Failover: quantile(waits, 0.5)}, nil
}

// electBehindLinks makes a new client the leader, and returns all its links to the servers.
func (t *trial) electBehindLinks(ctx context.Context, name string) (links []*link.Link, err error) {
	var addrs []string
	for _, addr := range t.site.Addrs {
		l, err := link.New(addr)
		if err != nil {
			return nil, err
		}
		links, addrs, t.helpers = append(links, l), append(addrs, l.Addr()), append(t.helpers, l)
	}
	leader, err := t.openAt(ctx, addrs)
	if err == nil {
		_, err = leader.(contender.Candidate).Campaign(ctx, name)
	}
	return links, err
}
