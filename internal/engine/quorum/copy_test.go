package quorum

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestACopyKeepsWhoeverMayHaveAMajority(t *testing.T) {
	x, y, anyone := Holder{Value: "x", Left: time.Second}, Holder{Value: "y", Left: time.Minute}, Holder{Value: "rf1 unnamed 1", Left: time.Hour}
	for name, c := range map[string]struct {
		holdings Holdings
		want     []Holder
	}{
		"one source of four is outvoted":     {Holdings{{x}, nil, nil, nil, nil}, nil},
		"two are not":                        {Holdings{{x}, {x}, nil, nil, nil}, []Holder{x}},
		"a blocked key may be the holder":    {Holdings{{x}, {anyone}, nil, nil, nil}, []Holder{x, anyone}},
		"two that may be real are both kept": {Holdings{{x}, {x}, {y}, {y}, nil}, []Holder{x, y}},
		"the target's own key is no source":  {Holdings{{x}, {x}, nil, nil, {y}}, []Holder{x}},
	} {
		var got []Holder
		for _, candidate := range c.holdings.Candidates(All(4), All(4), Of(5)) {
			got = append(got, candidate.Holder)
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestACopyKeepsAHoldersHighestNumber(t *testing.T) {
	holdings := Holdings{{{Value: "x", Number: 5}}, {{Value: "x", Number: 7}}, {{Value: "x", Number: 6}}, nil, nil}
	assert.Equal(t, []Candidate{{Holder: Holder{Value: "x", Number: 7}, On: All(3)}}, holdings.Candidates(All(4), All(4), Of(5)))
}
