package fencing_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
)

func TestNewSQLRefusesBadSettings(t *testing.T) {
	for _, table := range []string{"", "Marks", "1marks", "a.b.c", "a.", "my marks", "marks;", `a"b`, "a`b", "marks\n", strings.Repeat("x", 64)} {
		_, err := fencing.NewSQL(fencing.PostgreSQL, table)
		require.ErrorContains(t, err, "invalid table name", table)
	}
	_, err := fencing.NewSQL("oracle", "marks")
	require.ErrorContains(t, err, `unknown SQL dialect "oracle"`)
}
