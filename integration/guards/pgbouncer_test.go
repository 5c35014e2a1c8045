package guards_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/testdb"
)

func TestGuardsWorkBehindPgBouncer(t *testing.T) {
	program := os.Getenv("REDFENCE_PGBOUNCER")
	if program == "" {
		t.Skip("REDFENCE_PGBOUNCER=$(scripts/fetch-server.sh pgbouncer sid) runs it")
	}
	d := firstDatabaseOf(fencing.PostgreSQL)
	// cache_statement is pgx's default. It needs a PgBouncer that tracks prepared statements, as sid's does.
	for _, mode := range []string{"exec", "simple_protocol", "cache_describe", "cache_statement"} {
		t.Run(mode, func(t *testing.T) {
			s := d.open(t)
			server, err := d.server()
			require.NoError(t, err)
			bouncer, err := testdb.StartPgBouncer(t.Context(), program, server)
			require.NoError(t, err)
			defer bouncer.Close()
			s = s.reopen(t, bouncer.Driver, bouncer.DSN+"&default_query_exec_mode="+mode)
			run(t, s.db, "DROP TABLE marks")
			require.NoError(t, s.guard.CreateTable(t.Context(), s.db))
			requireFenced(t, s, s.pgxSale(t))
		})
	}
}
