package testbed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"sync"
)

// ServerBinary finds the server that [Processes] runs: $REDFENCE_REDIS_SERVER,
// else redis-server or valkey-server on PATH.
func ServerBinary() (string, error) {
	if name := os.Getenv("REDFENCE_REDIS_SERVER"); name != "" {
		// Left unchecked: a mistyped name must fail at Start, not cause a skip.
		return name, nil
	}
	for _, name := range []string{"redis-server", "valkey-server"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%w: no redis-server or valkey-server on PATH, and REDFENCE_REDIS_SERVER is not set", ErrUnavailable)
}

var beforeRedis7 = regexp.MustCompile(` v=[0-6]\.`)

// versions has what each binary says of itself, since asking costs as much as starting a server.
var versions sync.Map

// debugArgs allows DEBUG, with a setting that servers before 7.0 would reject.
func debugArgs(ctx context.Context, binary string) ([]string, error) {
	version, known := versions.Load(binary)
	if !known {
		var err error
		if version, err = exec.CommandContext(ctx, binary, "--version").Output(); err != nil {
			return nil, fmt.Errorf("testbed: run %s: %w", binary, err)
		}
		versions.Store(binary, version)
	}
	if beforeRedis7.Match(version.([]byte)) {
		return nil, nil
	}
	return []string{"--enable-debug-command", "local"}, nil
}
