package master

import "context"

// purpose is what a step is for. Each has its own share of a route, because users
// can make any number of inspections and calls of Status, and a repair that queued
// behind them would never finish.
type purpose int

const (
	forRepair purpose = iota
	forStatus
	forInspection
	// purposes is the number of purposes.
	purposes
)

type repairKey struct{}

// ForRepair returns a context whose steps count as those of a repair.
func ForRepair(ctx context.Context) context.Context {
	return context.WithValue(ctx, repairKey{}, true)
}

func (s step) purpose(ctx context.Context) purpose {
	// Only a repair or a resize names a master as a survey showed it, or reserves one.
	repairs := ctx.Value(repairKey{}) != nil || s.expects[0] != "" || s.name == "reserve"
	switch {
	case repairs:
		return forRepair
	case s.name == "status":
		return forStatus
	default:
		return forInspection
	}
}
