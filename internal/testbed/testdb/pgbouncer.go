package testdb

import (
	"context"
	"fmt"
	"net/url"
	"strings"
)

const pgbouncerConfig = `[databases]
postgres = host=127.0.0.1 port=%s user=%s password=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
`

// StartPgBouncer starts program, which is PgBouncer, in transaction mode before a server of
// [StartPostgres]. Its pool is small, so that clients often change their server connection.
func StartPgBouncer(ctx context.Context, program string, postgres *Server) (*Server, error) {
	behind, err := url.Parse(postgres.DSN)
	if err != nil {
		return nil, err
	}
	password, _ := behind.User.Password()
	return start(ctx, "PgBouncer", func(at site) recipe {
		return recipe{
			driver:     "pgx",
			dsn:        strings.Replace(postgres.DSN, postgres.Addr, at.addr(), 1),
			secret:     fmt.Sprintf(pgbouncerConfig, behind.Port(), behind.User.Username(), password, at.port),
			setup:      []string{"true"},
			serve:      []string{program, at.path("secret")},
			stopSignal: "KILL",
		}
	})
}
