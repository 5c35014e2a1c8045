package quorum

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSightsAddUpToWhatAMajorityKeeps(t *testing.T) {
	for name, c := range map[string]struct {
		sights  []Sight
		sum     Sight
		verdict Verdict
	}{
		"too few":            {[]Sight{{"ann", 5}}, Sight{}, Pending},
		"free":               {[]Sight{{}, {}}, Sight{}, Won},
		"a bare majority":    {[]Sight{{"ann", 9}, {"ann", 5}}, Sight{"ann", 5}, Won},
		"one key lingers":    {[]Sight{{"ann", 90}, {"ann", 1}, {"ann", 5}}, Sight{"ann", 5}, Won},
		"the silent decides": {[]Sight{{}, {"ann", 5}}, Sight{"ann", 5}, Doubtful},
		"a minority":         {[]Sight{{"ann", 5}, {}, {}}, Sight{}, Won},
		"outvoted":           {[]Sight{{"ann", 9}, {"bob", 5}, {"bob", 5}}, Sight{"bob", 5}, Won},
	} {
		sum, verdict := Sighted(c.sights, Of(3))
		assert.Equal(t, c.sum, sum, name)
		assert.Equal(t, c.verdict, verdict, name)
	}
}
