package testbed

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// fakeClock shifts a server's wall clock through libfaketime, which reads the
// offset from a file.
type fakeClock struct {
	file   string
	env    []string
	offset time.Duration
}

func newFakeClock(dir string, lateJumps bool) (*fakeClock, error) {
	library, err := findFaketime()
	if err != nil {
		return nil, err
	}
	file := filepath.Join(dir, "clock")
	caching := "FAKETIME_NO_CACHE=1"
	if lateJumps {
		caching = "FAKETIME_CACHE_DURATION=0" // until the next whole second
	}
	c := &fakeClock{file: file, env: []string{
		// With libc second its malloc is used: jemalloc asks for the time while
		// libfaketime is allocating, and the server hangs.
		"LD_PRELOAD=" + library + " libc.so.6",
		"FAKETIME_TIMESTAMP_FILE=" + file,
		caching,
		"DONT_FAKE_MONOTONIC=1",
	}}
	return c, c.jump(0)
}

func findFaketime() (string, error) {
	for _, dir := range []string{"/usr/lib/*", "/usr/lib", "/usr/lib64", "/usr/local/lib"} {
		if found, _ := filepath.Glob(dir + "/faketime/libfaketime.so.1"); len(found) > 0 {
			return found[0], nil
		}
	}
	return "", fmt.Errorf("%w: a fake clock needs Linux with libfaketime installed", ErrUnavailable)
}

// jump replaces the file by rename, so that the server never reads half of it.
func (c *fakeClock) jump(d time.Duration) error {
	next := c.file + ".next"
	if err := os.WriteFile(next, fmt.Appendf(nil, "%+f\n", (c.offset+d).Seconds()), 0o600); err != nil {
		return err
	}
	if err := os.Rename(next, c.file); err != nil {
		return err
	}
	c.offset += d
	return nil
}

// faketimeFiles are what libfaketime leaves behind when its process is killed.
func faketimeFiles(pid int) []string {
	return []string{fmt.Sprintf("/dev/shm/faketime_shm_%d", pid), fmt.Sprintf("/dev/shm/sem.faketime_sem_%d", pid)}
}
