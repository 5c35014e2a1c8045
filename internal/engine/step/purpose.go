package step

import (
	"context"

	"github.com/redfence/redfence/internal/engine/master"
)

type repairKey struct{}

// ForRepair returns a context whose steps count as those of a repair.
func ForRepair(ctx context.Context) context.Context {
	return context.WithValue(ctx, repairKey{}, true)
}

func (s step) purpose(ctx context.Context) master.Purpose {
	// Only a repair or a resize names a master as a survey showed it, or reserves one.
	repairs := ctx.Value(repairKey{}) != nil || s.expects[0] != "" || s.name == "reserve"
	switch {
	case repairs:
		return master.ForRepair
	case s.name == "status":
		return master.ForStatus
	default:
		return master.ForInspection
	}
}
