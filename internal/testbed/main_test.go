package testbed_test

import (
	"testing"

	"github.com/redfence/redfence/internal/testbed/bedtest"
)

func TestMain(m *testing.M) {
	bedtest.Overlap(4)
	m.Run()
}
