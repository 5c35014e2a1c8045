package address

import (
	"cmp"
	"context"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
)

// justUsed is how long after a reply its connection counts as alive without a check.
const justUsed = 100 * time.Millisecond

// sparingChecks returns the usual dialler of o, with connections that spare go-redis's health check while they
// are busy. That check is a system call before each command. A connection that has been idle still gets
// it, so one that a restart has closed is dropped, and a busy one that breaks fails its call as it would anyway.
func sparingChecks(o *redis.Options) func(ctx context.Context, network, addr string) (net.Conn, error) {
	// These are go-redis's own defaults, which it sets only on its copy of the options.
	dial := redis.NewDialer(&redis.Options{DialTimeout: cmp.Or(o.DialTimeout, 5*time.Second), TLSConfig: o.TLSConfig})
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if socket, is := conn.(syscall.Conn); is && err == nil {
			return &busyConn{Conn: conn, socket: socket, dialled: time.Now()}, nil
		}
		return conn, err
	}
}

type busyConn struct {
	net.Conn
	socket  syscall.Conn
	dialled time.Time
	// aliveUntil counts from dialled.
	aliveUntil atomic.Int64
}

func (c *busyConn) Read(reply []byte) (int, error) {
	n, err := c.Conn.Read(reply)
	if err == nil {
		c.aliveUntil.Store(int64(time.Since(c.dialled) + justUsed))
	}
	return n, err
}

// SyscallConn is what go-redis checks the connection with.
func (c *busyConn) SyscallConn() (syscall.RawConn, error) {
	if time.Since(c.dialled) < time.Duration(c.aliveUntil.Load()) {
		return unchecked{}, nil
	}
	return c.socket.SyscallConn()
}

// unchecked finds nothing to read, and no error.
type unchecked struct{}

func (unchecked) Control(func(uintptr)) error    { return nil }
func (unchecked) Read(func(uintptr) bool) error  { return nil }
func (unchecked) Write(func(uintptr) bool) error { return nil }
