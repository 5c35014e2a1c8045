package measure

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redfence/redfence/benchmarks/internal/contender"
)

// refusals measures tries for a name whose every slot another client holds.
func (t *trial) refusals(ctx context.Context) (Figures, error) {
	holder, err := t.open(ctx)
	if err != nil {
		return nil, err
	}
	slots := max(t.limit, 1)
	for range slots { // closing the client releases them
		if _, err := t.acquire(ctx, holder, []string{hotName}); err != nil {
			return nil, fmt.Errorf("take every slot: %w", err)
		}
	}
	rival, err := t.open(ctx)
	if err != nil {
		return nil, err
	}
	cycles := slices.Repeat([]cycle{func(ctx context.Context) error {
		refused, err := rival.(contender.Trier).Refused(ctx, hotName, slots)
		if err == nil && !refused {
			return errors.New("a name that is held was granted")
		}
		return err
	}}, t.goroutines)
	if err := t.warmUp(ctx, cycles); err != nil {
		return nil, err
	}
	return t.measureCycles(ctx, cycles), nil
}
