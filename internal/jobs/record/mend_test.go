package record

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhatRedisHasLostIsPutBack(t *testing.T) {
	// The instance has seen 10 and 30 succeed and 20 fail, under the ballot 50. The snapshot is from the second 15.
	play := func() (snapshot, known Record) {
		r := newRig(t, Policy{})
		r.serve(15, nil)
		snapshot, _ = Parse(r.String())
		r.serve(35, results{20: Failed})
		return snapshot, r.Record
	}
	for name, lose := range map[string]func(r *rig, snapshot Record) int64{
		"it is empty":      func(*rig, Record) int64 { return 0 },
		"it has gone back": func(r *rig, snapshot Record) int64 { r.Record = snapshot; return 20 },
		"and a newcomer has written": func(r *rig, snapshot Record) int64 {
			r.Record = snapshot
			r.decide()
			r.Gap = Gap{From: 20, To: 100}
			return 100
		},
		"it is empty, and a newcomer has begun anew": func(r *rig, _ Record) int64 {
			r.decide()
			r.Gap = Gap{To: 100}
			return 100
		},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot, known := play()
			r := &rig{t: t, policy: Policy{Timetable: every(t, 10)}, now: at(55), starting: true, holders: 1000}
			ballot := lose(r, snapshot)
			r.Record = Mend(Version{r.Record, ballot}, Version{known, 50})
			require.ElementsMatch(t, []string{"20@55", "40@55", "50@55"}, strings.Fields(r.serve(55, nil)))
		})
	}
}

func TestAnInstanceThatHasMerelyFallenBehindPutsNothingBack(t *testing.T) {
	r := newRig(t, Policy{})
	r.serve(15, nil)
	known, _ := Parse(r.String())
	r.Forget(at(10), r.clock())
	r.Gap = Gap{To: 40}
	want := r.String()
	mended := Mend(Version{r.Record, 60}, Version{known, 50})
	require.Equal(t, want, mended.String())
}
