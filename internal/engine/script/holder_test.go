package script

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzAHolderReadsAsItWasWritten(f *testing.F) {
	f.Add(42, "web-1", "nightly report")
	f.Add(0, "", "")
	f.Add(-1, "a host", " two  spaces\r\n\xff")
	f.Fuzz(func(t *testing.T, pid int, host, label string) {
		holder, ours := ParseHolder(HolderValue("id.1", Origin(pid, host), label))
		require.True(t, ours)
		require.Equal(t, Holder{ID: "id.1", PID: pid, Host: strings.ReplaceAll(host, " ", "_"), Label: label}, holder)
	})
}

func FuzzOnlyOurValuesAreHolders(f *testing.F) {
	for _, value := range []string{"", "rf1 blocked", "rf1 id pid host label", "rf2 id 1 host ", "rf1 id 1 host ", "c2VjcmV0"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		holder, ours := ParseHolder(value)
		if !ours {
			require.Zero(t, holder)
			return
		}
		require.True(t, strings.HasPrefix(value, "rf1 "+holder.ID+" "))
		require.True(t, strings.HasSuffix(value, " "+holder.Host+" "+holder.Label))
	})
}
