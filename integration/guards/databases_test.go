package guards_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/internal/testbed/guardtest"
	"github.com/redfence/redfence/internal/testbed/testdb"
)

var (
	postgres    = sharedServer(testdb.StartPostgres, "--fsync=off")
	mysqlServer = sharedServer(startMySQL, "--innodb-flush-log-at-trx-commit=0")
	started     []*testdb.Server
)

// realMySQL is a program that takes MariaDB's place. `make test-mysql` sets it.
var realMySQL = os.Getenv("REDFENCE_MYSQL_SERVER")

func startMySQL(ctx context.Context, flags ...string) (*testdb.Server, error) {
	if realMySQL != "" {
		return testdb.StartMySQL(ctx, realMySQL, append(flags, "--sync-binlog=0")...)
	}
	return testdb.StartMariaDB(ctx, flags...)
}

func TestMain(m *testing.M) {
	m.Run()
	for _, server := range started {
		server.Close()
	}
}

// sharedServer starts a server on first use. Tests that use one do not run in parallel.
func sharedServer(start func(context.Context, ...string) (*testdb.Server, error), flag string) func() (*testdb.Server, error) {
	return sync.OnceValues(func() (*testdb.Server, error) {
		server, err := start(context.Background(), flag)
		if err == nil {
			started = append(started, server)
		}
		return server, err
	})
}

type database struct {
	name     string
	dialect  fencing.Dialect
	schema   string
	server   func() (*testdb.Server, error) // nil for SQLite
	settings string
}

var databases = append([]database{
	{"PostgreSQL", fencing.PostgreSQL, "public", postgres, ""},
	{"PostgreSQL serializable", fencing.PostgreSQL, "public", postgres, "&default_transaction_isolation=serializable&default_query_exec_mode=simple_protocol"},
	{"SQLite WAL", fencing.SQLite, "main", nil, "&_pragma=journal_mode(wal)"},
	{"SQLite", fencing.SQLite, "main", nil, ""},
}, mysqlDatabases()...)

func mysqlDatabases() []database {
	const foundRows = "&clientFoundRows=true&interpolateParams=true&sql_mode=%27%27"
	with := func(name, settings string) database {
		return database{name, fencing.MySQL, "redfence", mysqlServer, settings}
	}
	if realMySQL != "" {
		return []database{with("MySQL", ""), with("MySQL clientFoundRows", foundRows)}
	}
	return []database{
		with("MariaDB", "&innodb_snapshot_isolation=OFF"),
		with("MariaDB snapshot isolation", "&innodb_snapshot_isolation=ON"),
		with("MariaDB clientFoundRows", foundRows),
	}
}

func eachDatabase(t *testing.T, test func(*testing.T, database)) {
	for _, d := range databases {
		t.Run(d.name, func(t *testing.T) { test(t, d) })
	}
}

var dialects = []fencing.Dialect{fencing.PostgreSQL, fencing.MySQL, fencing.SQLite}

func eachDatabaseOf(t *testing.T, dialect fencing.Dialect, test func(*testing.T, database)) {
	for _, d := range databases {
		if d.dialect == dialect {
			t.Run(d.name, func(t *testing.T) { test(t, d) })
		}
	}
}

func firstDatabaseOf(dialect fencing.Dialect) database {
	return databases[slices.IndexFunc(databases, func(d database) bool { return d.dialect == dialect })]
}

// shop is a database with a guard and one number, which starts at 0.
type shop struct {
	db    *sql.DB
	guard *fencing.SQL
	dsn   string
}

func (d database) open(t *testing.T) shop {
	t.Helper()
	driver, dsn := "sqlite", filepath.Join(t.TempDir(), "db")+"?_pragma=busy_timeout(60000)&_pragma=synchronous(off)"
	if d.server != nil {
		bedtest.Slow(t)
		server, err := d.server()
		if errors.Is(err, testdb.ErrNotInstalled) {
			bedtest.Missing(t, err.Error())
		}
		require.NoError(t, err)
		driver, dsn = server.Driver, server.DSN
	}
	db, err := sql.Open(driver, dsn+d.settings)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	db.SetMaxIdleConns(guardtest.Writers)
	guard, err := fencing.NewSQL(d.dialect, "marks")
	require.NoError(t, err)
	for _, statement := range []string{
		"DROP TABLE IF EXISTS marks", "DROP TABLE IF EXISTS stock", guard.DDL(),
		"CREATE TABLE stock (n INTEGER)", "INSERT INTO stock VALUES (0)",
	} {
		_, err := db.Exec(statement)
		require.NoError(t, err)
	}
	return shop{db, guard, dsn + d.settings}
}

// reopen returns the same shop through a pool with another DSN.
func (s shop) reopen(t *testing.T, driver, dsn string) shop {
	t.Helper()
	db, err := sql.Open(driver, dsn)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return shop{db, s.guard, dsn}
}

func (s shop) begin(t *testing.T, level sql.IsolationLevel) *sql.Tx {
	t.Helper()
	tx, err := s.db.BeginTx(t.Context(), &sql.TxOptions{Isolation: level})
	require.NoError(t, err)
	t.Cleanup(func() { _ = tx.Rollback() })
	return tx
}

func (s shop) counter(ctx context.Context) guardtest.Counter {
	return guardtest.Counter{Update: func(resource string, token fencing.Token, fn func(int) (int, error)) error {
		return s.guard.Do(ctx, s.db, resource, token, func(tx *sql.Tx) error { return updateStock(tx, fn) })
	}}
}

// updateStock writes even when fn fails, to leave something to undo.
func updateStock(tx *sql.Tx, fn func(int) (int, error)) error {
	var n int
	if err := tx.QueryRow("SELECT n FROM stock").Scan(&n); err != nil {
		return err
	}
	n, fnErr := fn(n)
	_, err := tx.Exec(fmt.Sprintf("UPDATE stock SET n = %d", n))
	return errors.Join(fnErr, err)
}

func stock(t *testing.T, from interface{ QueryRow(string, ...any) *sql.Row }) (n int) {
	t.Helper()
	require.NoError(t, from.QueryRow("SELECT n FROM stock").Scan(&n))
	return n
}
