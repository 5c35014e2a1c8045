package quorum

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestSightsAddUpToWhatAMajorityKeeps(t *testing.T) {
	ann := func(left time.Duration) []Holder { return []Holder{{Value: "ann", Left: left}} }
	bob := []Holder{{Value: "bob", Left: 5}}
	for name, c := range map[string]struct {
		shown Holdings
		first Sight
	}{
		"a bare majority":    {Holdings{ann(9), ann(5)}, Sight{ann(5)[0], 0b011, Won}},
		"one key lingers":    {Holdings{ann(90), ann(1), ann(5)}, Sight{ann(5)[0], 0b111, Won}},
		"the silent decides": {Holdings{nil, ann(5)}, Sight{ann(5)[0], 0b010, Doubtful}},
		"a minority":         {Holdings{ann(5), nil, nil}, Sight{ann(5)[0], 0b001, Refused}},
		"outvoted":           {Holdings{ann(9), bob, bob}, Sight{bob[0], 0b110, Won}},
	} {
		assert.Equal(t, c.first, c.shown.Sights(All(len(c.shown)), Of(3))[0], name)
	}
	assert.Empty(t, Holdings{nil, nil}.Sights(All(2), Of(3)))
}
