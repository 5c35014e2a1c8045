package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

// mutant is one broken rule.
type mutant struct {
	name string
	site site
	// wrong takes the place of the site's code. In Go it is an expression of the
	// same type, and both are evaluated; or it is skipped.
	wrong string
	by    catcher
}

// skipped leaves statements out.
const skipped = ""

// catcher is the test that must pass without a mutant, and fail with it.
type catcher struct {
	pkg, run string
	argument string // for the test binary, if any
	evidence string // a regular expression for the failure, so that a crash does not count
}

// unitTest catches a mutant by failing.
func unitTest(pkg, run string) catcher { return catcher{pkg: pkg, run: run, evidence: `--- FAIL: \S+`} }

// simulated catches a mutant when a scenario violates a check.
func simulated(scenario, check string) catcher {
	return catcher{
		pkg: "internal/verify/simulation", run: "^TestSchedules$/^" + scenario + "$", argument: "-schedules=2000",
		evidence: `seed \d+ violates (` + check + `) `,
	}
}

type runner struct {
	root, scratch string
	triers        map[string]func() (evidence string, err error) // by mutant
}

// newRunner prepares each mutant's trial. Trials share their builds, and the runs without a mutant.
func newRunner(ctx context.Context, root string, textReaders []site, mutants []mutant) (_ *runner, err error) {
	r := &runner{triers: map[string]func() (string, error){}}
	if r.root, err = filepath.Abs(root); err != nil {
		return nil, err
	}
	o, err := newOverlay(r.root)
	for _, reader := range textReaders {
		err = errors.Join(err, o.addTextReader(reader))
	}
	if err != nil {
		return nil, err
	}
	if r.scratch, err = os.MkdirTemp("", "mutants"); err != nil {
		return nil, err
	}
	written := sync.OnceValues(func() (string, error) { return o.write(r.scratch) })
	builds, controls := map[string]func() (string, error){}, map[catcher]func() (string, error){}
	for _, m := range mutants {
		if builds[m.by.pkg] == nil {
			builds[m.by.pkg] = sync.OnceValues(func() (string, error) { return r.build(ctx, m.by.pkg, written) })
		}
		build, plain := builds[m.by.pkg], m.by
		plain.evidence = ""
		if controls[plain] == nil {
			controls[plain] = sync.OnceValues(func() (string, error) {
				binary, _ := build() // which has succeeded
				return r.test(ctx, binary, plain, nil)
			})
		}
		env, err := o.add(m)
		r.triers[m.name] = func() (string, error) {
			if err != nil {
				return "", err
			}
			return r.try(ctx, m.by, env, build, controls[plain])
		}
	}
	return r, nil
}

func (r *runner) close() { _ = os.RemoveAll(r.scratch) } // it is in the temporary directory

// try returns the evidence that the mutant which env turns on was caught.
func (r *runner) try(ctx context.Context, by catcher, env []string, build, control func() (string, error)) (string, error) {
	binary, err := build()
	if err != nil {
		return "", err
	}
	output, err := r.test(ctx, binary, by, env)
	if err == nil {
		return "", fmt.Errorf("it survives %s in %s", by.run, by.pkg)
	}
	evidence := regexp.MustCompile(by.evidence).FindString(output)
	if evidence == "" {
		return "", fmt.Errorf("the test fails, but not with %q\n%s", by.evidence, tail(output))
	}
	if output, err = control(); err != nil {
		return "", fmt.Errorf("the test fails without the mutant too\n%s", tail(output))
	}
	return evidence, nil
}

func (r *runner) build(ctx context.Context, pkg string, overlay func() (string, error)) (string, error) {
	path, err := overlay()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(r.scratch, pkg, "test.exe")
	if output, err := r.command(ctx, pkg, nil, "go", "test", "-c", "-o", binary, "-overlay="+path, "-vet=off", "-ldflags=-s -w"); err != nil {
		return "", fmt.Errorf("the mutants do not compile: %w\n%s", err, tail(output))
	}
	return binary, nil
}

func (r *runner) test(ctx context.Context, binary string, by catcher, env []string) (string, error) {
	args := []string{"-test.run=" + by.run, "-test.failfast", "-test.timeout=3m"}
	if by.argument != "" {
		args = append(args, by.argument)
	}
	return r.command(ctx, by.pkg, env, binary, args...)
}

func (r *runner) command(ctx context.Context, pkg string, env []string, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = filepath.Join(r.root, pkg), append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func tail(output string) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	return "\t" + strings.Join(lines[max(0, len(lines)-6):], "\n\t")
}
