package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyATestThatFailsForTheMutantCatchesIt(t *testing.T) {
	root := t.TempDir()
	for name, text := range map[string]string{
		"go.mod":   "module sample\n\ngo 1.26\n",
		"rule.txt": "strict, and untested",
		"rule.go":  "package sample\n\nimport _ \"embed\"\n\n//go:embed rule.txt\nvar rule string\n",
		"rule_test.go": `package sample
			import "testing"
			func TestRule(t *testing.T) { if rule[:6] != "strict" { t.Fail() } }
			func TestBroken(t *testing.T) { t.Fail() }`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o600))
	}
	rule := unitTest(".", "TestRule")
	var out strings.Builder
	passed := runAll(t.Context(), root, []mutant{
		{"real", "rule.txt", "strict", "loose", rule},
		{"survivor", "rule.txt", "untested", "", rule},
		{"stale", "rule.txt", "gone", "", rule},
		{"ambiguous", "rule.txt", "st", "", rule},
		{"typo", "rule.go", "string", "strung", rule},
		{"blameless", "rule.txt", "strict", "loose", unitTest(".", "TestBroken")},
		{"other-cause", "rule.txt", "strict", "loose", catcher{pkg: ".", run: "TestRule", evidence: "two holders"}},
	}, &out)
	assert.False(t, passed)
	for _, line := range []string{
		`caught +real .*TestRule`, `FAILED +survivor +it survives`, `FAILED +stale .* 0 times`, `FAILED +ambiguous .* 2 times`,
		`FAILED +typo +it does not compile`, `FAILED +blameless .* without the mutant`, `FAILED +other-cause .* not with`,
		`\n1 of 7 mutants caught\n$`,
	} {
		assert.Regexp(t, line, out.String())
	}
}
