package record

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAURLKeepsOnlyItsSchemeAndHost(t *testing.T) {
	for text, want := range map[string]string{
		`Get "https://hooks.example/T0/SECRET?key=a SECRET": EOF`:  `Get "https://hooks.example": EOF`,
		`dial postgres://ann:SECRET@db:5432/shop failed`:           `dial postgres://db:5432 failed`,
		`postgres://ann:SEC/RET@db/shop`:                           `postgres://`,
		`http://[::1]:80#SECRET and https://example.org/@SECRET/x`: `http://[::1]:80 and https://example.org`,
		`https://example.org?SECRET`:                               `https://example.org`,
		`no URL: a/b`:                                              `no URL: a/b`,
	} {
		assert.Equal(t, want, ErrorText(text))
	}
}
