package history

import (
	"bytes"
	"io"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/redfence/redfence/internal/testbed"
)

// noLife is that of no connection.
const noLife = -1

// conn is a connection on a network that loses nothing. A command runs when it
// is written, so a read never has to wait.
type conn struct {
	client *client
	server int
	// life is the server's when the connection was made. A later one has closed it.
	life    int
	session *testbed.Session
	parser  testbed.RequestParser
	replies bytes.Buffer
}

func (c *client) dial(server int) (net.Conn, error) {
	w := c.world
	w.mu.Lock()
	defer w.mu.Unlock()
	if c.misled.has(server) {
		server = c.misledTo
	}
	if !c.reach.has(server) || !w.running.has(server) {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	}
	link := &conn{client: c, server: server, life: w.lives[server]}
	link.session = w.servers[server].Connect(&link.replies)
	return link, nil
}

func (c *conn) Write(p []byte) (int, error) {
	for _, request := range c.parser.Feed(p) {
		time.Sleep(c.latency(request))
		if !c.run(request) {
			return 0, &net.OpError{Op: "write", Net: "tcp", Err: syscall.ECONNRESET}
		}
	}
	return len(p), nil
}

// latency differs by server and by group, so that calls which start together
// arrive in the same order each time. Only scripts take time: go-redis holds a
// mutex through some of its own commands, which would stop the virtual clock.
func (c *conn) latency(request []string) time.Duration {
	if !strings.HasPrefix(request[0], "eval") {
		return 0
	}
	latency := time.Millisecond + time.Duration(c.server)*10*time.Microsecond
	if strings.HasPrefix(request[3], shardPrefixes[1]) {
		latency += time.Microsecond
	}
	return latency
}

// run reports false if the connection is broken.
func (c *conn) run(request []string) bool {
	w := c.client.world
	w.mu.Lock()
	defer w.mu.Unlock()
	ousted := c.server == 0 && c.life == w.oustedLife
	if !c.client.reach.has(c.server) || (c.life != w.lives[c.server] && !ousted) {
		return false
	}
	if ousted {
		w.ousted.Connect(&c.replies).Do(request...)
		return true
	}
	if request[0] == "command" {
		// A Cluster's client asks for the table of commands, which is long and which scripts do not need.
		c.replies.WriteString("*0\r\n")
		return true
	}
	c.session.Do(request...)
	w.afterCommandLocked(c.server)
	if w.ran != nil {
		w.ran(request)
	}
	return true
}

func (c *conn) Read(p []byte) (int, error) {
	c.client.world.mu.Lock()
	defer c.client.world.mu.Unlock()
	if c.replies.Len() == 0 {
		return 0, io.EOF
	}
	return c.replies.Read(p)
}

func (c *conn) Close() error                     { return nil }
func (c *conn) SetDeadline(time.Time) error      { return nil }
func (c *conn) SetReadDeadline(time.Time) error  { return nil }
func (c *conn) SetWriteDeadline(time.Time) error { return nil }
func (c *conn) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (c *conn) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
