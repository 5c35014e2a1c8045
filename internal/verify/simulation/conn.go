package simulation

import (
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/redfence/redfence/internal/testbed"
)

// conn is a TCP connection: each direction keeps its order, a write never
// blocks, and what was written may arrive after the client has given up.
type conn struct {
	world    *world
	link     *link
	master   *master
	session  *testbed.Session // nil once the master has hung up
	output   output
	readable chan struct{}

	parser                 testbed.RequestParser
	travelling             int        // requests
	outgoing               []outgoing // written, and not yet through a narrow uplink
	requests               [][]string // arrived, and not yet run
	replies                []byte     // arrived, and not yet read
	lastRequest, lastReply time.Duration
	deadline               time.Time
	popEnds                time.Duration // when the blocking pop that it waits in times out, if it waits in one

	closed, wasReset, dropped, trapped bool
}

// output collects what the server writes.
type output struct {
	mu        sync.Mutex
	bytes     []byte
	expected  bool   // a command is running, whose caller will take the bytes
	published func() // takes them otherwise
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.bytes = append(o.bytes, p...)
	if !o.expected {
		go o.published()
	}
	return len(p), nil
}

func (o *output) expect() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.expected = true
}

func (o *output) take() (written []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	written, o.bytes, o.expected = o.bytes, nil, false
	return written
}

func (c *conn) Write(p []byte) (int, error) {
	c.world.mu.Lock()
	defer c.world.mu.Unlock()
	if err := c.errLocked("write"); err != nil {
		return 0, err
	}
	for _, request := range c.parser.Feed(p) {
		c.sendRequestLocked(request)
	}
	return len(p), nil
}

func (c *conn) sendRequestLocked(request []string) {
	if strings.EqualFold(request[0], "hello") && c.session != nil {
		c.output.expect()
		c.session.Do(request...)
		c.replies = append(c.replies, c.output.take()...)
		return
	}
	c.link.calls++
	c.travelling++
	c.link.ledger.sent(c.world.now(), request)
	if c.outgoing = append(c.outgoing, outgoing{request, sizeOf(request)}); len(c.outgoing) == 1 {
		c.transmitLocked()
	}
}

// outgoing is a request, and how many of its bytes have yet to leave.
type outgoing struct {
	request []string
	left    int
}

// transmitLocked sends what has been written. A narrow uplink takes a segment from
// each connection in turn, so a short request overtakes a long one on another.
func (c *conn) transmitLocked() {
	const segment = 1460
	w, l := c.world, c.link
	for len(c.outgoing) > 0 {
		next := &c.outgoing[0]
		if next.left > 0 && len(l.uplinks) > 0 {
			size := min(next.left, segment)
			next.left -= size
			l.busyUntil = max(l.busyUntil, w.now()) + time.Duration(size)*second/time.Duration(slices.Min(l.uplinks))
			time.AfterFunc(l.busyUntil-w.now(), func() { w.locked(c.transmitLocked) })
			return
		}
		request := next.request
		c.outgoing = c.outgoing[1:]
		c.travelLocked(&c.lastRequest, func() {
			c.master.queueLocked(request, func() {
				c.travelling--
				c.requests = append(c.requests, request)
				c.serveLocked()
			})
		})
	}
}

// travelLocked calls arrive after a packet's delay, and after the packet before it.
func (c *conn) travelLocked(last *time.Duration, arrive func()) {
	w := c.world
	*last = max(*last+1, w.now()+c.link.delayLocked())
	broken := c.link.random.chance(w.quality.broken)
	time.AfterFunc(*last-w.now(), func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if broken {
			w.logLocked("%s: a connection breaks", c.link)
			w.result.Reached["broken connection"]++
			c.link.trouble.touch(w.now())
			c.resetLocked()
		}
		arrive()
	})
}

// serveLocked runs the requests that have arrived, unless a fault holds them.
func (c *conn) serveLocked() {
	for len(c.requests) > 0 && c.session != nil && c.link.stalls == 0 && !c.trapped {
		request := c.requests[0]
		if strings.EqualFold(request[0], "blpop") {
			if !c.popLocked(request) {
				return
			}
			c.requests = c.requests[1:]
			continue
		}
		if t := c.link.trap; t != nil && t.catchesLocked(c, request) {
			c.trapped = true
			return
		}
		c.requests = c.requests[1:]
		c.link.ledger.ran(request)
		if c.closed || c.wasReset {
			c.world.result.Reached["late request"]++
		}
		if c.world.wire {
			c.world.logLocked("        %s > %.60q", c.link, request)
		}
		c.output.expect()
		c.runLocked(request)
		c.sendRepliesLocked()
		c.master.observeLocked(c.link.client.name)
		c.master.servePopsLocked()
	}
	if (c.closed || c.wasReset) && c.travelling+len(c.requests) == 0 {
		c.hangUpLocked()
	}
}

