package redlock

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/script"
)

func FuzzParseHandover(f *testing.F) {
	valid := handover{prefix: "lock:", name: "a.b\xff", holder: script.HolderValue("id", "1 host", "a label"), token: 1 << 52}
	parsed, err := parseHandover(valid.String())
	require.NoError(f, err)
	require.Equal(f, valid, parsed)
	f.Add(valid.String())
	f.Add("rf1.1....00000000")
	f.Fuzz(func(t *testing.T, text string) {
		if parsed, err := parseHandover(text); err == nil {
			require.Equal(t, strings.TrimSpace(text), parsed.String())
			require.Positive(t, parsed.token)
		}
	})
}
