package fencing

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// The types here describe other libraries' transactions by their methods, so
// that importing this package brings in none of those libraries.

// ErrNoTransaction reports a check on a pool or a bare connection, where the
// mark's row would be free again before the work began.
var ErrNoTransaction = errors.New("fencing: the check must run inside a transaction")

// Querier runs statements through database/sql. GORM's ConnPool, *sqlx.Tx and
// the DBTX that sqlc generates are Queriers.
type Querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// CheckTx is [SQL.Check] for a transaction that a library has wrapped, such as
// a *sqlx.Tx or GORM's tx.Statement.ConnPool. It has the limits of Check, so
// prefer to give the library the transaction of [SQL.Do].
//
// It returns [ErrNoTransaction] unless tx can commit and roll back.
func (s *SQL) CheckTx(ctx context.Context, tx Querier, resource string, token Token) error {
	if _, ok := tx.(interface {
		Commit() error
		Rollback() error
	}); !ok {
		return fmt.Errorf("%w, and %T is none", ErrNoTransaction, tx)
	}
	return check(resource, token, func() (Token, error) { return s.marks.raise(ctx, tx, []byte(resource), token) })
}

// PgxTx is pgx.Tx, with pgx.Row as R. A pool or a connection is not one.
type PgxTx[R PgxRow] interface {
	QueryRow(ctx context.Context, query string, args ...any) R
	Commit(ctx context.Context) error
	Rollback(ctx context.Context) error
}

// PgxRow is pgx.Row.
type PgxRow interface{ Scan(dest ...any) error }

// CheckPgx is [SQL.Check] for a native pgx transaction. The guard's dialect
// must be [PostgreSQL].
func CheckPgx[R PgxRow](ctx context.Context, guard *SQL, tx PgxTx[R], resource string, token Token) error {
	if guard.dialect != PostgreSQL {
		return fmt.Errorf("fencing: pgx needs a guard of the dialect %q, not %q", PostgreSQL, guard.dialect)
	}
	return check(resource, token, func() (highest Token, err error) {
		err = tx.QueryRow(ctx, postgresUpsert(guard.table), []byte(resource), int64(token)).Scan(&highest)
		return highest, err
	})
}
