package guards_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/guardtest"
)

var mysqlThatRollsBack = sharedServer(startMySQL, "--innodb-rollback-on-timeout")

type execer interface {
	Exec(string, ...any) (sql.Result, error)
}

func run(t *testing.T, on execer, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		_, err := on.Exec(statement)
		require.NoError(t, err, statement)
	}
}

// requireNothingKept has end make the database roll a fenced transaction back.
// The work ignores that, and writes after a later holder has.
func (s shop) requireNothingKept(t *testing.T, end func(*sql.Tx)) {
	err := s.guard.Do(t.Context(), s.db, "stock", guardtest.Base, func(tx *sql.Tx) error {
		end(tx)
		require.NoError(t, s.counter(t.Context()).Update("stock", guardtest.Base+1, guardtest.Increment))
		for _, write := range []string{"DELETE FROM stock", "INSERT INTO stock VALUES (98)", "UPDATE stock SET n = 99"} {
			_, _ = tx.Exec(write)
		}
		return nil
	})
	var sum int
	require.NoError(t, s.db.QueryRow("SELECT COALESCE(SUM(n), 0) FROM stock").Scan(&sum))
	require.Equal(t, 1, sum)
	require.ErrorContains(t, err, "ended early")
}

// withRival returns a transaction that has locked all bins but the first.
func (s shop) withRival(t *testing.T) *sql.Tx {
	run(t, s.db, "DROP TABLE IF EXISTS bins", "CREATE TABLE bins (id INT PRIMARY KEY, n INT)",
		"INSERT INTO bins WITH RECURSIVE s (id) AS (SELECT 1 UNION SELECT id + 1 FROM s WHERE id < 100) SELECT id, 0 FROM s")
	rival := s.begin(t, sql.LevelReadCommitted)
	run(t, rival, "UPDATE bins SET n = 1 WHERE id > 1")
	return rival
}

// deadlock makes tx the victim of a deadlock with the transaction of withRival.
func deadlock(t *testing.T, tx, rival *sql.Tx) {
	run(t, tx, "UPDATE bins SET n = 2 WHERE id = 1")
	rivalDone := make(chan error)
	go func() {
		_, err := rival.Exec("UPDATE bins SET n = 1 WHERE id = 1")
		rivalDone <- err
	}()
	// Whichever closes the cycle, the victim is the one that has written less.
	_, err := tx.Exec("UPDATE bins SET n = 2 WHERE id = 2")
	require.ErrorIs(t, err, &mysql.MySQLError{Number: 1213})
	require.NoError(t, <-rivalDone)
}

func TestMySQLKeepsNothingAfterADeadlock(t *testing.T) {
	withAndWithoutXA(t, func(t *testing.T, s shop) {
		rival := s.withRival(t)
		s.requireNothingKept(t, func(tx *sql.Tx) { deadlock(t, tx, rival) })
	})
}

func TestMySQLLetsNothingCommitAfterADeadlock(t *testing.T) {
	for _, ending := range []string{"TRUNCATE stock", "COMMIT", "BEGIN", "SET autocommit = 1"} {
		t.Run(ending, func(t *testing.T) {
			s := firstDatabaseOf(fencing.MySQL).open(t)
			rival := s.withRival(t)
			require.Error(t, s.guard.Do(t.Context(), s.db, "stock", guardtest.Base, func(tx *sql.Tx) error {
				deadlock(t, tx, rival)
				for _, statement := range []string{"UPDATE stock SET n = 98", ending, "UPDATE stock SET n = 99", "COMMIT"} {
					_, _ = tx.Exec(statement)
				}
				return nil
			}))
			require.Zero(t, stock(t, s.db))
		})
	}
}

func TestMySQLKeepsNothingAfterALockWaitTimeout(t *testing.T) {
	s := database{dialect: fencing.MySQL, server: mysqlThatRollsBack, settings: "&innodb_lock_wait_timeout=1"}.open(t)
	s.withRival(t)
	s.requireNothingKept(t, func(tx *sql.Tx) {
		_, err := tx.Exec("UPDATE bins SET n = 2 WHERE id = 2")
		require.ErrorIs(t, err, &mysql.MySQLError{Number: 1205})
	})
}

