package partition

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/engine/event"
	"github.com/redfence/redfence/redlock"
)

const (
	// The pause before a function is called again doubles from the first of these to the second.
	firstRetry, longestRetry = 100 * time.Millisecond, 10 * time.Second
	// healthyRun is how long a call must last for the pauses to begin anew.
	healthyRun = time.Minute
)

// own calls the function for a partition again and again, until ctx ends or the lock cannot be had.
func (in *instance) own(ctx context.Context, partition int, lock *redlock.Lock) {
	var pause time.Duration
	for lock != nil {
		if pause = in.serve(ctx, partition, lock, pause); ctx.Err() != nil {
			return
		}
		// What the last call has sent may still arrive, and only a higher token makes a guard refuse it.
		// If the lock cannot be had again, the instance finds that it lacks a partition, and searches.
		lock, _ = in.client.TryAcquire(ctx, lock.Name(), in.opts...)
	}
}

// serve calls the function once, and releases the lock. If the function ends by itself, serve first
// waits out the pause that follows lastPause, and returns that.
func (in *instance) serve(ctx context.Context, partition int, lock *redlock.Lock,
	lastPause time.Duration,
) time.Duration {
	defer release(ctx, lock)
	held, stop := context.WithCancel(lock.Context())
	defer stop()
	defer context.AfterFunc(ctx, stop)()

	began := time.Now()
	var failure event.Event
	// Re-entering the lock gives a context that reads the clock, and so is right even straight after a pause.
	// It fails only if held has ended or the lock is lost.
	err := in.client.Do(held, lock.Name(), func(ctx context.Context, token fencing.Token) error {
		failure.Stack, failure.Err = in.call(ctx, partition, token)
		return nil
	})
	stopped := ctx.Err() != nil || lock.Context().Err() != nil
	if err != nil || (stopped && failure.Stack == "") {
		return lastPause
	}
	failure.Kind, failure.Count, failure.Wait = event.PartitionFailure, partition, firstRetry
	if time.Since(began) < healthyRun {
		failure.Wait = min(max(2*lastPause, firstRetry), longestRetry)
	}
	in.work.Report(ctx, failure)
	sleep(held, failure.Wait)
	return failure.Wait
}

// call turns a panic into an error with a stack, since the caller of Run has no way to recover it.
func (in *instance) call(ctx context.Context, partition int, token fencing.Token) (stack string, err error) {
	defer in.work.Own(ctx)()
	defer func() {
		if cause := recover(); cause != nil {
			stack, err = string(debug.Stack()), fmt.Errorf("panic: %v", cause)
		}
	}()
	return "", in.fn(ctx, partition, token)
}
