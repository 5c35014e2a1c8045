package guards_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/guardtest"
)

// asRole returns the shop as a new role of PostgreSQL sees it. The role has a schema of its own name.
func (s shop) asRole(t *testing.T, role string) shop {
	run(t, s.db, "CREATE ROLE "+role+" LOGIN PASSWORD 'secret'", "CREATE SCHEMA AUTHORIZATION "+role)
	t.Cleanup(func() { run(t, s.db, "DROP OWNED BY "+role, "DROP ROLE "+role) })
	_, server, _ := strings.Cut(s.dsn, "@")
	return s.reopen(t, "pgx", "postgres://"+role+":secret@"+server)
}

// requireSharedMarks has each writer call CreateTable, and the second find the first one's mark.
func requireSharedMarks(t *testing.T, first, second shop) {
	ctx := t.Context()
	require.NoError(t, first.guard.CreateTable(ctx, first.db))
	first.counter(ctx).Read(t, guardtest.Base)
	require.NoError(t, second.guard.CreateTable(ctx, second.db))
	guardtest.RequireStale(t, second.counter(ctx).Update("stock", 1, guardtest.Increment), 1, guardtest.Base)
}

func TestCreateTableHidesNoTableOnPostgreSQL(t *testing.T) {
	eachDatabaseOf(t, fencing.PostgreSQL, func(t *testing.T, d database) {
		s := d.open(t)
		clerk := s.asRole(t, "clerk")
		require.NoError(t, clerk.guard.CreateTable(t.Context(), clerk.db), "before it may read the marks")
		run(t, s.db, "GRANT ALL ON stock, marks TO clerk")
		requireSharedMarks(t, s, clerk)
	})
}

func TestCreateTableHidesNoAttachedTableOnSQLite(t *testing.T) {
	s := firstDatabaseOf(fencing.SQLite).open(t)
	other := s.reopen(t, "sqlite", ":memory:")
	other.db.SetMaxOpenConns(1)
	file, _, _ := strings.Cut(s.dsn, "?")
	_, err := other.db.Exec("ATTACH ? AS shop", file)
	require.NoError(t, err)
	requireSharedMarks(t, s, other)
}

func TestCreateTableMakesNoSecondTableForSharedData(t *testing.T) {
	eachDatabaseOf(t, fencing.PostgreSQL, func(t *testing.T, d database) {
		ctx, s := t.Context(), d.open(t)
		clerk, packer, stranger := s.asRole(t, "clerk"), s.asRole(t, "packer"), s.asRole(t, "stranger")
		run(t, s.db, "DROP TABLE marks", "GRANT ALL ON stock TO clerk, packer")
		require.NoError(t, s.guard.CreateTable(ctx, clerk.db))

		require.ErrorContains(t, s.guard.CreateTable(ctx, s.db), "schema.table")
		require.ErrorContains(t, s.guard.CreateTable(ctx, packer.db), "schema.table")
		require.NoError(t, s.guard.CreateTable(ctx, stranger.db), "it shares no data")

		qualified, err := fencing.NewSQL(fencing.PostgreSQL, "public.marks")
		require.NoError(t, err)
		require.NoError(t, qualified.CreateTable(ctx, s.db))
		require.NoError(t, s.guard.CreateTable(ctx, clerk.db), "tables that exist stay in use")
	})
}

func TestCreateTableNeedsNoRightToCreateATableThatExists(t *testing.T) {
	t.Run("PostgreSQL", func(t *testing.T) {
		s := firstDatabaseOf(fencing.PostgreSQL).open(t)
		clerk := s.asRole(t, "clerk")
		run(t, s.db, "DROP SCHEMA clerk", "GRANT SELECT, INSERT, UPDATE ON marks TO clerk")
		requireSharedMarks(t, s, clerk)
	})
	t.Run("MySQL", func(t *testing.T) {
		s := firstDatabaseOf(fencing.MySQL).open(t)
		const clerk = "clerk@'127.0.0.1'"
		run(t, s.db, "CREATE USER "+clerk+" IDENTIFIED BY 'secret'", "GRANT SELECT, INSERT, UPDATE ON marks TO "+clerk)
		defer run(t, s.db, "DROP USER "+clerk)
		_, server, _ := strings.Cut(s.dsn, "@")
		requireSharedMarks(t, s, s.reopen(t, "mysql", "clerk:secret@"+server))
	})
}
