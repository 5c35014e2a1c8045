package guards_test

import (
	"context"
	"database/sql"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/require"
	gormmysql "gorm.io/driver/mysql"
	gormpostgres "gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/guardtest"
)

// A sale reads the stock and writes one more, in a transaction of some library.
type sale func(ctx context.Context, token fencing.Token) error

const (
	readStock  = "SELECT n FROM stock"
	writeStock = "UPDATE stock SET n = %d"
)

// requireFenced mixes the library's transactions with those of Do, on one table.
func requireFenced(t *testing.T, s shop, sell sale) {
	ctx, viaDo := t.Context(), s.counter(t.Context())
	guardtest.Race(t, func() error {
		err := sell(ctx, guardtest.Base)
		for isSnapshotConflict(err) {
			err = sell(ctx, guardtest.Base)
		}
		if err != nil {
			return err
		}
		return viaDo.Update("stock", guardtest.Base, guardtest.Increment)
	})
	require.NoError(t, sell(ctx, guardtest.Base+1))
	guardtest.RequireStale(t, viaDo.Update("stock", guardtest.Base, guardtest.Increment), guardtest.Base, guardtest.Base+1)
	sold := viaDo.Read(t, guardtest.Base+2)
	require.Equal(t, 2*guardtest.Writers*guardtest.WritesEach+1, sold)
	guardtest.RequireStale(t, sell(ctx, guardtest.Base+1), guardtest.Base+1, guardtest.Base+2)
	require.ErrorIs(t, sell(ctx, 0), fencing.ErrInvalidToken)

	_, err := s.db.Exec("DROP TABLE marks")
	require.NoError(t, err)
	require.ErrorContains(t, sell(ctx, guardtest.Base+2), "marks")
	require.Equal(t, sold, stock(t, s.db))
}

func (s shop) pgxPool(t *testing.T) *pgxpool.Pool {
	pool, err := pgxpool.New(t.Context(), s.dsn)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func (s shop) pgxSale(t *testing.T) sale {
	pool, guard := s.pgxPool(t), s.guard
	return func(ctx context.Context, token fencing.Token) error {
		return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			if err := fencing.CheckPgx(ctx, guard, tx, "stock", token); err != nil {
				return err
			}
			var n int
			if err := tx.QueryRow(ctx, readStock).Scan(&n); err != nil {
				return err
			}
			_, err := tx.Exec(ctx, fmt.Sprintf(writeStock, n+1))
			return err
		})
	}
}

func TestPgxTransactionsAreFenced(t *testing.T) {
	eachDatabaseOf(t, fencing.PostgreSQL, func(t *testing.T, d database) {
		s := d.open(t)
		requireFenced(t, s, s.pgxSale(t))

		ctx, guard, pool := t.Context(), s.guard, s.pgxPool(t)
		require.NoError(t, guard.CreateTable(ctx, stdlib.OpenDBFromPool(pool)))
		tx, err := pool.Begin(ctx)
		require.NoError(t, err)
		defer func() { _ = tx.Rollback(ctx) }()
		require.NoError(t, fencing.CheckPgx(ctx, guard, tx, "\xff\x00'", 1))
		require.NoError(t, tx.Commit(ctx))
		require.ErrorIs(t, fencing.CheckPgx(ctx, guard, tx, "stock", 1), pgx.ErrTxClosed)

		other, err := fencing.NewSQL(fencing.MySQL, "marks")
		require.NoError(t, err)
		require.ErrorContains(t, fencing.CheckPgx(ctx, other, tx, "stock", 1), "dialect")
	})
}

func TestOnlyATransactionOfPgxCompiles(t *testing.T) {
	for _, outside := range []any{new(pgx.Conn), new(pgxpool.Pool), new(pgxpool.Conn)} {
		require.NotImplements(t, (*fencing.PgxTx[pgx.Row])(nil), outside)
	}
}

func eachGORM(t *testing.T, test func(*testing.T, fencing.Dialect, shop, *gorm.DB)) {
	for dialect, dialector := range map[fencing.Dialect]func(*sql.DB) gorm.Dialector{
		fencing.PostgreSQL: func(db *sql.DB) gorm.Dialector { return gormpostgres.New(gormpostgres.Config{Conn: db}) },
		fencing.MySQL:      func(db *sql.DB) gorm.Dialector { return gormmysql.New(gormmysql.Config{Conn: db}) },
	} {
		for name, prepared := range map[string]bool{"plain": false, "prepared": true} {
			t.Run(name+" "+string(dialect), func(t *testing.T) {
				s := firstDatabaseOf(dialect).open(t)
				db, err := gorm.Open(dialector(s.db), &gorm.Config{PrepareStmt: prepared, Logger: logger.Discard})
				require.NoError(t, err)
				test(t, dialect, s, db)
			})
		}
	}
}

type stockRow struct{ N int }

func (stockRow) TableName() string { return "stock" }

