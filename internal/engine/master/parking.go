package master

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/engine/script"
)

const (
	// spotsPerMaster is the most connections on which a group parks calls at one master.
	spotsPerMaster = 4
	// parkingPause is how long nothing is parked at a master where that has failed or was refused.
	parkingPause = 30 * time.Second
)

var errOtherServer = errors.New("a parked call reached another server than the lane does")

// Parking has the connections on which calls wait at one master. They are our own,
// so a call that waits takes nothing from the user's pool, and can be cut short.
type Parking struct {
	server   *Server
	free     chan *Spot
	failedAt atomic.Pointer[time.Time]
}

// Spot is one connection of a Parking. It is dialled at its first use.
type Spot struct {
	parking *Parking
	client  *redis.Client
	hangUp  context.CancelFunc // closes client
}

// NewParking sends nothing.
func NewParking(s *Server) *Parking {
	p := &Parking{server: s, free: make(chan *Spot, spotsPerMaster)}
	for range spotsPerMaster {
		p.free <- &Spot{parking: p}
	}
	return p
}

// Take returns a spot, which the caller gives back with Leave. It returns nil if none is free, and for a master
// whose calls need more than a plain connection: a Cluster, a detour, a new dial, or INFO beside the script.
func (p *Parking) Take() *Spot {
	s := p.server
	if _, plain := s.given.kind.(*redis.Client); !plain || s.current() != s.given {
		return nil
	}
	if s.Doubted.Load() || s.identity.Load() != nil {
		return nil
	}
	if failedAt := p.failedAt.Load(); failedAt != nil && time.Since(*failedAt) < parkingPause {
		return nil
	}
	select {
	case spot := <-p.free:
		return spot
	default:
		return nil
	}
}

// Leave gives the spot back.
func (s *Spot) Leave() { s.parking.free <- s }

// ParkedCall is a call of a script that runs once one of Lists has an item, or after Wait.
type ParkedCall struct {
	Command script.Command
	Lists   [2]string
	Wait    time.Duration
	// GiveUpAt is when the connection is closed, if there is no reply.
	GiveUpAt time.Time
	// Run is the identity of the server that the lane reaches.
	Run string
}

// Run sends a blocking pop with the script behind it, once. The answer is never Fresh.
func (s *Spot) Run(call ParkedCall) (Answer, error) {
	server := s.parking.server
	ctx := server.crew.Context()
	if s.client == nil {
		client := newDetour(server.given.kind.(*redis.Client).Options(), "")
		open, hangUp := context.WithCancel(ctx)
		context.AfterFunc(open, func() { _ = client.Close() }) // a call on it reports the failure
		s.client, s.hangUp = client, hangUp
	}
	limit := time.AfterFunc(time.Until(call.GiveUpAt), s.hangUp)

	pop := redis.NewCmd(ctx, "blpop", call.Lists[0], call.Lists[1], strconv.FormatFloat(call.Wait.Seconds(), 'f', 3, 64))
	cmd := redis.NewCmd(ctx, call.Command.ByHash(&noIdentity)...)
	pipe := s.client.Pipeline()
	// These only queue the commands, so they cannot fail.
	_, _ = pipe.Process(ctx, sentOnce{pop}), pipe.Process(ctx, sentOnce{cmd})
	_, _ = pipe.Exec(ctx) // each command has its own error

	a, err := answerOf(call.Command, cmd)
	if err == nil && a.run() != call.Run {
		// The connection may have outlasted a failover. Its replies would have the view go back and forth.
		err = errOtherServer
	}
	// If only the pop was refused, the script has run at once, and its answer is as good as any.
	if refused := pop.Err() != nil && !errors.Is(pop.Err(), redis.Nil); !limit.Stop() || refused || err != nil {
		s.parking.failedAt.Store(new(time.Now()))
		s.hangUp()
		s.client = nil
	}
	return a, err
}

func answerOf(command script.Command, cmd *redis.Cmd) (Answer, error) {
	value, err := cmd.Result()
	if err != nil {
		return Answer{}, Explain(translate(err))
	}
	return parseAnswer(command, value)
}
