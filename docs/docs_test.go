// Package docs_test keeps the manual's code and links true.
package docs_test

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

func TestTheManual(t *testing.T) {
	repo := os.DirFS("..")
	sources := readSources(t, repo)
	for _, pattern := range []string{"README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/*.md", "examples/*.md"} {
		names, err := fs.Glob(repo, pattern)
		require.NoError(t, err)
		if len(names) == 0 {
			t.Errorf("no page matches %s", pattern)
		}
		for _, name := range names {
			t.Run(name, func(t *testing.T) {
				for _, fault := range faults(t, repo, sources, name) {
					t.Error(fault)
				}
			})
		}
	}
}

func TestFaultsAreFound(t *testing.T) {
	for markdown, want := range map[string]int{
		"```go\nif ok {\n  run()\n}\n```":                             0,
		"- item\r\n\r\n  ```go\r\n  run()\r\n  ```":                   0,
		"```go\nun()\n```":                                            1,
		"```go\nif ok {\n}\n```":                                      1,
		"```sh\nrun [a](nowhere)\n```\n`[a](nowhere)`":                0,
		"[a](../main.go) [b](..) [c](/main.go) [d](https://a.test/b)": 0,
		"[a](b.md#the-run_id-or-not) [b](b.md#x-1) [c](#top)\n# Top":  0,
		"[a](b.md#x-2) [b](#x) [c](main.go) ![d](chart.svg)":          4,
		"| a |\n|---|\n| [b][c] |\n\n[c]: ../../outside.md":           1,
	} {
		repo := fstest.MapFS{
			"main.go":   {Data: []byte("func f() {\n\tif ok {\n\t\trun()\n\t}\n}\n")},
			"docs/a.md": {Data: []byte(markdown)},
			"docs/b.md": {Data: []byte("# The `run_id`, or [not](a.md)?\n## X\n## X\n")},
		}
		require.Len(t, faults(t, repo, readSources(t, repo), "docs/a.md"), want, markdown)
	}
}

func faults(t *testing.T, repo fs.FS, sources []string, name string) (found []string) {
	p := readPage(t, repo, name)
	for _, block := range p.goBlocks {
		lines := unindent(block)
		if !slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, lines) }) {
			found = append(found, "this block is in no .go file:\n"+block)
		}
	}
	for _, link := range p.links {
		if !resolves(t, repo, name, link) {
			found = append(found, "this link leads nowhere: "+link)
		}
	}
	return found
}

func resolves(t *testing.T, repo fs.FS, from, link string) bool {
	to, err := url.Parse(link)
	if err != nil || to.Scheme != "" || to.Host != "" {
		return err == nil
	}
	target := path.Join(path.Dir(from), to.Path)
	if to.Path == "" {
		target = from
	} else if path.IsAbs(to.Path) {
		target = path.Join(".", to.Path)
	}
	if _, err := fs.Stat(repo, target); err != nil {
		return false
	}
	return to.Fragment == "" || path.Ext(target) != ".md" || slices.Contains(readPage(t, repo, target).anchors, to.Fragment)
}

// unindent puts a newline on both sides of each line, so that only whole lines match.
func unindent(code string) string {
	var lines strings.Builder
	for line := range strings.Lines(code) {
		lines.WriteString("\n" + strings.TrimSpace(line))
	}
	return lines.String() + "\n"
}

// readSources returns the .go files that the go command does not ignore.
func readSources(t *testing.T, repo fs.FS) (sources []string) {
	require.NoError(t, fs.WalkDir(repo, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (entry.Name() == "testdata" || strings.ContainsAny(entry.Name()[:1], "._")):
			return fs.SkipDir
		case path.Ext(name) != ".go":
			return nil
		}
		source, err := fs.ReadFile(repo, name)
		sources = append(sources, unindent(string(source)))
		return err
	}))
	return sources
}

type page struct{ goBlocks, links, anchors []string }

func readPage(t *testing.T, repo fs.FS, name string) (p page) {
	source, err := fs.ReadFile(repo, name)
	require.NoError(t, err)
	parser := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser()
	for _, node := range descendants(parser.Parse(text.NewReader(source))) {
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			if string(node.Language(source)) == "go" {
				p.goBlocks = append(p.goBlocks, string(node.Lines().Value(source)))
			}
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.Heading:
			p.anchors = append(p.anchors, anchor(node, source, p.anchors))
		}
	}
	return p
}

func descendants(parent ast.Node) (nodes []ast.Node) {
	for child := parent.FirstChild(); child != nil; child = child.NextSibling() {
		nodes = append(append(nodes, child), descendants(child)...)
	}
	return nodes
}

var punctuation = regexp.MustCompile(`[^\pL\pN _-]`)

// anchor names a heading as GitHub does.
func anchor(heading *ast.Heading, source []byte, taken []string) string {
	var title strings.Builder
	for _, node := range descendants(heading) {
		if words, ok := node.(*ast.Text); ok {
			title.Write(words.Value(source))
		}
	}
	stem := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title.String()), ""), " ", "-")
	name := stem
	for n := 1; slices.Contains(taken, name); n++ {
		name = fmt.Sprintf("%s-%d", stem, n)
	}
	return name
}
