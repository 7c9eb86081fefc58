package search

import (
	"context"
	"maps"
)

// exploreAroundIDs repeats operation IDs from run to run, which keeps the order of children that are named after
// them, and lets the server remember outcomes. A fake that is never reset would take such a run's operation for one
// that it has done. So unless the scenario is thorough, its failures must also happen with random IDs.
func exploreAroundIDs(ctx context.Context, o Options) (*explorer, error) {
	e, err := exploreAroundLocks(ctx, o)
	if err != nil || o.Plan.Thorough || !e.drewIDs || !e.hasNewFailure() {
		return e, err
	}
	o.randomIDs = true
	second, err := exploreAroundLocks(ctx, o)
	if err == nil && maps.EqualFunc(e.failures, second.failures, func(_, _ *Failure) bool { return true }) {
		return e, nil
	}
	second.notef("a first search went otherwise, with operation IDs that repeat from run to run: empty the fakes in Scenario.Reset")
	return second, err
}
