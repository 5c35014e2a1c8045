package guards_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/guardtest"
)

func TestATableOfFormat1KeepsItsMarks(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d database) {
		s := d.open(t)
		fixture, err := os.ReadFile("testdata/format-1." + string(d.dialect) + ".sql")
		require.NoError(t, err)
		for statement := range strings.SplitSeq("DROP TABLE marks;"+strings.TrimRight(string(fixture), ";\r\n"), ";") {
			_, err := s.db.Exec(statement)
			require.NoError(t, err)
		}
		guardtest.RequireStoredMark(t, s.counter(t.Context()).Update, 0)
	})
}
