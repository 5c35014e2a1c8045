package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/redfence/redfence/internal/address"
)

const byteOrderMark = '\uFEFF'

var (
	comment = regexp.MustCompile(`(^|[\s,\x{FEFF}])#.*`)
	// cutByComment is a URL whose password has what looks like a comment in it.
	cutByComment = regexp.MustCompile(`(?m)^[^#\n]*://[^#\n]*[ ,]#[^\s/]*@`)
	// label is a word before a value, as in a console's "Endpoint: a:6379".
	label = regexp.MustCompile(`(^|[\s,])\pL+:[ \t]+[^\s,\d]`)

	endsAtHost     = regexp.MustCompile(`://[^/?]*$`)
	endsInPassword = regexp.MustCompile(`[?&]password=[^&]*$`)
	topology       = regexp.MustCompile(`(?i)^\w+\+(sentinel|cluster)://`)
	hasPort        = regexp.MustCompile(`:\d+$`)
)

const (
	splitPassword = "a password seems to hold a comma, a space or a #; write them as %2C, %20 and %23, in a redis:// URL"
	severalHosts  = "one URL seems to list several hosts; give each master a URL of its own, " +
		"and further sentinels or Cluster nodes as addr=HOST:PORT after the ?"
)

// splitList reads addresses that are separated by commas or white space. The
// list is often a file's content, so it may have line ends, comments and a BOM.
func splitList(list, where string) ([]entry, error) {
	if cutByComment.MatchString(list) {
		return nil, fmt.Errorf("%s: %s", where, splitPassword)
	}
	list = comment.ReplaceAllString(list, "$1")
	if label.MatchString(list) {
		return nil, fmt.Errorf(`%s: a word and a colon stand before a value; give only addresses, with no label such as "Endpoint:"`, where)
	}
	texts := strings.FieldsFunc(list, func(r rune) bool {
		return r == ',' || r == byteOrderMark || unicode.IsSpace(r)
	})
	entries := make([]entry, len(texts))
	head := "" // the latest text that plainly starts an address
	for i, text := range texts {
		entries[i] = entry{text: text, where: fmt.Sprintf("%s: master %d", where, i+1)}
		if i == 0 || strings.Contains(text, "://") {
			head = text
		} else if doubt := continues(head, text); doubt != "" {
			return nil, fmt.Errorf("%s: %s", where, doubt)
		}
	}
	return entries, nil
}

// Find returns the places of the masters in list, which is written like --masters.
func (c Config) Find(list, where string) ([]int, error) {
	entries, err := splitList(list, where)
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, fmt.Errorf("%s: the address is empty", where)
	}
	var places []int
	for _, e := range entries {
		// As status prints it, which for Sentinel is no address.
		place := slices.IndexFunc(c.Masters, func(m address.Master) bool { return m.Addr == e.text })
		if place < 0 {
			named, err := address.Read(e.text, address.Defaults{})
			if err != nil {
				return nil, fmt.Errorf("%s: %w", e.where, err)
			}
			if place = slices.IndexFunc(c.Masters, named.Same); place < 0 {
				return nil, fmt.Errorf("%s: %s is not in the list of masters; add it there, or write it as it is written there", where, named.Addr)
			}
		}
		if slices.Contains(places, place) {
			return nil, fmt.Errorf("%s: %s is listed twice", where, c.Masters[place].Addr)
		}
		places = append(places, place)
	}
	return places, nil
}

// continues says why text, which has no scheme, may be the rest of head. Taken
// for a master, it would get a vote, and half a password would be shown as its name.
func continues(head, text string) (doubt string) {
	user, _, _ := strings.Cut(text, ":")
	sameLogin := strings.HasPrefix(head, user+":") && strings.Contains(head, "@") && !strings.Contains(head, "://")
	switch {
	case strings.Contains(text, "@") && !sameLogin, endsInPassword.MatchString(head) && !hasPort.MatchString(text):
		return splitPassword
	case strings.Contains(text, "=") && !strings.Contains(text, "?"):
		return "" // an option, which the address's reader names
	case endsAtHost.MatchString(head) && (topology.MatchString(head) || strings.ContainsAny(text, "/?#")):
		return severalHosts
	default:
		return ""
	}
}
