package guards_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/guardtest"
)

var errReadOnly = &mysql.MySQLError{Number: 1792}

func TestMySQLWritesNothingOnceAStatementHasEndedTheTransaction(t *testing.T) {
	eachDatabaseOf(t, fencing.MySQL, func(t *testing.T, d database) {
		for _, ending := range []string{"TRUNCATE stock", "DROP TABLE stock", "ALTER TABLE stock DROP n, ADD m INT", "COMMIT", "ROLLBACK", "BEGIN"} {
			t.Run(ending, func(t *testing.T) {
				s := d.open(t)
				err := s.guard.Do(t.Context(), s.db, "stock", guardtest.Base, func(tx *sql.Tx) error {
					_, _ = tx.Exec(ending)
					require.NoError(t, s.counter(t.Context()).Update("stock", guardtest.Base+1, guardtest.Increment))
					for _, write := range []string{"UPDATE stock SET n = 99", "TRUNCATE stock"} {
						_, err := tx.Exec(write)
						require.ErrorIs(t, err, errReadOnly, write)
					}
					return nil
				})
				require.ErrorContains(t, err, "ended early", "although the work ignored every error")
				require.Equal(t, 1, stock(t, s.db))
			})
		}
	})
}

func TestMySQLDoLeavesNoReadOnlySessionInThePool(t *testing.T) {
	s := firstDatabaseOf(fencing.MySQL).open(t)
	s.db.SetMaxOpenConns(1)
	for name, work := range map[string]func(*sql.Tx, context.CancelFunc) error{
		"success":  func(*sql.Tx, context.CancelFunc) error { return nil },
		"failure":  func(*sql.Tx, context.CancelFunc) error { return guardtest.ErrWork },
		"panic":    func(*sql.Tx, context.CancelFunc) error { panic("oops") },
		"cancel":   func(_ *sql.Tx, cancel context.CancelFunc) error { cancel(); return nil },
		"commit":   func(tx *sql.Tx, _ context.CancelFunc) error { return tx.Commit() },
		"truncate": func(tx *sql.Tx, _ context.CancelFunc) error { _, err := tx.Exec("TRUNCATE stock"); return err },
	} {
		err := errors.New("it panicked")
		func() {
			ctx, cancel := context.WithCancel(t.Context())
			defer func() { cancel(); _ = recover() }()
			err = s.guard.Do(ctx, s.db, "stock", guardtest.Base, func(tx *sql.Tx) error { return work(tx, cancel) })
		}()
		require.Equal(t, name == "success", err == nil, "%s: %v", name, err)
		_, err = s.db.Exec("UPDATE stock SET n = n + 1")
		require.NoError(t, err, name)
	}
}
