package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
)

func TestOnlyATestThatFailsForTheMutantCatchesIt(t *testing.T) {
	root := t.TempDir()
	for name, text := range map[string]string{
		"go.mod":   "module sample\n\ngo 1.26\n",
		"rule.txt": "strict, and untested",
		"rule.go": `package sample
			import _ "embed"
			//go:embed rule.txt
			var rule string
			func strict() (ok bool) { ok = len(rule) > 6 && (rule)[:6] == "strict"; return }`,
		"rule_test.go": `package sample
			import "testing"
			func TestRule(t *testing.T) { if !strict() { t.Fail() } }
			func TestBroken(t *testing.T) { t.Fail() }`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o600))
	}
	rule, strict := unitTest(".", "TestRule"), site{"rule.txt", "strict"}
	var out strings.Builder
	passed := runAll(t.Context(), root, []site{{"rule.go", "(«rule»)["}}, []mutant{
		{"text", strict, "loose", rule},
		{"expression", site{"rule.go", "= «len(rule) > 6» &&"}, "false", rule},
		{"same-expression", site{"rule.go", "len(rule) > 6"}, "true", rule},
		{"statement", site{"rule.go", `ok = len(rule) > 6 && (rule)[:6] == "strict"`}, skipped, rule},
		{"survivor", site{"rule.txt", "untested"}, "", rule},
		{"stale", site{"rule.txt", "gone"}, "", rule},
		{"ambiguous", site{"rule.txt", "st"}, "", rule},
		{"blameless", strict, "loose", unitTest(".", "TestBroken")},
		{"other-cause", strict, "loose", catcher{pkg: ".", run: "TestRule", evidence: "two holders"}},
	}, &out)
	assert.False(t, passed)
	for _, line := range []string{
		`caught +text .*TestRule`, `caught +expression`, `caught +statement`, `FAILED +same-expression +it survives`,
		`FAILED +survivor +it survives`, `FAILED +stale .* 0 times`, `FAILED +ambiguous .* 2 times`,
		`FAILED +blameless .* without the mutant`, `FAILED +other-cause .* not with`, `\n3 of 9 mutants caught\n$`,
	} {
		assert.Regexp(t, line, out.String())
	}

	out.Reset()
	assert.False(t, runAll(t.Context(), root, nil, []mutant{{"typo", site{"rule.go", "len(rule)"}, "strung", rule}}, &out))
	assert.Contains(t, out.String(), "do not compile")
}

func TestEveryMutantHasItsOwnNameAndFindsItsCode(t *testing.T) {
	o, err := newOverlay(filepath.Join("..", "..", ".."))
	require.NoError(t, err)
	names := map[string]bool{}
	for _, m := range table {
		_, err := o.add(m)
		assert.NoError(t, err, m.name)
		assert.False(t, names[m.name], m.name)
		names[m.name] = true
	}
}

// The mutants share their builds, so one that names something that is gone would stop them all.
func TestEveryMutantCompiles(t *testing.T) {
	bedtest.Long(t)
	root, err := filepath.Abs(filepath.Join("..", "..", ".."))
	require.NoError(t, err)
	o, err := newOverlay(root)
	require.NoError(t, err)
	for _, m := range table {
		_, err := o.add(m)
		require.NoError(t, err, m.name)
	}
	index, err := o.write(t.TempDir())
	require.NoError(t, err)
	args := []string{"list", "-export", "-overlay=" + index}
	for path := range o.insertions {
		args = append(args, filepath.Dir(path))
	}
	output, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
}
