package fencing_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
)

// Users copy the DDL from the manual into their migrations.
func TestManualShowsTheRealDDL(t *testing.T) {
	manual, err := os.ReadFile("../docs/fencing.md")
	require.NoError(t, err)
	for _, dialect := range []fencing.Dialect{fencing.PostgreSQL, fencing.MySQL, fencing.SQLite} {
		guard, err := fencing.NewSQL(dialect, "fencing_marks")
		require.NoError(t, err)
		require.Contains(t, strings.ReplaceAll(string(manual), "\r", ""), guard.DDL())
	}
}
