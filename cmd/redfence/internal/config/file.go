package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxFileSize = 1 << 20

// file reads YAML as nodes, not into a struct: the decoder's messages quote
// values, and it would turn a password such as 007 into a number.
type file struct{ name string }

// reader takes in the value of one key.
type reader func(*yaml.Node) error

type fields map[string]reader

// placedError already says which line it is about.
type placedError struct{ error }

var (
	plainWord = regexp.MustCompile(`^[\pL_-]{1,32}$`)
	hashValue = regexp.MustCompile(`^#+[^#\s]`) // a comment has a space after its #
)

func readFile(path string) (settings, error) {
	content, err := readSmall(path)
	if err != nil {
		return settings{}, fmt.Errorf("--config: %w", err)
	}
	return file{path}.parse(content)
}

func readSmall(path string) ([]byte, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	content, err := io.ReadAll(io.LimitReader(source, maxFileSize+1))
	if len(content) > maxFileSize {
		return nil, fmt.Errorf("%s is over the limit of 1 MiB", path)
	}
	return content, err
}

func (f file) parse(content []byte) (s settings, err error) {
	root, err := f.document(content)
	if err != nil || root == nil {
		return s, err
	}
	var password string
	err = f.section(root, fields{
		"masters":       func(node *yaml.Node) (err error) { s.masters, err = f.masters(node); return err },
		"username":      f.text(&s.Username),
		"password":      f.text(&password),
		"password_file": f.path(s.usePasswordFile),
		"db":            func(node *yaml.Node) (err error) { s.DB, err = f.database(node); return err },
		"tls":           func(node *yaml.Node) (err error) { s.TLS, err = f.tls(node); return err },
		"existing_group": func(node *yaml.Node) error {
			s.existing = new(bool)
			return f.onOff(s.existing)(node)
		},
		"without_membership": func(node *yaml.Node) error {
			s.withoutMembership = new(bool)
			return f.onOff(s.withoutMembership)(node)
		},
		"recovery_wait": func(node *yaml.Node) (err error) {
			var text string
			_ = f.text(&text)(node) // what is not text is no length of time either
			s.recoveryWait, err = parseRecoveryWait(text)
			return err
		},
		"prefix": func(node *yaml.Node) error {
			if isNull(node) {
				return errors.New(`has no value; write "" for no prefix, or remove the line`)
			}
			s.prefix = new(string)
			return f.text(s.prefix)(node)
		},
	})
	if err == nil && password != "" && s.Password != "" {
		err = fmt.Errorf("%s: give password or password_file, not both", f.name)
	}
	s.Password = cmp.Or(s.Password, password)
	return s, err
}

// document returns the only document that is not empty, or nil.
func (f file) document(content []byte) (root *yaml.Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, f.syntaxError(err)
		case isNull(document.Content[0]):
		case root != nil:
			return nil, f.errorAt(&document, "a second document starts here, and the file takes only one")
		default:
			root = document.Content[0]
		}
	}
}

func (f file) syntaxError(err error) error {
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	switch {
	case strings.Contains(problem, "anchor"): // the message would quote the value
		return fmt.Errorf("%s: a value starts with * or &; put it in quotes", f.name)
	case strings.Contains(problem, "UTF-"):
		return fmt.Errorf("%s: %s; save the file as UTF-8", f.name, problem)
	case strings.Contains(problem, "cannot start any token"):
		return fmt.Errorf("%s: %s; indent with spaces and not tabs, remove any ``` line, and quote a value that starts with @ or %%", f.name, problem)
	case strings.Contains(problem, "expected ':'"):
		return fmt.Errorf("%s: %s; a key needs a colon and then a space, which must not be a non-breaking one", f.name, problem)
	default:
		return fmt.Errorf(`%s: %s; indent with spaces, and quote a value that has special characters, as in prefix: "lock:"`, f.name, problem)
	}
}

func (f file) section(node *yaml.Node, known fields) error {
	names := strings.Join(slices.Sorted(maps.Keys(known)), ", ")
	if node.Kind != yaml.MappingNode {
		return f.errorAt(node, `expected lines of "key: value", with a space after the colon; the keys are %s`, names)
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, name := pair[0], pair[0].Value
		read, ok := known[name]
		switch {
		case !ok && plainWord.MatchString(name):
			return f.errorAt(key, "unknown key %q; the keys are %s", name, names)
		case !ok: // perhaps a value that ran into its key
			return f.errorAt(key, "unknown key; the keys are %s", names)
		case seen[name] != 0:
			return f.errorAt(key, "%s was already given on line %d", name, seen[name])
		case isNull(pair[1]) && hashValue.MatchString(key.LineComment+pair[1].LineComment):
			return f.errorAt(key, "%s: YAML takes a value that starts with # for a comment; put it in quotes", name)
		}
		seen[name] = key.Line
		err := read(pair[1])
		if _, placed := errors.AsType[placedError](err); placed {
			return err
		}
		if err != nil {
			return f.errorAt(key, "%s: %v", name, err)
		}
	}
	return nil
}

// text takes a value as it was typed, whatever type YAML would give it.
func (file) text(into *string) reader {
	return func(node *yaml.Node) error {
		if node.Alias != nil {
			node = node.Alias
		}
		swallowed := (node.Style&yaml.TaggedStyle != 0 && node.Tag != "!!str") || (node.Anchor != "" && node.Value == "")
		if node.Kind != yaml.ScalarNode || swallowed {
			return errors.New("must be one piece of text; put it in quotes if it has any of : { [ ! &")
		}
		if !isNull(node) {
			*into = node.Value
		}
		if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
			*into = strings.TrimSuffix(*into, "\n")
		}
		return nil
	}
}

// path reads the name of another file, which starts from this one's folder.
func (f file) path(use func(string) error) reader {
	return func(node *yaml.Node) error {
		var path string
		if err := f.text(&path)(node); err != nil || path == "" {
			return err
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(f.name), path)
		}
		return use(path)
	}
}

func (f file) onOff(into *bool) reader {
	return func(node *yaml.Node) (err error) {
		var text string
		_ = f.text(&text)(node) // what is not text is not a switch either
		*into, err = parseSwitch(text)
		return err
	}
}

func (f file) database(node *yaml.Node) (int, error) {
	text := "0"
	if f.text(&text)(node) == nil {
		if db, err := strconv.Atoi(strings.TrimSpace(text)); err == nil && db >= 0 {
			return db, nil
		}
	}
	return 0, errors.New("must be a whole number, 0 or more")
}

func (f file) masters(node *yaml.Node) ([]entry, error) {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	var entries []entry
	for _, item := range items {
		var text string
		if f.text(&text)(item) != nil {
			return nil, f.errorAt(item, "a master is written as host:port, with no space, or as a URL; quote an IPv6 address")
		}
		more, err := splitList(text, f.place(item))
		if err != nil {
			return nil, placedError{err}
		}
		if len(more) == 1 {
			more[0].where = f.place(item)
		}
		entries = append(entries, more...)
	}
	if len(entries) == 0 {
		return nil, errors.New("the list is empty")
	}
	return entries, nil
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

func (f file) place(node *yaml.Node) string { return fmt.Sprintf("%s: line %d", f.name, node.Line) }

func (f file) errorAt(node *yaml.Node, format string, args ...any) error {
	return placedError{fmt.Errorf("%s: %s", f.place(node), fmt.Sprintf(format, args...))}
}
