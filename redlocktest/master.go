package redlocktest

import "github.com/redfence/redfence/internal/testbed"

// Master is one server of a Group. It keeps its address through every fault.
type Master struct {
	group  *Group
	server testbed.Master
}

// Kill ends the server at once, as a crash does. Its connections break, and new
// ones are refused.
func (m *Master) Kill() { m.group.check("kill a master", m.server.Kill()) }

// Restart kills the server if it runs, and returns when an empty one answers in
// its place. That one votes again a little over three seconds after a client
// meets it; [redlock.Client.Repair] waits for that.
func (m *Master) Restart() { m.group.check("restart a master", m.server.Restart(false)) }

// Freeze stops a running server from answering, as a stall or a partition does.
// Its connections stay open.
func (m *Master) Freeze() { m.group.check("freeze a master", m.server.Freeze()) }

// Resume lets a frozen server go on, with its data and all that it was sent
// meanwhile.
func (m *Master) Resume() { m.group.check("resume a master", m.server.Resume()) }