// runLocked runs a request, and tells the judge what its client has learned or begun by it.
func (c *conn) runLocked(request []string) {
	m, client := c.master, c.link.client
	wasMember, seat := m.memberLocked(), seating(m.server)
	c.watchForcesLocked(request, func() { c.session.Do(request...) })
	if m.memberLocked() && (!wasMember || seating(m.server) != seat) {
		c.world.noteEpochLocked(m, client)
	}
	if wasMember && isScript(request) && !c.closed && !c.wasReset && !c.link.trouble.ongoing {
		client.sawGroup = true
	}
}

func (c *conn) sendRepliesLocked() {
	replies := c.output.take()
	if len(replies) == 0 || c.session == nil {
		return
	}
	if c.world.wire {
		c.world.logLocked("        %s < %.300q", c.link, replies)
	}
	c.travelLocked(&c.lastReply, func() {
		if !c.dropped {
			c.replies = append(c.replies, replies...)
			c.wake()
		}
	})
}

// resetLocked fails the client's end. Requests that are on their way still arrive.
func (c *conn) resetLocked() {
	c.wasReset = !c.dropped
	c.wake()
}

// hangUpLocked ends the master's side.
func (c *conn) hangUpLocked() {
	if c.session == nil {
		return
	}
	c.output.expect()
	c.session.Close()
	c.session = nil
	same := func(other *conn) bool { return other == c }
	c.link.conns, c.master.conns = slices.DeleteFunc(c.link.conns, same), slices.DeleteFunc(c.master.conns, same)
}

func (c *conn) wake() {
	select {
	case c.readable <- struct{}{}:
	default:
	}
}

func (c *conn) errLocked(op string) error {
	switch {
	case c.closed:
		return &net.OpError{Op: op, Net: "tcp", Err: net.ErrClosed}
	case c.wasReset && op == "read":
		return io.EOF
	case c.wasReset:
		return &net.OpError{Op: op, Net: "tcp", Err: syscall.ECONNRESET}
	default:
		return nil
	}
}

func (c *conn) Read(p []byte) (n int, err error) {
	for {
		var deadline time.Time
		c.world.locked(func() {
			// Until a request has travelled, only the handshake is answered.
			if err = c.errLocked("read"); err == nil && (c.link.mutes == 0 || c.lastRequest == 0) {
				n = copy(p, c.replies)
				c.replies = c.replies[n:]
			}
			deadline = c.deadline
		})
		if n > 0 || err != nil {
			return n, err
		}
		var timeout <-chan time.Time
		if !deadline.IsZero() {
			if !time.Now().Before(deadline) {
				return 0, &net.OpError{Op: "read", Net: "tcp", Err: os.ErrDeadlineExceeded}
			}
			timeout = time.After(time.Until(deadline))
		}
		select {
		case <-c.readable:
		case <-timeout:
		}
	}
}

func (c *conn) Close() error {
	c.world.locked(func() {
		c.closed = true
		c.wake()
		c.serveLocked()
	})
	return nil
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.world.locked(func() { c.deadline = t })
	c.wake()
	return nil
}

func (c *conn) SetDeadline(t time.Time) error    { return c.SetReadDeadline(t) }
func (c *conn) SetWriteDeadline(time.Time) error { return nil }
func (c *conn) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (c *conn) RemoteAddr() net.Addr             { return &net.TCPAddr{} }

// SyscallConn lets go-redis's pool see a reset on an idle connection, as it does on a socket.
func (c *conn) SyscallConn() (_ syscall.RawConn, err error) {
	c.world.locked(func() { err = c.errLocked("read") })
	return quietSocket{}, err
}

type quietSocket struct{}

func (quietSocket) Control(func(uintptr)) error    { return nil }
func (quietSocket) Read(func(uintptr) bool) error  { return nil }
func (quietSocket) Write(func(uintptr) bool) error { return nil }
