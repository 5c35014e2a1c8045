package record

import (
	"regexp"
	"strings"

	"github.com/redfence/redfence/internal/lockopt"
)

// maxErrorText bounds what a run keeps of an error, in bytes.
const maxErrorText = 512

var (
	// anyURL matches up to the closing quote, as net/http writes one, or else up to a space.
	anyURL = regexp.MustCompile(`"[A-Za-z][A-Za-z0-9+.-]*://(?:[^"\\]|\\.)*|[A-Za-z][A-Za-z0-9+.-]*://[^\s"]*`)
	// urlHost finds the host after any user and password. It finds none if a password has a slash, and so looks like a port.
	urlHost = regexp.MustCompile(`^(?:[^/?#]*@)?((?:[\pL\pN_.-]*|\[[\w:.%]+\])(?::\d+)?)(?:[/?#]|[,;:)']*$)`)
)

// Redact cuts each URL in text to its scheme and host, since the rest of a webhook's is its secret.
func Redact(text string) string {
	return anyURL.ReplaceAllStringFunc(text, func(url string) string {
		scheme, rest, _ := strings.Cut(url, "://")
		if host := urlHost.FindStringSubmatch(rest); host != nil {
			return scheme + "://" + host[1]
		}
		return scheme + "://"
	})
}

// ErrorText is what a run keeps of an error.
func ErrorText(text string) string { return lockopt.Cut(Redact(text), maxErrorText) }
