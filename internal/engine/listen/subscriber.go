package listen

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/engine/lane"
)

// subscriber is a session's side of one master.
type subscriber struct {
	*Subscriptions
	in    *session
	index int
}

// keep subscribes, and again after a pause whenever that fails, until ctx ends.
func (s subscriber) keep(ctx context.Context) {
	for pause := resubscribePause; ctx.Err() == nil; pause = min(2*pause, lane.Heartbeat) {
		if subscribed, err := s.subscribe(ctx); subscribed {
			pause = resubscribePause
		} else if redis.IsPermissionError(err) {
			pause = deniedPause
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// subscribe runs one subscription until it fails or ctx ends.
func (s subscriber) subscribe(ctx context.Context) (subscribed bool, err error) {
	channels := s.takeAll()
	if len(channels) == 0 {
		return false, nil
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	defer s.tellOfEnd()
	subscription := s.servers[s.index].Subscribe(ctx, channels)
	defer subscription.Close()
	// Only closing the subscription ends a Receive.
	defer context.AfterFunc(ctx, func() { _ = subscription.Close() })()
	s.crew.Start(func() {
		defer end()
		s.update(ctx, subscription)
	})
	return s.receive(ctx, subscription)
}

// receive passes on what a subscription gets until it fails.
func (s subscriber) receive(ctx context.Context, subscription *redis.PubSub) (subscribed bool, err error) {
	for asked := true; ; {
		patience := lane.Heartbeat
		if asked {
			patience = s.stall(s.index)
		}
		message, err := subscription.ReceiveTimeout(ctx, patience)
		if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() && !asked {
			// A dead connection is as quiet as a live one.
			if err = subscription.Ping(ctx); err == nil {
				asked = true
				continue
			}
		}
		if err != nil {
			return subscribed, err
		}
		asked = false
		switch message := message.(type) {
		case *redis.Subscription:
			subscribed = true
			for _, listener := range s.listenersOf(message.Channel) {
				listener.Subscribed(s.index, message.Kind == "subscribe")
			}
		case *redis.Message:
			for _, listener := range s.listenersOf(message.Channel) {
				listener.Heard(s.index, message.Payload)
			}
		}
	}
}

// update keeps a subscription to the wanted channels until it fails or ctx ends.
func (s subscriber) update(ctx context.Context, subscription *redis.PubSub) {
	for {
		added, removed := s.takeChanges()
		if len(added) > 0 && subscription.Subscribe(ctx, added...) != nil {
			return
		}
		if len(removed) > 0 && subscription.Unsubscribe(ctx, removed...) != nil {
			return
		}
		select {
		case <-s.in.changed[s.index]:
		case <-ctx.Done():
			return
		}
	}
}

func (s subscriber) listenersOf(channel string) []*Listener {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.in.listeners[channel]
}

func (s subscriber) tellOfEnd() {
	s.mu.Lock()
	all := slices.Concat(slices.Collect(maps.Values(s.in.listeners))...)
	s.mu.Unlock()
	for _, listener := range all {
		listener.Subscribed(s.index, false)
	}
}

// takeAll returns the channels for a new subscription.
func (s subscriber) takeAll() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.in.pending[s.index])
	return slices.Sorted(maps.Keys(s.in.listeners))
}

// takeChanges returns the channels that were added or removed since it last took any.
func (s subscriber) takeChanges() (added, removed []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, channel := range slices.Sorted(maps.Keys(s.in.pending[s.index])) {
		if _, wanted := s.in.listeners[channel]; wanted {
			added = append(added, channel)
		} else {
			removed = append(removed, channel)
		}
	}
	clear(s.in.pending[s.index])
	return added, removed
}
