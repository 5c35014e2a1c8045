package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/redfence/redfence/cmd/redfence/internal/display"
)

// noticeHandler shows the library's default log to whoever runs a command. cron
// mails all that a job prints, so nothing is shown where there is no terminal.
type noticeHandler struct{ stderr io.Writer }

func (noticeHandler) Enabled(context.Context, slog.Level) bool { return true }
func (h noticeHandler) WithAttrs([]slog.Attr) slog.Handler     { return h }
func (h noticeHandler) WithGroup(string) slog.Handler          { return h }

func (h noticeHandler) Handle(_ context.Context, record slog.Record) error {
	var check string
	var details []string
	for attr := range record.Attrs {
		if attr.Key == "check" {
			check = attr.Value.String()
		} else {
			details = append(details, attr.Key+": "+attr.Value.String())
		}
	}
	// The error that ends the run tells of a master that cannot be used, and the exit status of a failed job.
	if check == "master" || check == "job" || !display.IsTerminal(h.stderr) {
		return nil
	}
	text := strings.TrimPrefix(record.Message, "redlock: ")
	if len(details) > 0 {
		text += " (" + strings.Join(details, ", ") + ")"
	}
	_, err := fmt.Fprintln(h.stderr, "redfence:", display.Message(text))
	return err
}
