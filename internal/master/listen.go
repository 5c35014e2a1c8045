package master

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

// Pauses before subscribing again: a lost connection may be back soon, a
// denied channel will not be.
const (
	resubscribePause = 500 * time.Millisecond
	deniedPause      = 10 * time.Second
)

// Listener hears of a client's channel. Its methods must not block.
type Listener interface {
	// Subscribed says that the subscription on master began or ended. Messages
	// from before it began are lost.
	Subscribed(master int, live bool)
	// Woken says that a key is free on master, and waiter is first in line there.
	Woken(master int, waiter string)
}

// Listen keeps one subscription on each master until ctx ends.
func (g *Group) Listen(ctx context.Context, listener Listener) {
	for _, l := range g.lanes {
		l.start(func() {
			for ctx.Err() == nil {
				err := l.listen(ctx, listener)
				listener.Subscribed(l.index, false)
				pause := resubscribePause
				if refusal := redis.Error(nil); errors.As(err, &refusal) {
					pause = deniedPause
				}
				_ = g.Sleep(ctx, pause) // the loop checks ctx
			}
		})
	}
}

func (l *lane) listen(ctx context.Context, listener Listener) error {
	subscription := l.client.Subscribe(ctx, l.group.layout.Channel(l.group.clientID))
	defer subscription.Close()
	// Only closing the subscription ends a Receive.
	stop := context.AfterFunc(ctx, func() { _ = subscription.Close() })
	defer stop()
	for {
		message, err := subscription.Receive(ctx)
		if err != nil {
			return err
		}
		switch message := message.(type) {
		case *redis.Subscription:
			listener.Subscribed(l.index, message.Count > 0)
		case *redis.Message:
			listener.Woken(l.index, message.Payload)
		}
	}
}
