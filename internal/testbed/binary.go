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
var versions = struct {
	sync.Mutex
	of map[string][]byte
}{of: map[string][]byte{}}

// debugArgs allows DEBUG, with a setting that servers before 7.0 would reject.
func debugArgs(ctx context.Context, binary string) ([]string, error) {
	versions.Lock()
	defer versions.Unlock()
	version, known := versions.of[binary]
	if !known {
		var err error
		if version, err = exec.CommandContext(ctx, binary, "--version").Output(); err != nil {
			return nil, fmt.Errorf("testbed: run %s: %w", binary, err)
		}
		versions.of[binary] = version
	}
	if beforeRedis7.Match(version) {
		return nil, nil
	}
	return []string{"--enable-debug-command", "local"}, nil
}
