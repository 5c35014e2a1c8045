package rivals

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redfence/redfence/benchmarks/internal/contender"
	"github.com/redfence/redfence/internal/testbed/testdb"
)

// mysqlConnections bounds the pool, and so the locks held at once: each needs a connection.
const mysqlConnections = 64

func serveMySQL(ctx context.Context) (*contender.Server, error) {
	server, err := testdb.StartMariaDB(ctx)
	if err != nil {
		return nil, err
	}
	version, err := setUpMySQL(ctx, server)
	if err != nil {
		server.Close()
		return nil, err
	}
	open := func(_ context.Context, at contender.Site) (contender.Locker, error) {
		// interpolateParams saves the round trip that prepares each statement.
		db, err := sql.Open(server.Driver, strings.Replace(server.DSN, server.Addr, at.Addrs[0], 1)+"&interpolateParams=true")
		if err != nil {
			return nil, err
		}
		db.SetMaxOpenConns(mysqlConnections)
		db.SetMaxIdleConns(mysqlConnections)
		return mysqlLocker{db}, nil
	}
	return &contender.Server{Addr: server.Addr, Version: version, Open: open, Close: server.Close}, nil
}

func setUpMySQL(ctx context.Context, server *testdb.Server) (version string, err error) {
	db, err := server.Open()
	if err != nil {
		return "", err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, "CREATE TABLE locks (name VARBINARY(64) PRIMARY KEY) ENGINE=InnoDB"); err != nil {
		return "", err
	}
	err = db.QueryRowContext(ctx, "SELECT SUBSTRING_INDEX(VERSION(), '-', 2)").Scan(&version)
	return version, err
}

// mysqlLocker locks a name's row for the length of a transaction.
type mysqlLocker struct{ *sql.DB }

// placeholders returns one placeholder for each name, with commas between, and their arguments.
func placeholders(placeholder string, names []string) (string, []any) {
	args := make([]any, len(names))
	for i, name := range names {
		args[i] = name
	}
	return placeholder + strings.Repeat(","+placeholder, len(names)-1), args
}

func (l mysqlLocker) Prepare(ctx context.Context, names []string) error {
	for batch := range slices.Chunk(names, 1000) {
		list, args := placeholders("(?)", batch)
		if _, err := l.ExecContext(ctx, "INSERT IGNORE INTO locks VALUES "+list, args...); err != nil {
			return err
		}
	}
	return nil
}

func (l mysqlLocker) Acquire(ctx context.Context, name string) (contender.Lock, error) {
	return l.AcquireAll(ctx, []string{name})
}

func (l mysqlLocker) AcquireAll(ctx context.Context, names []string) (contender.Lock, error) {
	tx, err := l.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	list, args := placeholders("?", names)
	var locked int
	err = tx.QueryRowContext(ctx, "SELECT COUNT(*) FROM locks WHERE name IN ("+list+") FOR UPDATE", args...).Scan(&locked)
	if err == nil && locked != len(names) {
		err = fmt.Errorf("only %d of %d names have a row to lock", locked, len(names))
	}
	if err != nil {
		return nil, errors.Join(err, tx.Rollback())
	}
	return contender.ReleaseFunc(func(context.Context) error { return tx.Commit() }), nil
}
