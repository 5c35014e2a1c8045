// Notify runs a notification job on three instances. Each notification goes out
// once. The first try of one of them fails, and an instance tries it again. The
// instances stop one after another, and those that are left carry on.
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/examples/internal/demo"
	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
	"github.com/redfence/redfence/redlockcron"
)

// notifications is how many are sent before the last instance stops.
const notifications = 4

// mailer stands for a mail server that is unreachable once.
type mailer struct {
	outbox *log.Logger
	calls  atomic.Int32
}

func (m *mailer) send(instance string, due time.Time) (sent int, err error) {
	call := int(m.calls.Add(1))
	if call == 1 {
		return 0, errors.New("the mail server is unreachable")
	}
	m.outbox.Printf("%s sent by %s", due.UTC().Format(time.TimeOnly), instance)
	return call - 1, nil
}

// serve is one copy of a service. Copies share only the masters.
func serve(ctx context.Context, masters []string, instance string, mail *mailer, sent func(count int)) error {
	client, err := redlock.Dial(ctx, masters)
	if err != nil {
		return err
	}
	defer client.Close()

	// A real job has a schedule such as "CRON_TZ=Europe/London 0 6 * * *".
	return redlockcron.Run(ctx, client, "example:notify", "@every 1s", func(_ context.Context, due time.Time, _ fencing.Token) error {
		count, err := mail.send(instance, due)
		sent(count)
		return err
	})
}

func run(ctx context.Context, masters []string, out io.Writer) error {
	mail := &mailer{outbox: log.New(out, "", 0)}
	names := []string{"web-1", "web-2", "web-3"}
	stops := make([]context.CancelFunc, len(names))
	lives := make([]context.Context, len(names))
	for i := range names {
		lives[i], stops[i] = context.WithCancel(ctx)
		defer stops[i]()
	}
	// Each of the last three notifications stops an instance.
	sent := func(count int) {
		if stopping := count - (notifications - len(names)) - 1; stopping >= 0 && stopping < len(names) {
			stops[stopping]()
		}
	}
	var instances errgroup.Group
	for i, name := range names {
		instances.Go(func() error {
			if err := serve(lives[i], masters, name, mail, sent); ctx.Err() != nil || !errors.Is(err, context.Canceled) {
				return err
			}
			return nil
		})
	}
	return instances.Wait()
}

func main() { demo.Main(run) }
