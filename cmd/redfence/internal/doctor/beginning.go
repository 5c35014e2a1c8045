package doctor

import (
	"fmt"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
)

// Beginning is when the group was last founded or recovered.
type Beginning struct {
	How  string    `json:"how"`
	Time time.Time `json:"time"`
}

// Beginning returns the latest of any group, or nil if no master votes.
func (f Facts) Beginning() (latest *Beginning) {
	for _, m := range f.Masters {
		if m.Began != "" && (latest == nil || m.Since.After(latest.Time)) {
			latest = &Beginning{How: m.Began, Time: m.Since.UTC()}
		}
	}
	return latest
}

// String also says what may have been lost then.
func (b Beginning) String() string {
	lost := "Redis had restarted or lost data, so a holder that did not renew in time may have lost its lock, and a job may have run a slot again."
	switch quorum.Beginning(b.How) {
	case quorum.Founded:
		lost = "If it was in use before then, it lost all its locks and job records."
	case quorum.FoundedOrRecovered:
		lost = "Any locks and job records that it had before that time may have been lost. A resize loses none."
	case quorum.Recovered:
	}
	return fmt.Sprintf("The group was %s at %s, %v ago. %s", b.How, b.Time.Format(time.RFC3339), max(0, time.Since(b.Time)).Round(time.Second), lost)
}
