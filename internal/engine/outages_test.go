package engine

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/redfence/redfence/internal/engine/event"
	"github.com/redfence/redfence/internal/engine/view"
)

func TestAnOutageIsToldOnceAndOnlyIfItIsNews(t *testing.T) {
	granting := view.Change{Grants: true, Group: "a"}
	for name, c := range map[string]struct {
		play func(*outages)
		want []event.Kind
	}{
		"a blip": {func(*outages) { time.Sleep(outagePatience - 1) }, nil},
		"an outage": {
			func(*outages) { time.Sleep(time.Hour) },
			[]event.Kind{event.Outage, event.Resumption},
		},
		"a pause that is seen twice": {
			func(o *outages) {
				o.recovering("a restart", time.Minute)
				o.recovering("a restart", time.Minute)
				time.Sleep(time.Minute)
			},
			[]event.Kind{event.Pause, event.Resumption},
		},
		"a pause that does not end": {
			func(o *outages) {
				o.recovering("a restart", time.Minute)
				time.Sleep(time.Hour)
			},
			[]event.Kind{event.Pause, event.Outage, event.Resumption},
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var told []event.Kind
			o := &outages{cause: func() error { return errors.New("no answer") }}
			o.events = event.NewBus(func(_ context.Context, e event.Event) { told = append(told, e.Kind) }, false)
			o.changed(granting)
			o.changed(view.Change{})
			c.play(o)
			o.changed(granting)
			time.Sleep(time.Hour)
			synctest.Wait()
			assert.Equal(t, c.want, told, name)
		})
	}
}
