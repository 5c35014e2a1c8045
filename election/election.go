// Package election chooses one leader among processes that share a group of
// masters. A leader is the holder of a lock, and its term is that lock's token:
// pass the term to a guard from package fencing, which then refuses a leader
// that was paused or cut off.
package election

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/inspect"
	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/internal/ownership"
	"github.com/redfence/redfence/redlock"
)

// defaultLease is how long the others wait for a leader that has crashed.
const defaultLease = 10 * time.Second

// Leader is who leads, or zero if no one does.
type Leader struct {
	ID   string
	Term fencing.Token
}

// Run campaigns for name as id, calls lead while this process leads, and
// campaigns again after a loss. It returns ctx's error when ctx ends, or lead's
// result if lead returns while it still leads. An error from lead is also logged.
// This process is then no candidate, so call Run in a loop if lead can fail for
// a passing reason, such as a restart of its database.
//
// lead's context ends when ctx does or the lease is lost. After ctx has ended
// the lease is kept until lead returns, so the next leader starts only then.
// The lease is 10 seconds unless opts has redlock.WithTTL. The lock's label is
// id, which has up to 256 bytes.
func Run(ctx context.Context, c *redlock.Client, name, id string, lead func(context.Context, fencing.Token) error, opts ...redlock.LockOption) error {
	opts = append(append([]redlock.LockOption{redlock.WithTTL(defaultLease)}, opts...), func(o *lockopt.Options) { o.Label, o.Leads = id, true })
	switch o, err := lockopt.Resolve(opts); {
	case err != nil:
		return err
	case !o.Exclusive():
		return errors.New("election: there is one leader, so its lock cannot be shared or limited")
	case id == "":
		return errors.New("election: the id is empty")
	case lead == nil:
		return errors.New("election: the function is nil")
	}
	work, err := ownership.Begin(ctx, (*engine.Client)(c), name, 1)
	if err != nil {
		return err
	}
	var failure error
	defer func() { work.End(ctx, failure) }()
	err = campaign(ctx, c, name, func(ctx context.Context, term fencing.Token) error {
		defer work.Own(ctx)()
		return lead(ctx, term)
	}, opts)
	if ctx.Err() == nil && !errors.Is(err, redlock.ErrClosed) {
		failure = err
	}
	return err
}

func campaign(ctx context.Context, c *redlock.Client, name string,
	lead func(context.Context, fencing.Token) error, opts []redlock.LockOption,
) error {
	for {
		// lead's result is kept apart from that of Do, since it may tell of the loss of some other lock.
		var result error
		// The cause of ctx's end may tell of such a loss too, so a loss counts only if lead has run.
		var led bool
		err := c.Do(ctx, name, func(ctx context.Context, term fencing.Token) error {
			led, result = true, lead(ctx, term)
			return nil
		}, opts...)
		switch {
		case err == nil:
			return cmp.Or(result, ctx.Err())
		case !led || !errors.Is(err, redlock.ErrLost) || errors.Is(err, redlock.ErrClosed):
			return err
		}
	}
}

// Observe sends the leader of name now and at each change, and the zero Leader
// while there is none. While the masters cannot say, the last leader stands
// until its lease would have ended. The term never goes back, but a very short
// one can be missed. The channel is closed when ctx ends or c is closed, and at
// once if name cannot name a lock.
//
// A reader that falls behind gets only the latest leader, and holds up no one.
// A client's observers share their connections, and the observers of one name
// share the requests that ask for its leader: about one a second, and more under
// a lease shorter than two seconds. The client has one subscription on each master,
// or up to sixteen on a Cluster.
//
// An observer that hears from only some masters, and finds that they disagree, can
// be wrong for longer. A new one may show a leader that has resigned until its key
// expires, and a withdrawn leader stays hidden until a majority shows it.
//
// What it sends may be out of date on arrival. Use it to route or to display,
// and never to decide that a process may act.
func Observe(ctx context.Context, c *redlock.Client, name string) <-chan Leader {
	leaders := make(chan Leader, 1)
	go func() {
		defer close(leaders)
		out := outbox{leaders: leaders}
		var highest fencing.Token
		inspect.Observe(ctx, (*engine.Client)(c), name, func(holder script.Holder) {
			var leader Leader
			// A master that lags can still show an earlier leader.
			if term := fencing.Token(holder.Term()); term >= max(highest, 1) {
				leader, highest = Leader{ID: holder.Label, Term: term}, term
			}
			out.put(leader)
		})
	}()
	return leaders
}
