package fencing

import (
	"context"
	"database/sql"
	"errors"
	"strings"
)

var errSecondTable = errors.New("a role that writes the same data has a table of that name in its own schema, " +
	"and a second one would not fence it: give every guard the same schema.table")

func postgresMarks(table string) markTable {
	return markTable{
		ddl: "CREATE TABLE IF NOT EXISTS " + quote(table, `"`) + ` (
  resource BYTEA PRIMARY KEY,
  token    BIGINT NOT NULL
)`,
		exists:    postgresTable(table).exists,
		isolation: sql.LevelReadCommitted,
		raise:     upsert(postgresUpsert(table)),
	}
}

func postgresUpsert(table string) string {
	return "INSERT INTO " + quote(table, `"`) + ` AS mark (resource, token) VALUES ($1, $2)
			ON CONFLICT (resource) DO UPDATE SET token = GREATEST(mark.token, excluded.token) RETURNING token`
}

type postgresTable string

// exists searches the whole path, where IF NOT EXISTS looks only in its first schema. P3 needs all
// writers of the data to share one table of marks, so it also fails if a new table would be a second one.
func (t postgresTable) exists(ctx context.Context, db Querier) (bool, error) {
	found, err := queryNumber[int64](ctx, db, "SELECT count(to_regclass($1::text))", quote(string(t), `"`))
	if err != nil || found > 0 || strings.Contains(string(t), ".") {
		return found > 0, err
	}
	rivals, err := queryNumber[int64](ctx, db, postgresRivals, string(t))
	if rivals > 0 {
		return false, errSecondTable
	}
	return false, err
}

// postgresRivals counts the other roles that have the table in a schema of their own name, which the
// default search path puts first, and that may write a table on our path which we may write too.
const postgresRivals = `SELECT count(*) FROM pg_class marks
	JOIN pg_namespace home ON home.oid = marks.relnamespace
	JOIN pg_roles rival ON rival.rolname = home.nspname AND rival.rolname <> current_user
	WHERE marks.relname = $1::text AND EXISTS (
		SELECT 1 FROM pg_class shared JOIN pg_namespace place ON place.oid = shared.relnamespace
		WHERE shared.relkind IN ('r', 'p') AND place.nspname = ANY (current_schemas(false))
			AND has_table_privilege(shared.oid, 'INSERT, UPDATE, DELETE')
			AND has_table_privilege(rival.oid, shared.oid, 'INSERT, UPDATE, DELETE'))`
