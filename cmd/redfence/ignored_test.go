//go:build unix && cgo

package main

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/redfence/redfence/internal/testbed/bedtest"
)

func TestIgnoredSignalsStayIgnoredAndOthersDoNot(t *testing.T) {
	t.Parallel()
	c := on(t, founded(t, bedtest.Any(t, 1)).Addrs()...)
	const ignored = "QUIT TERM PIPE USR1 ALRM TSTP"
	script := "for name in " + ignored + "; do kill -$name $PPID $$; done; echo survived; kill -USR2 $$"
	run := c.startCommand(c.command("sh", append([]string{"-c", `trap '' ` + ignored + `; exec "$@"`, "sh", binary}, shell("job", script)...)...))
	assert.Equal(t, "survived\n", run.exits(128+int(syscall.SIGUSR2)).stdout.String())
}
