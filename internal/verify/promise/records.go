package promise

import (
	"strconv"
	"strings"
	"time"

	"github.com/redfence/redfence/internal/jobs/record"
)

// ShowsDone reports whether the stored value of a job's record keeps the due time from running again.
func ShowsDone(value string, due time.Time) bool {
	// Format 1 has slot=caller pairs.
	if strings.Contains(" "+value, " "+strconv.FormatInt(due.UnixNano(), 10)+"=") {
		return true
	}
	r, err := record.Parse(value)
	return err == nil && r.Done.Has(record.At(due))
}