func TestMySQLDoRestoresTheSessionsOwnSettings(t *testing.T) {
	query := "SELECT CONCAT_WS(' ', CONNECTION_ID(), @@autocommit, @@tx_read_only)"
	if realMySQL != "" {
		query = "SELECT CONCAT_WS(' ', CONNECTION_ID(), @@autocommit, @@transaction_read_only, @@xa_detach_on_prepare)"
	}
	for _, setting := range []string{"SET autocommit = 1", "SET autocommit = 0", "SET SESSION TRANSACTION READ ONLY"} {
		s := firstDatabaseOf(fencing.MySQL).open(t)
		s.db.SetMaxOpenConns(1)
		run(t, s.db, setting)
		var before, after string
		require.NoError(t, s.db.QueryRow(query).Scan(&before))
		for _, result := range []error{nil, guardtest.ErrWork} {
			_ = s.guard.Do(t.Context(), s.db, "stock", guardtest.Base, func(*sql.Tx) error { return result })
			require.NoError(t, s.db.QueryRow(query).Scan(&after))
			require.Equal(t, before, after, setting)
		}
	}
}

func TestSQLiteKeepsNothingAfterItRollsBack(t *testing.T) {
	eachDatabaseOf(t, fencing.SQLite, func(t *testing.T, d database) {
		for name, ending := range map[string]string{
			"a conflict": "INSERT OR ROLLBACK INTO bins VALUES (1, NULL)",
			"a trigger":  "DELETE FROM bins",
		} {
			t.Run(name, func(t *testing.T) {
				s := d.open(t)
				run(t, s.db, "CREATE TABLE bins (id INTEGER PRIMARY KEY, n)", "INSERT INTO bins VALUES (1, 0)",
					"CREATE TRIGGER keep BEFORE DELETE ON bins BEGIN SELECT RAISE(ROLLBACK, 'kept'); END")
				s.requireNothingKept(t, func(tx *sql.Tx) {
					_, err := tx.Exec(ending)
					require.Error(t, err)
				})
			})
		}
	})
}

// A full disk undoes the statement or the whole transaction, as SQLite sees fit.
func TestSQLiteKeepsAllOrNothingOnAFullDisk(t *testing.T) {
	s := firstDatabaseOf(fencing.SQLite).open(t)
	err := s.guard.Do(t.Context(), s.db, "stock", guardtest.Base, func(tx *sql.Tx) error {
		run(t, tx, "UPDATE stock SET n = n + 1", "CREATE TABLE heap (n)", "PRAGMA max_page_count = 50")
		_, err := tx.Exec("INSERT INTO heap VALUES (zeroblob(1000000))")
		require.ErrorContains(t, err, "full")
		_, _ = tx.Exec("UPDATE stock SET n = n + 10")
		return nil
	})
	want := 11
	if err != nil {
		want = 0
	}
	require.Equal(t, want, stock(t, s.db), "Do returned %v", err)
}

func TestSQLiteDoAllowsAnyWorkAndLeavesNothingOnTheConnection(t *testing.T) {
	s := firstDatabaseOf(fencing.SQLite).open(t)
	s.db.SetMaxOpenConns(1)
	run(t, s.db, `CREATE TABLE "odd "" name" (n)`, "CREATE TABLE old (id INTEGER PRIMARY KEY AUTOINCREMENT)", "CREATE VIRTUAL TABLE words USING fts5(text)")
	require.NoError(t, s.guard.Do(t.Context(), s.db, "stock", guardtest.Base, func(tx *sql.Tx) error {
		run(t, tx, "SAVEPOINT mine", "INSERT INTO words VALUES ('a')", "RELEASE mine", "DROP TABLE old", `ALTER TABLE "odd "" name" RENAME TO even`)
		return nil
	}))
	ctx, cancel := context.WithCancel(t.Context())
	require.Error(t, s.guard.Do(ctx, s.db, "stock", guardtest.Base, func(*sql.Tx) error { cancel(); return nil }))
	var left int
	require.NoError(t, s.db.QueryRow("SELECT count(*) FROM sqlite_temp_master").Scan(&left))
	require.Zero(t, left)
}

func TestPostgreSQLKeepsNothingAfterAnError(t *testing.T) {
	eachDatabaseOf(t, fencing.PostgreSQL, func(t *testing.T, d database) {
		s := d.open(t)
		require.Error(t, s.guard.Do(t.Context(), s.db, "stock", guardtest.Base, func(tx *sql.Tx) error {
			_, _ = tx.Exec("SELECT 1/0")
			_, err := tx.Exec("UPDATE stock SET n = 99")
			require.ErrorContains(t, err, "25P02")
			return nil
		}))
		require.Zero(t, stock(t, s.db))
	})
}
