package guards_test

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/guardtest"
)

func TestSQLKeepsTheRule(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d database) {
		guardtest.Rule(t, func(t *testing.T) guardtest.Counter { return d.open(t).counter(t.Context()) })
	})
}

func TestSQLFencedReadPreventsTheLostUpdate(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d database) {
		s := d.open(t)
		s.counter(t.Context()).LostUpdate(t, func() int { return stock(t, s.db) })
	})
}

func TestSQLCheckSerialisesTheCallersOwnTransactions(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d database) {
		s := d.open(t)
		attempt := func() error {
			tx, err := s.db.BeginTx(t.Context(), nil)
			if err != nil {
				return err
			}
			defer func() { _ = tx.Rollback() }()
			if err := s.guard.Check(t.Context(), tx, "stock", guardtest.Base); err != nil {
				return err
			}
			return errors.Join(updateStock(tx, guardtest.Increment), tx.Commit())
		}
		guardtest.Race(t, func() error {
			for {
				if err := attempt(); !isSnapshotConflict(err) {
					return err
				}
			}
		})
		require.Equal(t, guardtest.Writers*guardtest.WritesEach, stock(t, s.db))
	})
}

func isSnapshotConflict(err error) bool {
	var state interface{ SQLState() string }
	return (errors.As(err, &state) && state.SQLState() == "40001") ||
		errors.Is(err, &mysql.MySQLError{Number: 1020})
}

func TestSQLCheckRefusesASnapshotThatMissesAFencedWrite(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d database) {
		if d.name == "SQLite" {
			t.Skip("without WAL there are no snapshots: a reader holds off every writer")
		}
		for name, earlier := range map[string]fencing.Token{"no mark yet": 0, "lower mark": guardtest.Base - 1, "same mark": guardtest.Base} {
			t.Run(name, func(t *testing.T) {
				s := d.open(t)
				c := s.counter(t.Context())
				if earlier != 0 {
					c.Read(t, earlier)
				}
				tx := s.begin(t, sql.LevelRepeatableRead)
				require.Zero(t, stock(t, tx))
				require.NoError(t, c.Update("stock", guardtest.Base, guardtest.Increment))
				require.Zero(t, stock(t, tx), "the snapshot hides the write")

				err := s.guard.Check(t.Context(), tx, "stock", guardtest.Base+1)
				require.NotErrorIs(t, err, fencing.ErrStale)
				switch {
				case d.dialect == fencing.MySQL && !isSnapshotConflict(err):
					require.ErrorIs(t, err, fencing.ErrOldSnapshot)
				case d.dialect == fencing.SQLite:
					require.ErrorContains(t, err, "locked")
				default:
					require.True(t, isSnapshotConflict(err), err)
				}
			})
		}
	})
}

func TestSQLCheckIsPartOfTheTransaction(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d database) {
		s := d.open(t)
		tx := s.begin(t, sql.LevelDefault)
		require.Zero(t, stock(t, tx)) // a snapshot that misses nothing is no reason to refuse
		require.NoError(t, s.guard.Check(t.Context(), tx, "stock", guardtest.Base+1))
		require.NoError(t, s.guard.Check(t.Context(), tx, "stock", guardtest.Base+1))
		require.NoError(t, s.guard.Check(t.Context(), tx, "other", 1))
		guardtest.RequireStale(t, s.guard.Check(t.Context(), tx, "stock", guardtest.Base), guardtest.Base, guardtest.Base+1)
		require.ErrorIs(t, s.guard.Check(t.Context(), tx, "stock", 0), fencing.ErrInvalidToken)
		require.NoError(t, tx.Rollback())
		require.NoError(t, s.counter(t.Context()).Update("stock", guardtest.Base, guardtest.Increment))
	})
}

