package display

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMessageHidesPasswordsAndKeepsLines(t *testing.T) {
	assert.Equal(t, "bad \"redis://***@a\"\nbad a?password=***&db=1 \\x1b[0m",
		Message("bad \"redis://u:p@ss w@a\"\nbad a?password=pw&db=1 \x1b[0m"))
}

func FuzzNothingUnprintableGetsThrough(f *testing.F) {
	for _, seed := range []string{"größe 注文", "\x1b]0;x\a", "\u009b\u202e\x7f\U000e0001", "\xff\t\n", " "} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var table, encoded strings.Builder
		require.NoError(t, Table(&table, [][]string{{text, text}}))
		require.Equal(t, 1, strings.Count(table.String(), "\n"))
		require.NoError(t, JSON(&encoded, text))
		for _, printed := range []string{table.String(), encoded.String(), Message(text)} {
			require.False(t, strings.ContainsFunc(strings.ReplaceAll(printed, "\n", ""), unprintable), "%q", printed)
		}
		var decoded string
		require.NoError(t, json.Unmarshal([]byte(encoded.String()), &decoded))
		require.Equal(t, string([]rune(text)), decoded)
	})
}
