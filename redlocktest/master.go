package redlocktest

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/testbed"
)

// Master is one server of a Group. It keeps its address through every fault.
type Master struct {
	group  *Group
	server testbed.Master
	// stay is the nonce that the founding gave it.
	stay                      string
	restarted, killed, frozen atomic.Bool
}

// Kill ends the server at once, as a crash does. Its connections break, and new
// ones are refused.
func (m *Master) Kill() {
	m.killed.Store(true)
	m.group.check("kill a master", m.server.Kill())
}

// Restart kills the server if it runs, and returns when an empty one answers in
// its place. That one votes again a little over three seconds after a client
// meets it; [redlock.Client.Repair] waits for that.
func (m *Master) Restart() {
	m.restarted.Store(true)
	m.group.check("restart a master", m.server.Restart(false))
}

// Freeze stops a running server from answering, as a stall or a partition does.
// Its connections stay open.
func (m *Master) Freeze() {
	m.frozen.Store(true)
	m.group.check("freeze a master", m.server.Freeze())
}

// Resume lets a frozen server go on, with its data and all that it was sent
// meanwhile.
func (m *Master) Resume() {
	m.group.check("resume a master", m.server.Resume())
	m.frozen.Store(false)
}

// hasLostData asks the server if it can answer, since a test may have flushed it through its address.
func (m *Master) hasLostData() bool {
	if restarted := m.restarted.Load(); restarted || m.killed.Load() || m.frozen.Load() {
		return restarted
	}
	stay, err := m.readStay(context.Background())
	return err != nil || stay != m.stay
}

func (m *Master) readStay(ctx context.Context) (string, error) {
	client := redis.NewClient(&redis.Options{Addr: m.server.Addr(), MaxRetries: -1, DialerRetries: 1})
	defer client.Close()
	stay, err := client.HGet(ctx, m.group.stateKey, "nonce").Result()
	if errors.Is(err, redis.Nil) {
		return "", nil
	}
	return stay, err
}