func TestSQLOpenTransactionHoldsOffOnlyItsResource(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d database) {
		if d.dialect == fencing.SQLite {
			t.Skip("SQLite has one writer at a time")
		}
		s := d.open(t)
		old := s.begin(t, sql.LevelDefault)
		require.NoError(t, s.guard.Check(t.Context(), old, "stock", guardtest.Base))
		require.NoError(t, s.guard.Do(t.Context(), s.db, "other", guardtest.Base, func(*sql.Tx) error { return nil }))

		short, cancel := context.WithCancel(t.Context())
		defer time.AfterFunc(50*time.Millisecond, cancel).Stop()
		require.Error(t, s.counter(short).Update("stock", guardtest.Base+1, guardtest.Increment))
		require.Error(t, short.Err(), "it waited until it was cancelled")

		newer := guardtest.InBackground(func() error { return s.counter(t.Context()).Update("stock", guardtest.Base+1, guardtest.Increment) })
		require.NoError(t, updateStock(old, guardtest.Increment))
		require.NoError(t, old.Commit())
		require.NoError(t, <-newer)
		require.Equal(t, 2, stock(t, s.db))
	})
}

func TestSQLDoUndoesWorkThatPanicsOrIsCancelled(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d database) {
		s := d.open(t)
		require.Panics(t, func() {
			_ = s.guard.Do(t.Context(), s.db, "stock", guardtest.Base, func(tx *sql.Tx) error { panic(updateStock(tx, guardtest.Increment)) })
		})
		ctx, cancel := context.WithCancel(t.Context())
		require.ErrorIs(t, s.guard.Do(ctx, s.db, "stock", guardtest.Base, func(tx *sql.Tx) error {
			defer cancel()
			return updateStock(tx, guardtest.Increment)
		}), context.Canceled)
		require.Zero(t, s.counter(t.Context()).Read(t, guardtest.Base))
	})
}

func TestSQLTableMayBeQualifiedAndAReservedWord(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d database) {
		s := d.open(t)
		for _, table := range []string{"order", d.schema + ".select", strings.Repeat("x", 63)} {
			var err error
			s.guard, err = fencing.NewSQL(d.dialect, table)
			require.NoError(t, err)
			_, err = s.db.Exec(s.guard.DDL())
			require.NoError(t, err)
			require.NoError(t, s.counter(t.Context()).Update("stock", guardtest.Base, guardtest.Increment))
			guardtest.RequireStale(t, s.counter(t.Context()).Update("stock", 1, guardtest.Increment), 1, guardtest.Base)
		}
	})
}

func TestReplicasCreateTheTableAtOnce(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d database) {
		s := d.open(t)
		for range 10 {
			_, err := s.db.Exec("DROP TABLE marks")
			require.NoError(t, err)
			var replicas errgroup.Group
			for range guardtest.Writers {
				replicas.Go(func() error { return s.guard.CreateTable(t.Context(), s.db) })
			}
			require.NoError(t, replicas.Wait())
		}
		s.counter(t.Context()).Read(t, guardtest.Base)
		require.NoError(t, s.guard.CreateTable(t.Context(), s.db))
		guardtest.RequireStale(t, s.counter(t.Context()).Update("stock", 1, guardtest.Increment), 1, guardtest.Base)

		nowhere, err := fencing.NewSQL(d.dialect, "nowhere.marks")
		require.NoError(t, err)
		require.ErrorContains(t, nowhere.CreateTable(t.Context(), s.db), "nowhere")
	})
}

func TestTokenSurvivesSQL(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d database) {
		s := d.open(t)
		query := map[fencing.Dialect]string{
			fencing.PostgreSQL: "SELECT $1::bigint, $2::bigint::text",
			fencing.MySQL:      "SELECT CAST(? AS SIGNED), CAST(? AS CHAR)",
			fencing.SQLite:     "SELECT CAST(? AS INTEGER), CAST(? AS TEXT)",
		}[d.dialect]
		for _, token := range []fencing.Token{0, 1, guardtest.Base, guardtest.MaxToken} {
			number, text := fencing.Token(7), fencing.Token(7)
			require.NoError(t, s.db.QueryRow(query, token, token).Scan(&number, &text))
			require.Equal(t, token, number)
			require.Equal(t, token, text)
		}
	})
}
