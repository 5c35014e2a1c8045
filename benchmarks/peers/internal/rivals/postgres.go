package rivals

import (
	"context"
	"database/sql"
	"errors"
	"hash/fnv"
	"strings"

	"github.com/redfence/redfence/benchmarks/internal/contender"
	"github.com/redfence/redfence/internal/testbed/testdb"
)

// postgresConnections bounds the pool, and so the locks held or waited for at once: each needs a connection.
const postgresConnections = 64

func servePostgres(ctx context.Context) (*contender.Server, error) {
	server, err := testdb.StartPostgres(ctx)
	if err != nil {
		return nil, err
	}
	version, err := postgresVersion(ctx, server)
	if err != nil {
		server.Close()
		return nil, err
	}
	open := func(_ context.Context, at contender.Site) (contender.Locker, error) {
		db, err := sql.Open(server.Driver, strings.Replace(server.DSN, server.Addr, at.Addrs[0], 1))
		if err != nil {
			return nil, err
		}
		db.SetMaxOpenConns(postgresConnections)
		db.SetMaxIdleConns(postgresConnections)
		return postgresLocker{db}, nil
	}
	return &contender.Server{Addr: server.Addr, Version: version, Open: open, Close: server.Close}, nil
}

func postgresVersion(ctx context.Context, server *testdb.Server) (version string, err error) {
	db, err := server.Open()
	if err != nil {
		return "", err
	}
	defer db.Close()
	err = db.QueryRowContext(ctx, "SELECT split_part(current_setting('server_version'), ' ', 1)").Scan(&version)
	return version, err
}

// postgresLocker takes a session's advisory lock, which costs one round trip, as its release does.
type postgresLocker struct{ *sql.DB }

func (l postgresLocker) Acquire(ctx context.Context, name string) (contender.Lock, error) {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	key := int64(hash.Sum64())
	conn, err := l.Conn(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := conn.ExecContext(ctx, "SELECT pg_advisory_lock($1)", key); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return contender.ReleaseFunc(func(ctx context.Context) error {
		// A connection that went back to the pool with its lock would keep the name from everyone else.
		var held bool
		err := conn.QueryRowContext(context.WithoutCancel(ctx), "SELECT pg_advisory_unlock($1)", key).Scan(&held)
		if err == nil && !held {
			err = errors.New("the session did not hold the lock")
		}
		return errors.Join(err, conn.Close())
	}), nil
}
