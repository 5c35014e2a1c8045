package testbed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"
	"time"
)

// Network stands in for the loopback interface under testing/synctest, whose clock
// stands still while a goroutine waits on a socket. It is also the back end of the
// embedded masters that listen on it. It has no faults of its own, since package link
// adds those. The zero value is ready, and must be used within one bubble.
type Network struct {
	mu        sync.Mutex
	hosts     int
	listeners map[string]*pipeListener
}

// Name implements [Backend].
func (*Network) Name() string { return "virtual" }

// Start implements [Backend].
func (n *Network) Start(ctx context.Context, cfg Config) (Master, error) {
	m := &embeddedMaster{fakeClock: cfg.FakeClock, addr: n.NewAddr(), listen: n.Listen, release: func() {}}
	if err := errors.Join(ctx.Err(), m.configure(cfg)); err != nil {
		return nil, err
	}
	return m, m.Restart(false)
}

// NewAddr returns an address that is not in use, and that leads nowhere outside this network.
func (n *Network) NewAddr() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hosts++
	return fmt.Sprintf("host%d.invalid:6379", n.hosts)
}

// Listen takes over the new connections to addr.
func (n *Network) Listen(addr string) (net.Listener, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := &pipeListener{addr: pipeAddr(addr), conns: make(chan net.Conn)}
	l.open, l.close = context.WithCancel(context.Background())
	if n.listeners == nil {
		n.listeners = map[string]*pipeListener{}
	}
	n.listeners[addr] = l
	return l, nil
}

// DialContext is that of a [net.Dialer]. A write to the connection waits until the other end reads it.
func (n *Network) DialContext(ctx context.Context, network, addr string) (net.Conn, error) {
	n.mu.Lock()
	l := n.listeners[addr]
	n.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if l != nil {
		near, far := net.Pipe()
		select {
		case l.conns <- far:
			return pipeConn{near}, nil
		case <-l.open.Done():
		}
	}
	return nil, &net.OpError{Op: "dial", Net: network, Addr: pipeAddr(addr), Err: syscall.ECONNREFUSED}
}

type pipeAddr string

func (pipeAddr) Network() string  { return "pipe" }
func (a pipeAddr) String() string { return string(a) }

type pipeListener struct {
	addr  pipeAddr
	conns chan net.Conn
	open  context.Context
	close context.CancelFunc
}

func (l *pipeListener) Addr() net.Addr { return l.addr }

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.close()
	return nil
}

// pipeConn reports that the other end has closed with io.EOF, after which go-redis dials again.
type pipeConn struct{ net.Conn }

func (c pipeConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	return n, closedAsEOF(err)
}

func (c pipeConn) SetReadDeadline(t time.Time) error  { return closedAsEOF(c.Conn.SetReadDeadline(t)) }
func (c pipeConn) SetWriteDeadline(t time.Time) error { return closedAsEOF(c.Conn.SetWriteDeadline(t)) }

func closedAsEOF(err error) error {
	if errors.Is(err, io.ErrClosedPipe) {
		return io.EOF
	}
	return err
}
