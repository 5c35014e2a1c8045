// Package display writes what the command has to say. Names, labels and the
// masters' replies come from other people, so it lets none of their control
// characters through.
package display

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"
)

// Text returns text as it is if it is all printable, and quoted otherwise.
func Text(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unprintable) && text == strings.TrimSpace(text) {
		return text
	}
	return strconv.Quote(text)
}

func unprintable(r rune) bool { return !strconv.IsPrint(r) }

var credentials = regexp.MustCompile(`://[^\n]*@|(?i:password=)[^&\s]*`)

// Message makes an error's text fit to show. It may have several lines, and may
// quote a mistyped argument that holds a password.
func Message(text string) string {
	text = credentials.ReplaceAllStringFunc(text, func(secret string) string {
		if strings.HasPrefix(secret, "://") {
			return "://***@"
		}
		return "password=***"
	})
	text = strings.ReplaceAll(text, "\n\t", "\n  ") // as cobra indents its suggestions
	return escape(text, func(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") })
}

func escape(text string, spell func(rune) string) string {
	var safe strings.Builder
	for _, r := range text {
		if r != '\n' && unprintable(r) {
			safe.WriteString(spell(r))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// Table writes rows in aligned columns, with a dash for an empty cell.
func Table(out io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Text(cell)
			if cell == "" {
				cells[i] = "-"
			}
		}
		if _, err := fmt.Fprintln(table, strings.Join(cells, "\t")); err != nil {
			return err
		}
	}
	return table.Flush()
}

// DropColumn takes the column with a heading out of rows.
func DropColumn(rows [][]string, heading string) {
	column := slices.Index(rows[0], heading)
	for i, row := range rows {
		rows[i] = slices.Delete(row, column, column+1)
	}
}

// JSON writes value. It also escapes the control characters that JSON allows.
func JSON[T any](out io.Writer, value T) error {
	encoded, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, escape(string(encoded), func(r rune) (spelled string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			spelled += fmt.Sprintf(`\u%04x`, unit)
		}
		return spelled
	}))
	return err
}

// Colour is an ANSI colour.
type Colour int

// The colours of bad, good and doubtful news.
const (
	Red    Colour = 31
	Green  Colour = 32
	Yellow Colour = 33
)

// Paint colours text if out is a terminal whose user has not opted out.
func (c Colour) Paint(out io.Writer, text string) string {
	if kind := os.Getenv("TERM"); !IsTerminal(out) || os.Getenv("NO_COLOR") != "" || kind == "" || kind == "dumb" {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", c, text)
}

// IsTerminal reports whether a person is likely to be watching out.
func IsTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
