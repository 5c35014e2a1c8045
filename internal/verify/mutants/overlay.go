package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// switches is added to each package that has a mutant. Compiling is most of the
// work, so one build has all the mutants, and the environment turns one on.
const switches = `package %s

import (
	"os"
	"strings"
)

var activeMutant = os.Getenv("MUTANT")

func mutated[T any](name string, right, wrong T) T {
	if name == activeMutant {
		return wrong
	}
	return right
}

func mutatedText[T string | []byte](text T) T {
	return T(strings.Replace(string(text), os.Getenv("MUTANT_RIGHT"), os.Getenv("MUTANT_WRONG"), 1))
}
`

// site is a place in the source.
type site struct {
	// file is the end of a path, so that it may move. Exactly one such file must
	// contain code, and only once.
	file string
	// code has the part that changes between « and », or changes as a whole.
	code string
}

// span is a site that has been found.
type span struct {
	path, text string
	from, to   int
}

// overlay collects the changes to the source.
type overlay struct {
	files      []string
	insertions map[string][]insertion
}

type insertion struct {
	at, order int
	text      string
}

func newOverlay(root string) (*overlay, error) {
	o := &overlay{insertions: map[string][]insertion{}}
	return o, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case !entry.IsDir():
			o.files = append(o.files, path)
		case path != root && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata"):
			return fs.SkipDir
		}
		return err
	})
}

func (o *overlay) find(s site) (found span, err error) {
	before, rest, marked := strings.Cut(s.code, "«")
	if !marked {
		before, rest = "", s.code
	}
	part, after, _ := strings.Cut(rest, "»")
	matches, whole := 0, before+part+after
	for _, path := range o.files {
		if !strings.HasSuffix(filepath.ToSlash(path), "/"+s.file) {
			continue
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return span{}, err
		}
		text := string(content)
		if at := strings.Index(text, whole); at >= 0 {
			matches += strings.Count(text, whole)
			found = span{path: path, text: text, from: at + len(before), to: at + len(before) + len(part)}
		}
	}
	if matches != 1 {
		return span{}, fmt.Errorf("%q must stand once in a file named %s, and stands %d times", whole, s.file, matches)
	}
	return found, nil
}

// wrap puts code around a span, which may lie inside another.
func (o *overlay) wrap(s span, opening, closing string) {
	length, all := s.to-s.from, o.insertions[s.path]
	depth := (len(s.text)-length)<<16 + len(all)
	o.insertions[s.path] = append(all, insertion{s.from, depth, opening}, insertion{s.to, -depth, closing})
}

// add makes room for m, and returns the environment that turns it on.
func (o *overlay) add(m mutant) (env []string, err error) {
	s, err := o.find(m.site)
	switch {
	case err != nil:
		return nil, err
	case filepath.Ext(s.path) != ".go":
		return []string{"MUTANT_RIGHT=" + s.text, "MUTANT_WRONG=" + s.text[:s.from] + m.wrong + s.text[s.to:]}, nil
	case m.wrong == skipped:
		o.wrap(s, fmt.Sprintf("if activeMutant != %q { ", m.name), " }")
	default:
		o.wrap(s, fmt.Sprintf("mutated(%q, ", m.name), ", "+m.wrong+")")
	}
	return []string{"MUTANT=" + m.name}, nil
}

// addTextReader names an expression that embedded text passes through on its way to being used.
func (o *overlay) addTextReader(reader site) error {
	s, err := o.find(reader)
	if err == nil {
		o.wrap(s, "mutatedText(", ")")
	}
	return err
}

// write returns the file for go's -overlay flag.
func (o *overlay) write(dir string) (string, error) {
	contents := map[string]string{}
	for path, insertions := range o.insertions {
		text, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), path, text, parser.PackageClauseOnly)
		if err != nil {
			return "", err
		}
		slices.SortFunc(insertions, func(a, b insertion) int { return cmp.Or(b.at-a.at, b.order-a.order) })
		for _, in := range insertions {
			text = slices.Insert(text, in.at, []byte(in.text)...)
		}
		contents[path] = string(text)
		contents[filepath.Join(filepath.Dir(path), "mutant_switches.go")] = fmt.Sprintf(switches, parsed.Name.Name)
	}
	replace := map[string]string{}
	for path, text := range contents {
		replace[path] = filepath.Join(dir, strconv.Itoa(len(replace))+"-"+filepath.Base(path))
		if err := os.WriteFile(replace[path], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	index, _ := json.Marshal(struct{ Replace map[string]string }{replace}) // which has only strings
	path := filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, index, 0o600)
}
