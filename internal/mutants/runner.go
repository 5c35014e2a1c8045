package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// mutant is one broken rule.
type mutant struct {
	name string
	// file is the end of a path, so that it may move. Exactly one such file must
	// contain old, and only once.
	file, old, new string
	by             catcher
}

// catcher is the test that must pass without a mutant, and fail with it.
type catcher struct {
	pkg, run string
	flags    string // with spaces between
	evidence string // a regular expression for the failure, so that a crash does not count
}

// unitTest catches a mutant by failing.
func unitTest(pkg, run string) catcher { return catcher{pkg: pkg, run: run, evidence: `--- FAIL: \S+`} }

// simulated catches a mutant when a scenario violates a check. It tries the seeds first.
func simulated(scenario, check string, seeds ...string) catcher {
	return catcher{
		pkg: "internal/simulation", run: "^TestSchedules$/^" + scenario + "$",
		flags:    "-schedules=1000 -seeds=" + strings.Join(seeds, ","),
		evidence: `seed \d+ violates ` + check + `\b`,
	}
}

type runner struct {
	root, scratch string
	files         []string

	mu        sync.Mutex
	originals map[string]func() (string, error) // each package's test binary
}

func newRunner(root string) (_ *runner, err error) {
	r := &runner{originals: map[string]func() (string, error){}}
	if r.root, err = filepath.Abs(root); err != nil {
		return nil, err
	}
	err = filepath.WalkDir(r.root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case !entry.IsDir():
			r.files = append(r.files, path)
		case path != r.root && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata"):
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	r.scratch, err = os.MkdirTemp("", "mutants")
	return r, err
}

func (r *runner) close() { _ = os.RemoveAll(r.scratch) } // it is in the temporary directory

// try returns the evidence that m was caught.
func (r *runner) try(ctx context.Context, m mutant) (string, error) {
	dir, err := os.MkdirTemp(r.scratch, "")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	overlay, err := r.writeOverlay(m, dir)
	if err != nil {
		return "", err
	}
	binary, err := r.build(ctx, m.by.pkg, dir, "-overlay="+overlay)
	if err != nil {
		return "", err
	}
	output, err := r.test(ctx, binary, m.by)
	if err == nil {
		return "", fmt.Errorf("it survives %s in %s\n%s", m.by.run, m.by.pkg, tail(output))
	}
	evidence := regexp.MustCompile(m.by.evidence).FindString(output)
	if evidence == "" {
		return "", fmt.Errorf("the test fails, but not with %q\n%s", m.by.evidence, tail(output))
	}
	if binary, err = r.original(ctx, m.by.pkg); err != nil {
		return "", err
	}
	if output, err = r.test(ctx, binary, m.by); err != nil {
		return "", fmt.Errorf("the test fails without the mutant too\n%s", tail(output))
	}
	return evidence, nil
}

// mutate returns the path of m's file, and its mutated text.
func (r *runner) mutate(m mutant) (path, mutated string, err error) {
	matches := 0
	for _, candidate := range r.files {
		if !strings.HasSuffix(filepath.ToSlash(candidate), "/"+m.file) {
			continue
		}
		text, err := os.ReadFile(candidate)
		if err != nil {
			return "", "", err
		}
		if count := strings.Count(string(text), m.old); count > 0 {
			matches, path, mutated = matches+count, candidate, strings.Replace(string(text), m.old, m.new, 1)
		}
	}
	if matches != 1 {
		return "", "", fmt.Errorf("%q must stand once in a file named %s, and stands %d times", m.old, m.file, matches)
	}
	return path, mutated, nil
}

func (r *runner) writeOverlay(m mutant, dir string) (string, error) {
	path, mutated, err := r.mutate(m)
	if err != nil {
		return "", err
	}
	copied, overlay := filepath.Join(dir, filepath.Base(path)), filepath.Join(dir, "overlay.json")
	text, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{path: copied}})
	return overlay, errors.Join(err, os.WriteFile(copied, []byte(mutated), 0o600), os.WriteFile(overlay, text, 0o600))
}

func (r *runner) original(ctx context.Context, pkg string) (string, error) {
	r.mu.Lock()
	if r.originals[pkg] == nil {
		r.originals[pkg] = sync.OnceValues(func() (string, error) { return r.build(ctx, pkg, filepath.Join(r.scratch, pkg)) })
	}
	build := r.originals[pkg]
	r.mu.Unlock()
	return build()
}

func (r *runner) build(ctx context.Context, pkg, dir string, flags ...string) (string, error) {
	binary := filepath.Join(dir, "test.exe")
	// Compiling is most of the work, and takes a third as long without optimising.
	quick := []string{"-vet=off", "-ldflags=-s -w", "-gcflags=work=-N -l -dwarf=false"}
	output, err := r.command(ctx, pkg, "go", slices.Concat([]string{"test", "-c", "-o", binary}, quick, flags))
	if err != nil {
		return "", fmt.Errorf("it does not compile: %w\n%s", err, tail(output))
	}
	return binary, nil
}

func (r *runner) test(ctx context.Context, binary string, by catcher) (string, error) {
	return r.command(ctx, by.pkg, binary, append([]string{"-test.run=" + by.run, "-test.failfast", "-test.timeout=3m"}, strings.Fields(by.flags)...))
}

func (r *runner) command(ctx context.Context, pkg, program string, args []string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = filepath.Join(r.root, pkg)
	cmd.Env = append(os.Environ(), "GOGC=400")
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func tail(output string) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	return "\t" + strings.Join(lines[max(0, len(lines)-12):], "\n\t")
}
