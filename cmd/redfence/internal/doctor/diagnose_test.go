package doctor

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAVersionBeforeSixIsAProblem(t *testing.T) {
	for version, problems := range map[string]int{"4.0.14": 1, "5.0.14": 1, "6.0.0": 0, "10.0.1": 0, "": 0} {
		var r report
		r.server(Master{info: map[string]string{"redis_version": version}})
		assert.Len(t, r.findings, problems, version)
	}
}
