// Package link is a TCP proxy that lets a test break the path from a client to
// one master. Give the client [Link.Addr] in place of the master's address.
package link

import (
	"context"
	"net"
	"sync"
	"time"
)

const (
	chunkSize   = 32 << 10
	dialTimeout = 5 * time.Second
)

// Link forwards connections to one address. It is safe for concurrent use.
// What it holds back is bounded by a chunk and the kernel's socket buffers.
type Link struct {
	listener net.Listener
	dialer   Dialer
	ctx      context.Context // ends at Close
	cancel   context.CancelFunc
	workers  sync.WaitGroup

	mu             sync.Mutex
	changed        *sync.Cond
	target         string
	era            context.Context // of the open connections; it has ended while severed
	endEra         context.CancelFunc
	open           int // connections of this era
	cut, holding   bool
	delay          time.Duration
	forgets        int // calls of Forget; a connection is forgotten once this changes
	hindered       int
	repliesToLose  int
	sent, received int64
}

// New starts a link to target on a port of 127.0.0.1.
func New(target string) (*Link, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	return Between(listener, &net.Dialer{Timeout: dialTimeout}, target), nil
}

// Dialer makes the connections to a link's target.
type Dialer interface {
	DialContext(ctx context.Context, network, addr string) (net.Conn, error)
}

// Between starts a link to target on a network of the caller's choice. The link closes listener.
func Between(listener net.Listener, dialer Dialer, target string) *Link {
	l := &Link{listener: listener, dialer: dialer, target: target}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.era, l.endEra = context.WithCancel(l.ctx)
	l.changed = sync.NewCond(&l.mu)
	l.workers.Go(l.accept)
	return l
}

// Addr is the address for the client.
func (l *Link) Addr() string { return l.listener.Addr().String() }

// Cut silences both directions and closes nothing. As with TCP across a
// partition, what was sent meanwhile arrives after Heal.
func (l *Link) Cut() { l.update(func() { l.cut = true }) }

// HoldReplies lets requests through, and keeps replies back until Heal.
func (l *Link) HoldReplies() { l.update(func() { l.holding = true }) }

// Sever closes every connection, and each new one until Heal. Unlike with Cut,
// the client notices at once, and nothing arrives later.
func (l *Link) Sever() {
	l.update(func() {
		l.endEra()
		l.hindered, l.open = l.hindered+l.open, 0
	})
}

// Delay keeps each chunk back for d, in both directions, until Heal.
func (l *Link) Delay(d time.Duration) { l.update(func() { l.delay = d }) }

// Heal ends Cut, HoldReplies, Sever and Delay.
func (l *Link) Heal() {
	l.update(func() {
		l.cut, l.holding, l.delay = false, false, 0
		if l.era.Err() != nil {
			l.era, l.endEra = context.WithCancel(l.ctx)
		}
	})
}

// Redirect sends new connections to target, as a failover moves an address.
func (l *Link) Redirect(target string) { l.update(func() { l.target = target }) }

// Move is Redirect, and also closes the connections to the old target.
func (l *Link) Move(target string) {
	l.update(func() {
		l.target = target
		if l.era.Err() == nil {
			l.endEra()
			l.era, l.endEra = context.WithCancel(l.ctx)
			l.open = 0
		}
	})
}

// Forget drops the open connections without a reset, as a NAT does: whatever is
// sent on them vanishes, and Heal does not bring them back. New ones work.
func (l *Link) Forget() { l.update(func() { l.forgets++ }) }

// Hindered counts the chunks that were kept back or dropped and the connections
// that were severed, so that a test can tell that its fault met some traffic.
func (l *Link) Hindered() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.hindered
}

// LoseNextReply closes the connection that next carries a reply, in place of
// delivering it: the master has run the request and the client cannot know.
// Calls add up. A handshake has replies too, so connect the client first.
func (l *Link) LoseNextReply() { l.update(func() { l.repliesToLose++ }) }

// Bytes counts what has been passed on to the master and to the client.
func (l *Link) Bytes() (sent, received int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sent, l.received
}

// Close drops every connection and waits for the link's goroutines.
func (l *Link) Close() error {
	l.update(l.cancel)
	err := l.listener.Close()
	l.workers.Wait()
	return err
}

func (l *Link) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.changed.Broadcast()
}

func (l *Link) accept() {
	for {
		client, err := l.listener.Accept()
		if err != nil {
			return
		}
		l.workers.Go(func() { l.serve(client) })
	}
}

func (l *Link) serve(client net.Conn) {
	defer client.Close()
	l.mu.Lock()
	era, target, born := l.era, l.target, l.forgets
	if era.Err() == nil {
		l.open++
	} else {
		l.hindered++
	}
	l.mu.Unlock()
	defer l.update(func() {
		if era.Err() == nil {
			l.open--
		}
	})
	master, err := l.dialer.DialContext(era, "tcp", target)
	if err != nil {
		return
	}
	hangUp := func() { client.Close(); master.Close() }
	defer context.AfterFunc(era, hangUp)()
	forgotten := func(size int) bool { return l.forgotten(born, size) }
	var requests sync.WaitGroup
	requests.Go(func() {
		pump(master, client, forgotten, func(size int) bool { return l.admitRequest(size) && era.Err() == nil })
		// A half-close lets the master finish the requests it has been sent.
		// A pipe has none, and needs none, since the master has read all that was written.
		if socket, ok := master.(*net.TCPConn); ok {
			_ = socket.CloseWrite()
		} else {
			master.Close()
		}
	})
	pump(client, master, forgotten, l.admitReply)
	if forgotten(0) {
		requests.Wait() // the client does not hear of the master's end either
	}
	hangUp()
	requests.Wait()
}

// pump copies until either side ends or admit refuses. The end of the stream
// waits for admit too, since a cut link carries no news of it.
func pump(to, from net.Conn, drop, admit func(size int) bool) {
	chunk := make([]byte, chunkSize)
	for {
		n, err := from.Read(chunk)
		if err == nil && drop(n) {
			continue
		}
		if !admit(n) || err != nil {
			return
		}
		if _, err := to.Write(chunk[:n]); err != nil {
			return
		}
	}
}

// forgotten reports whether a chunk of a connection is to vanish, and counts it if so.
func (l *Link) forgotten(born, size int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.forgets != born && size > 0 {
		l.hindered++
	}
	return l.forgets != born
}

// hinder counts a chunk that a fault keeps back, and sits out the delay. The caller holds mu.
func (l *Link) hinder(size int, blocked bool) {
	delay := l.delay
	if size > 0 && (blocked || delay > 0) {
		l.hindered++
	}
	if delay > 0 {
		l.mu.Unlock()
		defer l.mu.Lock()
		select {
		case <-time.After(delay):
		case <-l.ctx.Done():
		}
	}
}

func (l *Link) admitRequest(size int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hinder(size, l.cut)
	for l.cut && l.ctx.Err() == nil {
		l.changed.Wait()
	}
	if l.ctx.Err() != nil {
		return false
	}
	l.sent += int64(size)
	return true
}

func (l *Link) admitReply(size int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hinder(size, l.cut || l.holding)
	for (l.cut || l.holding) && l.ctx.Err() == nil {
		l.changed.Wait()
	}
	if l.ctx.Err() != nil {
		return false
	}
	if size > 0 && l.repliesToLose > 0 {
		l.repliesToLose--
		return false
	}
	l.received += int64(size)
	return true
}
