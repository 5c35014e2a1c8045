package redlockcron

import (
	"time"

	"github.com/go-co-op/gocron/v2"
)

// SetClock makes a locker read the clock that a test gives its scheduler.
func SetClock(l gocron.Locker, now func() time.Time) { l.(*locker).now = now }
