package testdb

import (
	"context"
	"path/filepath"

	_ "github.com/jackc/pgx/v5/stdlib" // registers "pgx"
)

// StartPostgres starts PostgreSQL with its default durability, passing it any
// further flags, such as "--fsync=off". ctx limits the start alone.
func StartPostgres(ctx context.Context, flags ...string) (*Server, error) {
	initdb, err := find("initdb", "/usr/lib/postgresql/*/bin", "postgresql")
	if err != nil {
		return nil, err
	}
	return start(ctx, "PostgreSQL", func(at site) recipe {
		return recipe{
			driver: "pgx",
			dsn:    "postgres://redfence:" + at.password + "@" + at.addr() + "/postgres?sslmode=disable",
			secret: at.password,
			setup: []string{
				initdb, "--pgdata", at.path("data"), "--no-sync", "--no-locale", "--encoding=UTF8",
				"--username=redfence", "--auth=password", "--pwfile", at.path("secret"),
			},
			serve: append([]string{
				filepath.Join(filepath.Dir(initdb), "postgres"), "-D", at.path("data"),
				"-h", "127.0.0.1", "-p", at.port, "--unix_socket_directories=",
			}, flags...),
			stopSignal: "QUIT", // immediate, yet it ends the backends and frees shared memory
		}
	})
}
