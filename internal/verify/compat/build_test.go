package compat

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
)

const releasedCommit = "b2d3c05"

// build is a version of the client.
type build string

const (
	released build = "released"
	current  build = "current"
)

var builds = []build{released, current}

func (b build) other() build {
	if b == released {
		return current
	}
	return released
}

var (
	workDir      string
	errNoRelease = errors.New("the released client needs git, and a clone that has commit " + releasedCommit)
)

func TestMain(m *testing.M) {
	var err error
	if workDir, err = os.MkdirTemp("", "redfence-compat-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(workDir)
	m.Run()
}

// driver returns the path of the program.
func (b build) driver() string { return filepath.Join(workDir, string(b)+".exe") }

func requireDrivers(t *testing.T) {
	t.Helper()
	err := compileDrivers()
	if errors.Is(err, errNoRelease) {
		bedtest.Missing(t, err.Error())
	}
	require.NoError(t, err)
}

var compileDrivers = sync.OnceValue(func() error {
	archive, tree := filepath.Join(workDir, "released.tar"), filepath.Join(workDir, "tree")
	if err := runIn("../../..", "git", "archive", "--prefix=tree/", "--output", archive, releasedCommit); err != nil {
		return fmt.Errorf("%w: %w", errNoRelease, err)
	}
	if err := runIn(workDir, "tar", "-xf", archive); err != nil {
		return err
	}
	if err := os.CopyFS(filepath.Join(tree, "driver"), os.DirFS("driver")); err != nil {
		return err
	}
	return errors.Join(
		runIn(tree, "go", "build", "-buildvcs=false", "-o", released.driver(), "./driver"),
		runIn(".", "go", "build", "-buildvcs=false", "-o", current.driver(), "./driver"),
	)
})

func runIn(dir, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w: %s", cmd, err, output)
	}
	return nil
}
