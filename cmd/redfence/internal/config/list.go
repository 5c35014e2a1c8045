package config

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

const byteOrderMark = '\uFEFF'

var comment = regexp.MustCompile(`(^|[\s,\x{FEFF}])#.*`)

// splitList reads addresses that are separated by commas or white space. The
// list is often a file's content, so it may have line ends, comments and a BOM.
func splitList(list, where string) ([]entry, error) {
	texts := strings.FieldsFunc(comment.ReplaceAllString(list, "$1"), func(r rune) bool {
		return r == ',' || r == byteOrderMark || unicode.IsSpace(r)
	})
	entries := make([]entry, len(texts))
	openURL := false
	for i, text := range texts {
		entries[i] = entry{text: text, where: fmt.Sprintf("%s: master %d", where, i+1)}
		// Halves of a password could pass for addresses, and then be shown.
		switch isURL, hasUser := strings.Contains(text, "://"), strings.Contains(text, "@"); {
		case isURL:
			openURL = !hasUser
		case hasUser && openURL:
			return nil, fmt.Errorf("%s: a password seems to hold a comma or a space; write them as %%2C and %%20", where)
		}
	}
	return entries, nil
}
