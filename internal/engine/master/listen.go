package master

import (
	"context"
	"errors"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/engine/lane"
)

// Pauses before subscribing again: a lost connection may be back soon, a
// denied channel will not be.
const (
	resubscribePause = 100 * time.Millisecond
	deniedPause      = 10 * time.Second
)

// Listener hears of a channel. Its methods must not block.
type Listener interface {
	// Subscribed says that the subscription on master began or ended. Messages
	// from before it began are lost.
	Subscribed(master int, live bool)
	// Woken says that a key, or a slot of it, is free on master, and that it is waiter's turn there.
	Woken(master int, waiter string, slot int)
}

// WakeChannel is where this client's waiters are woken.
func (g *Links) WakeChannel() string { return g.Layout().Channel(g.config.ClientID) }

// Listen keeps one subscription on each master until ctx ends.
func (g *Links) Listen(ctx context.Context, channel string, listener Listener) {
	g.keepSubscribed(ctx, func(master int) (subscribed bool, err error) {
		defer listener.Subscribed(master, false)
		subscription := g.servers[master].given.client.Subscribe(ctx, channel)
		return g.receive(ctx, master, subscription, func(message any) {
			switch message := message.(type) {
			case *redis.Subscription:
				listener.Subscribed(master, message.Count > 0)
			case *redis.Message:
				waiter, number, _ := strings.Cut(message.Payload, " ")
				// The slot is 0 if the message names none.
				slot, _ := strconv.Atoi(number)
				listener.Woken(master, waiter, slot)
			}
		})
	})
}

// keepSubscribed calls listen for each master, and again after a pause whenever it returns, until ctx ends.
func (g *Links) keepSubscribed(ctx context.Context, listen func(master int) (subscribed bool, err error)) {
	for i := range g.lanes {
		g.start(func() {
			for pause := resubscribePause; ctx.Err() == nil; pause = min(2*pause, lane.Heartbeat) {
				if subscribed, err := listen(i); subscribed {
					pause = resubscribePause
				} else if err != nil && Answered(err) && strings.Contains(err.Error(), "NOPERM") {
					pause = deniedPause
				}
				select {
				case <-time.After(pause):
				case <-ctx.Done():
				}
			}
		})
	}
}

// receive passes on what a subscription gets until it fails or ctx ends, and then
// closes it.
func (g *Links) receive(ctx context.Context, master int, subscription *redis.PubSub, hear func(message any)) (subscribed bool, err error) {
	defer subscription.Close()
	// Only closing the subscription ends a Receive.
	stop := context.AfterFunc(ctx, func() { _ = subscription.Close() })
	defer stop()
	for asked := true; ; {
		patience := lane.Heartbeat
		if asked {
			patience = g.stall(master)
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
		_, confirmed := message.(*redis.Subscription)
		asked, subscribed = false, subscribed || confirmed
		hear(message)
	}
}