func TestGORMWorksThroughDo(t *testing.T) {
	eachGORM(t, func(t *testing.T, dialect fencing.Dialect, s shop, orm *gorm.DB) {
		db, guard := s.db, s.guard
		fenced := func(ctx context.Context, token fencing.Token, sell func(*gorm.DB) error) error {
			return guard.Do(ctx, db, "stock", token, func(tx *sql.Tx) error {
				session := orm.WithContext(ctx)
				session.Statement.ConnPool = tx
				return sell(session)
			})
		}

		err := fenced(t.Context(), guardtest.Base, func(session *gorm.DB) error {
			require.NoError(t, session.Create(&stockRow{7}).Error)
			require.NoError(t, session.Transaction(func(nested *gorm.DB) error { return nested.Create(&stockRow{8}).Error }))
			if dialect == fencing.MySQL {
				require.ErrorIs(t, session.Exec("TRUNCATE stock").Error, errRefusedInXA)
			}
			return guardtest.ErrWork
		})
		require.ErrorIs(t, err, guardtest.ErrWork)
		var rows []stockRow
		require.NoError(t, orm.Find(&rows).Error)
		require.Equal(t, []stockRow{{0}}, rows, "GORM wrote outside the transaction")

		requireFenced(t, s, func(ctx context.Context, token fencing.Token) error {
			return fenced(ctx, token, func(session *gorm.DB) error {
				var row stockRow
				if err := session.Take(&row).Error; err != nil {
					return err
				}
				return session.Model(&row).Where("n >= 0").Update("n", row.N+1).Error
			})
		})
	})
}

func TestGORMTransactionsAreFenced(t *testing.T) {
	eachGORM(t, func(t *testing.T, dialect fencing.Dialect, s shop, db *gorm.DB) {
		guard := s.guard
		sell := func(ctx context.Context, token fencing.Token) error {
			return db.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
				if err := guard.CheckTx(ctx, tx.Statement.ConnPool, "stock", token); err != nil {
					return err
				}
				var n int
				if err := tx.Raw(readStock).Scan(&n).Error; err != nil {
					return err
				}
				return tx.Exec("UPDATE stock SET n = ?", n+1).Error
			})
		}
		require.ErrorIs(t, guard.CheckTx(t.Context(), db.Statement.ConnPool, "stock", 1), fencing.ErrNoTransaction)
		requireFenced(t, s, sell)

		guard, err := fencing.NewSQL(dialect, "missing")
		require.NoError(t, err)
		require.ErrorContains(t, sell(t.Context(), 1), "missing", "a statement that cannot be prepared")
	})
}

func TestSqlxWorksThroughDo(t *testing.T) {
	drivers := map[fencing.Dialect]string{fencing.PostgreSQL: "pgx", fencing.MySQL: "mysql", fencing.SQLite: "sqlite"}
	for dialect, driver := range drivers {
		t.Run(string(dialect), func(t *testing.T) {
			s := firstDatabaseOf(dialect).open(t)
			dbx, guard := sqlx.NewDb(s.db, driver), s.guard
			sell := func(ctx context.Context, txx *sqlx.Tx) error {
				var row stockRow
				if err := txx.GetContext(ctx, &row, dbx.Rebind("SELECT n FROM stock WHERE n >= ?"), 0); err != nil {
					return err
				}
				query, args, err := dbx.BindNamed("UPDATE stock SET n = :n + 1", row)
				if err != nil {
					return err
				}
				_, err = txx.ExecContext(ctx, query, args...)
				return err
			}
			requireFenced(t, s, func(ctx context.Context, token fencing.Token) error {
				return guard.Do(ctx, dbx.DB, "stock", token, func(tx *sql.Tx) error {
					return sell(ctx, &sqlx.Tx{Tx: tx, Mapper: dbx.Mapper})
				})
			})
		})
	}
}

func TestSqlxTransactionsAreFenced(t *testing.T) {
	for _, dialect := range dialects {
		t.Run(string(dialect), func(t *testing.T) {
			s := firstDatabaseOf(dialect).open(t)
			db, guard := sqlx.NewDb(s.db, string(dialect)), s.guard
			require.ErrorIs(t, guard.CheckTx(t.Context(), db, "stock", 1), fencing.ErrNoTransaction)
			requireFenced(t, s, func(ctx context.Context, token fencing.Token) error {
				tx, err := db.BeginTxx(ctx, nil)
				if err != nil {
					return err
				}
				defer func() { _ = tx.Rollback() }()
				if err := guard.CheckTx(ctx, tx, "stock", token); err != nil {
					return err
				}
				var n int
				if err := tx.GetContext(ctx, &n, readStock); err != nil {
					return err
				}
				if _, err := tx.ExecContext(ctx, fmt.Sprintf(writeStock, n+1)); err != nil {
					return err
				}
				return tx.Commit()
			})
		})
	}
}

// sqlcDBTX and sqlcQueries have the shape of what sqlc generates for database/sql.
type sqlcDBTX interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	PrepareContext(context.Context, string) (*sql.Stmt, error)
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

type sqlcQueries struct{ db sqlcDBTX }

func (*sqlcQueries) WithTx(tx *sql.Tx) *sqlcQueries { return &sqlcQueries{tx} }

func (q *sqlcQueries) SellOne(ctx context.Context) error {
	_, err := q.db.ExecContext(ctx, "UPDATE stock SET n = n + 1")
	return err
}

func TestSqlcWorksThroughDo(t *testing.T) {
	for _, dialect := range dialects {
		t.Run(string(dialect), func(t *testing.T) {
			s := firstDatabaseOf(dialect).open(t)
			db, guard, queries := s.db, s.guard, &sqlcQueries{s.db}
			requireFenced(t, s, func(ctx context.Context, token fencing.Token) error {
				return guard.Do(ctx, db, "stock", token, func(tx *sql.Tx) error {
					return queries.WithTx(tx).SellOne(ctx)
				})
			})
		})
	}
}
