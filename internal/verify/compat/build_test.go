package compat

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/internal/testbed/bedtest"
)

// build is a version of the client.
type build string

const (
	firstRelease  build = "first" // has no seats, readers, slots or resize
	secondRelease build = "second"
	thirdRelease  build = "third"
	current       build = "current"
)

var (
	commits  = map[build]string{firstRelease: "b2d3c05", secondRelease: "900975e", thirdRelease: "e60ced7"}
	releases = []build{firstRelease, secondRelease, thirdRelease}
	seated   = releases[1:]
)

var (
	workDir      string
	errNoRelease = errors.New("a released client needs git, and a clone that has commit")
)

func TestMain(m *testing.M) {
	bedtest.Overlap(8)
	var err error
	if workDir, err = os.MkdirTemp("", "redfence-compat-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(workDir)
	m.Run()
}

// driver returns the path of the program.
func (b build) driver() string { return filepath.Join(workDir, string(b)+".exe") }

// requireDrivers skips a test, before anything is compiled, unless long tests are wanted and there is a real server.
func requireDrivers(t *testing.T) {
	t.Helper()
	bedtest.Long(t)
	bedtest.Real(t, 1)
	err := compileDrivers()
	if errors.Is(err, errNoRelease) {
		bedtest.Missing(t, err.Error())
	}
	require.NoError(t, err)
}

// The builds share their dependencies, which only the first of them has to compile.
var compileDrivers = sync.OnceValue(func() error {
	if err := current.compile("."); err != nil {
		return err
	}
	var compiling errgroup.Group
	for b, commit := range commits {
		compiling.Go(func() error {
			tree, err := treeOf(commit)
			if err != nil {
				return err
			}
			return b.compile(tree)
		})
	}
	return compiling.Wait()
})

// treeOf returns a directory with a commit's files. It is kept between runs,
// since Go reuses what it has compiled only for the same path.
func treeOf(commit string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = workDir
	}
	tree := filepath.Join(cache, "redfence-compat", commit)
	if _, err := os.Stat(tree); err == nil {
		return tree, nil
	}
	archive := filepath.Join(workDir, commit+".tar")
	if err := runIn("../../..", "git", "archive", "--output", archive, commit); err != nil {
		return "", fmt.Errorf("%w %s: %w", errNoRelease, commit, err)
	}
	if err := os.MkdirAll(filepath.Dir(tree), 0o755); err != nil {
		return "", err
	}
	// It appears all at once, since another run may want it too, and may get there first.
	partial, err := os.MkdirTemp(filepath.Dir(tree), "partial-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)
	if err := runIn(partial, "tar", "-xf", archive); err != nil {
		return "", err
	}
	if err := os.Rename(partial, tree); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return tree, nil
}

// compile builds the driver. Files that are named one by one take their imports from the module in tree.
func (b build) compile(tree string) error {
	pattern := "driver/*.go"
	if b == firstRelease {
		pattern = "driver/main.go" // the other files need a later API
	}
	pattern, err := filepath.Abs(pattern)
	if err != nil {
		return err
	}
	files, err := filepath.Glob(pattern)
	if err != nil {
		return err
	}
	// Without debug information it links faster.
	return runIn(tree, "go", append([]string{"build", "-buildvcs=false", "-ldflags=-s", "-o", b.driver()}, files...)...)
}

func runIn(dir, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w: %s", cmd, err, output)
	}
	return nil
}
