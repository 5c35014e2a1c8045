package quorum

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestLatest(t *testing.T) {
	old, fresh := Record{Ballot: 3, Value: "older"}, Record{Ballot: 8, Value: "new"}
	fuller := Record{Ballot: 8, Value: "new, with notes"}
	for name, c := range map[string]struct {
		records []Record
		want    Record
		final   bool
	}{
		"never written":           {[]Record{{}, {}, {}}, Record{}, true},
		"on a majority":           {[]Record{fresh, old, fresh, fresh}, fresh, true},
		"half-written":            {[]Record{fresh, {}, fresh}, fresh, false},
		"an older one outnumbers": {[]Record{old, old, old, fresh}, fresh, false},
		"all of too few masters":  {[]Record{fresh, fresh}, fresh, false},
		"upgraded differently":    {[]Record{fresh, fuller, fresh, fresh}, fuller, false},
	} {
		latest, final := Latest(c.records, Of(5))
		assert.Equal(t, c.want, latest, name)
		assert.Equal(t, c.final, final, name)
	}
}

func TestOneMastersWrongClockDoesNotCount(t *testing.T) {
	for _, skews := range [][]time.Duration{{time.Hour, 1, 0}, {-time.Hour, 1}, {time.Hour, 1}, {1}} {
		var records []Record
		for _, skew := range skews {
			records = append(records, Record{Skew: skew})
		}
		latest, _ := Latest(records, Of(3))
		assert.EqualValues(t, 1, latest.Skew, skews)
	}
}

func TestASlowReplyShowsNoSkew(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	assert.Zero(t, Skew(at(12), at(10), at(20)))
	assert.Equal(t, 5*time.Second, Skew(at(25), at(10), at(20)))
	assert.Equal(t, -5*time.Second, Skew(at(5), at(10), at(20)))
}
