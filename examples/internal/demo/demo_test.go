package demo

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/redlock"
)

func TestMastersComeFromTheEnvironmentAsPeopleTypeThem(t *testing.T) {
	t.Setenv("REDFENCE_MASTERS", " 127.0.0.1:7001, 127.0.0.1:7002,127.0.0.1:7003,\r\n")
	err := run(func(_ context.Context, masters []string, _ io.Writer) error {
		require.Equal(t, []string{"127.0.0.1:7001", "127.0.0.1:7002", "127.0.0.1:7003"}, masters)
		return io.EOF
	})
	require.ErrorIs(t, err, io.EOF)
}

func TestAMachineWithOnlyGoGetsMasters(t *testing.T) {
	for _, name := range []string{"REDFENCE_MASTERS", "REDFENCE_REDIS_SERVER", "PATH"} {
		t.Setenv(name, "")
	}
	require.NoError(t, run(func(ctx context.Context, masters []string, _ io.Writer) error {
		client, err := redlock.Dial(ctx, masters)
		require.NoError(t, err)
		defer client.Close()
		_, err = client.TryAcquire(ctx, "job")
		return err
	}))
}
