// Package demo shows the lock at work on five masters of its own. Every line it
// prints is a result, and a result that breaks a promise ends it with an error.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/redlock"
)

const (
	masterCount = 5
	name        = "stock"
	longLease   = 10 * time.Second
	shortLease  = time.Second
	// patience ends a demo that cannot go on, since Acquire would wait for ever.
	patience = time.Minute
)

type demo struct {
	out        io.Writer
	group      *testbed.Group
	alice, bob *redlock.Client
	held       *redlock.Lock // Alice's first lock
	guard      fencing.Memory
	stock      int
}

// Run starts masters on backend, tells the story to out, and stops them.
func Run(ctx context.Context, backend testbed.Backend, out io.Writer) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	d := &demo{out: out, stock: 100}
	if d.group, err = testbed.Start(ctx, backend, masterCount, testbed.Config{}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.group.Close()) }()
	// These servers have only just started, so the founding need not wait for holders of an earlier group.
	newServers := engine.Option[redlock.Option](func(c *engine.Config) { c.NewServers = true })
	if d.alice, err = redlock.Dial(ctx, d.group.Addrs(), newServers); err != nil {
		return err
	}
	defer d.alice.Close()
	if d.bob, err = redlock.Dial(ctx, d.group.Addrs()); err != nil {
		return err
	}
	defer d.bob.Close()

	for i, scene := range []struct {
		title string
		play  func(context.Context) error
	}{
		{"Five independent masters", d.formGroup},
		{"One holder at a time", d.excludeRival},
		{"Two masters die", d.loseMinority},
		{"A holder stalls past its lease", d.fenceStaleHolder},
	} {
		fmt.Fprintf(out, "%d. %s\n", i+1, scene.title)
		if err := scene.play(ctx); err != nil {
			return fmt.Errorf("the demo failed at step %d: %w", i+1, err)
		}
		fmt.Fprintln(out)
	}
	_, err = fmt.Fprintf(out, "The stock is %d. The late write never reached it.\n", d.stock)
	return err
}

func (d *demo) formGroup(ctx context.Context) error {
	if d.group.Backend == testbed.Embedded.Name() {
		d.say("They are embedded imitations (miniredis). With redis-server on PATH they are real.")
	} else {
		d.say("They are Redis server %s.", d.group.Backend)
	}
	if err := d.alice.Repair(ctx); err != nil {
		return err
	}
	return d.showMasters(ctx)
}

func (d *demo) excludeRival(ctx context.Context) (err error) {
	if d.held, err = d.acquire(ctx, "Alice", d.alice, redlock.WithTTL(longLease)); err != nil {
		return err
	}
	if err := d.awaitEveryMaster(ctx); err != nil {
		return err
	}
	_, err = d.bob.TryAcquire(ctx, name)
	if !errors.Is(err, redlock.ErrHeld) {
		return unexpected("Bob should have been refused", err)
	}
	d.say("Bob is refused: %v", err)
	return nil
}

// awaitEveryMaster keeps Bob's attempt from getting to a slow master before
// Alice's, which would leave her too few to renew on when two have died.
func (d *demo) awaitEveryMaster(ctx context.Context) error {
	for {
		info, err := d.alice.Inspect(ctx, name)
		if err != nil || len(info.Masters) == masterCount {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}

func (d *demo) loseMinority(ctx context.Context) error {
	for _, master := range d.group.Masters[:2] {
		if err := master.Kill(); err != nil {
			return err
		}
	}
	if err := d.showMasters(ctx); err != nil {
		return err
	}
	if err := d.held.Extend(ctx, longLease); err != nil {
		return err
	}
	d.say("Alice renews on the masters that are left: valid for %v", d.held.Validity().Truncate(time.Millisecond))
	return d.writeAndRelease(ctx, d.held, 90)
}

func (d *demo) fenceStaleHolder(ctx context.Context) error {
	stale, err := d.acquire(ctx, "Bob", d.bob, redlock.WithTTL(shortLease), redlock.WithoutRenewal())
	if err != nil {
		return err
	}
	stalled := time.Now()
	<-stale.Context().Done()
	d.say("Bob stalls for %v: %v", time.Since(stalled).Truncate(time.Millisecond), context.Cause(stale.Context()))
	fresh, err := d.acquire(ctx, "Alice", d.alice, redlock.WithTTL(longLease))
	if err != nil {
		return err
	}
	if err := d.writeAndRelease(ctx, fresh, 75); err != nil {
		return err
	}
	const lateValue = 89
	err = d.write(ctx, stale.Token(), lateValue)
	if !errors.Is(err, fencing.ErrStale) {
		return unexpected("the guard should have rejected Bob", err)
	}
	d.say("Bob wakes and writes stock = %d. The guard rejects it:", lateValue)
	d.say("  %v", err)
	return nil
}

func (d *demo) showMasters(ctx context.Context) error {
	statuses, err := d.alice.Status(ctx)
	for _, status := range statuses {
		d.say("%s  %s", status.Addr, status.State)
	}
	return err
}

func (d *demo) acquire(ctx context.Context, who string, client *redlock.Client, opts ...redlock.LockOption) (*redlock.Lock, error) {
	lock, err := client.Acquire(ctx, name, opts...)
	if err == nil {
		d.say("%s locks %q: token %d, valid for %v", who, name, lock.Token(), lock.Validity().Truncate(time.Millisecond))
	}
	return lock, err
}

func (d *demo) writeAndRelease(ctx context.Context, lock *redlock.Lock, stock int) error {
	if err := errors.Join(d.write(ctx, lock.Token(), stock), lock.Release(ctx)); err != nil {
		return err
	}
	d.say("Alice writes stock = %d through the guard, and releases the lock", d.stock)
	return nil
}

func (d *demo) write(ctx context.Context, token fencing.Token, stock int) error {
	return d.guard.Do(ctx, name, token, func(context.Context) error {
		d.stock = stock
		return nil
	})
}

func (d *demo) say(format string, args ...any) { fmt.Fprintf(d.out, "   "+format+"\n", args...) }

func unexpected(expectation string, err error) error {
	return errors.Join(errors.New(expectation), err)
}
