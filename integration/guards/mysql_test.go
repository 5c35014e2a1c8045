package guards_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/guardtest"
)

var (
	errReadOnly    = &mysql.MySQLError{Number: 1792}
	errRefusedInXA = &mysql.MySQLError{Number: 1399}
)

// noXAConn spoils XA START, so that the server refuses it as one without XA does.
type noXAConn struct{ net.Conn }

func (c noXAConn) Write(p []byte) (int, error) {
	return c.Conn.Write(bytes.ReplaceAll(p, []byte("XA START"), []byte("NO START")))
}

func (s shop) withoutXA(t *testing.T) shop {
	mysql.RegisterDialContext("noxa", func(ctx context.Context, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		return noXAConn{conn}, err
	})
	return s.reopen(t, "mysql", strings.Replace(s.dsn, "@tcp(", "@noxa(", 1))
}

func withAndWithoutXA(t *testing.T, test func(*testing.T, shop)) {
	eachDatabaseOf(t, fencing.MySQL, func(t *testing.T, d database) {
		t.Run("XA", func(t *testing.T) { test(t, d.open(t)) })
		t.Run("no XA", func(t *testing.T) { test(t, d.open(t).withoutXA(t)) })
	})
}

func TestMySQLRefusesWhatWouldEndTheTransaction(t *testing.T) {
	eachDatabaseOf(t, fencing.MySQL, func(t *testing.T, d database) {
		s := d.open(t)
		run(t, s.db, "DROP PROCEDURE IF EXISTS restock",
			"CREATE PROCEDURE restock() BEGIN START TRANSACTION READ WRITE; UPDATE stock SET n = 99; COMMIT; END")
		for _, ending := range []string{
			"CALL restock()", "TRUNCATE stock", "DROP TABLE stock", "ALTER TABLE stock DROP n, ADD m INT",
			"COMMIT", "ROLLBACK", "BEGIN", "SET autocommit = 1", "LOCK TABLES stock WRITE",
		} {
			err := s.guard.Do(t.Context(), s.db, "stock", guardtest.Base, func(tx *sql.Tx) error {
				run(t, tx, "UPDATE stock SET n = 98")
				_, err := tx.Exec(ending)
				_, rivalErr := s.db.Exec("SELECT token FROM marks FOR UPDATE NOWAIT")
				require.Error(t, rivalErr, "%s freed the mark's row", ending)
				return err
			})
			require.ErrorIs(t, err, errRefusedInXA, ending)
			require.Zero(t, stock(t, s.db), ending)
		}
	})
}

func TestMySQLDoAllowsOrdinaryWorkAtReadCommitted(t *testing.T) {
	withAndWithoutXA(t, func(t *testing.T, s shop) {
		run(t, s.db, "DROP PROCEDURE IF EXISTS sell", "CREATE PROCEDURE sell() UPDATE stock SET n = n + 1")
		require.NoError(t, s.guard.Do(t.Context(), s.db, "stock", guardtest.Base, func(tx *sql.Tx) error {
			require.Zero(t, stock(t, tx))
			run(t, s.db, "CALL sell()")
			require.Equal(t, 1, stock(t, tx), "the transaction reads from a snapshot")
			run(t, tx, "CREATE TEMPORARY TABLE cart (n INT)", "INSERT INTO cart VALUES (1)", "DROP TEMPORARY TABLE cart",
				"CALL sell()", "SAVEPOINT mine", "CALL sell()", "ROLLBACK TO mine")
			return nil
		}))
		require.Equal(t, 2, stock(t, s.db))
	})
}

func TestMySQLDoSaysWhenARollbackWasIncomplete(t *testing.T) {
	withAndWithoutXA(t, func(t *testing.T, s shop) {
		s.db.SetMaxOpenConns(1)
		run(t, s.db, "DROP TABLE IF EXISTS sales", "CREATE TABLE sales (n INT) ENGINE=MyISAM")
		run(t, s.db, "SET sql_log_bin = 0") // with GTIDs, MySQL refuses to log such a transaction
		sell := func(table string, end func(context.CancelFunc) error) error {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			return s.guard.Do(ctx, s.db, "stock", guardtest.Base, func(tx *sql.Tx) error {
				run(t, tx, "INSERT INTO "+table+" VALUES (1)")
				return end(cancel)
			})
		}
		fail := func(context.CancelFunc) error { return guardtest.ErrWork }

		err := sell("sales", fail)
		require.ErrorIs(t, err, guardtest.ErrWork)
		require.ErrorContains(t, err, "rollback was incomplete")
		guardtest.RequireStale(t, s.counter(t.Context()).Update("stock", 1, guardtest.Increment), 1, guardtest.Base)
		require.Equal(t, guardtest.ErrWork, sell("stock", fail))
		require.NoError(t, sell("sales", func(context.CancelFunc) error { return nil }))

		err = sell("sales", func(cancel context.CancelFunc) error { cancel(); return nil })
		require.ErrorIs(t, err, context.Canceled)
		require.ErrorContains(t, err, "rollback was incomplete")
	})
}

func TestMySQLFreesTheMarkWhenTheContextOfStuckWorkEnds(t *testing.T) {
	withAndWithoutXA(t, func(t *testing.T, s shop) {
		ctx, cancel := context.WithCancel(t.Context())
		patience, giveUp := context.WithTimeout(t.Context(), 10*time.Second)
		defer giveUp()
		err := s.guard.Do(ctx, s.db, "stock", guardtest.Base, func(tx *sql.Tx) error {
			run(t, tx, "UPDATE stock SET n = 98")
			cancel()
			require.NoError(t, s.counter(patience).Update("stock", guardtest.Base+1, guardtest.Increment))
			_, err := tx.Exec("UPDATE stock SET n = 99")
			require.ErrorIs(t, err, sql.ErrTxDone)
			return nil
		})
		require.ErrorIs(t, err, context.Canceled)
		require.Equal(t, 1, stock(t, s.db))
	})
}

func TestMySQLWithoutXAWritesNothingOnceAStatementHasEndedTheTransaction(t *testing.T) {
	eachDatabaseOf(t, fencing.MySQL, func(t *testing.T, d database) {
		for _, ending := range []string{"TRUNCATE stock", "DROP TABLE stock", "ALTER TABLE stock DROP n, ADD m INT", "COMMIT", "ROLLBACK", "BEGIN"} {
			t.Run(ending, func(t *testing.T) {
				if ending == "BEGIN" && realMySQL != "" {
					t.Skip("MySQL ignores the session's access mode after BEGIN, so only XA stops that")
				}
				s := d.open(t).withoutXA(t)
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
