package doctor

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"syscall"

	"github.com/redis/go-redis/v9"
)

// The errors of servers that speak only a part of Redis. Their own look like a broken network or a broken disk.
var (
	errHangsUp = errors.New("it answers PING and hangs up on HELLO, as a proxy such as twemproxy does: " +
		"list the Redis behind the proxy")
	errUndeclared = errors.New("its scripts may use only the keys that they declare, and the lock's scripts work some out: " +
		"let scripts use undeclared keys, or use Redis or Valkey")
)

// explain puts the cause before the errors of such servers.
func (f Facts) explain(ctx context.Context, g Target) {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	var probes sync.WaitGroup
	for i := range f.Masters {
		switch m := &f.Masters[i]; {
		case m.Err == nil:
		case strings.Contains(m.Err.Error(), "undeclared key"):
			m.Err = fmt.Errorf("%w (%w)", errUndeclared, m.Err)
		case isHangUp(m.Err):
			probes.Go(func() {
				if hangsUpOnHello(ctx, g.Clients[m.Index]) {
					m.Err = fmt.Errorf("%w (%w)", errHangsUp, m.Err)
				}
			})
		}
	}
	probes.Wait()
}

func isHangUp(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) }

// hangsUpOnHello speaks on a bare connection, since go-redis begins each of its own with HELLO.
// The PING tells such a proxy from a server that expects TLS, or a tunnel that leads nowhere.
func hangsUpOnHello(ctx context.Context, client redis.UniversalClient) bool {
	plain, ok := client.(*redis.Client)
	if !ok {
		return false
	}
	options := plain.Options()
	conn, err := options.Dialer(ctx, options.Network, options.Addr)
	if err != nil {
		return false
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	replies := bufio.NewReader(conn)
	ask := func(request string) (string, error) {
		if _, err := io.WriteString(conn, request); err != nil {
			return "", err
		}
		return replies.ReadString('\n')
	}
	if reply, _ := ask("*1\r\n$4\r\nPING\r\n"); !strings.HasPrefix(reply, "+PONG") && !strings.HasPrefix(reply, "-NOAUTH") {
		return false
	}
	_, err = ask("*2\r\n$5\r\nHELLO\r\n$1\r\n3\r\n")
	return isHangUp(err)
}
