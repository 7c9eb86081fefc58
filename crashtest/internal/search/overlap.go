package search

import (
	"context"
	"errors"
)

// A pass that sleeps while it holds a lock stops virtual time for good as soon as another wants that lock. Such
// a scenario can be explored only with passes that do not overlap.

var errLocked = errors.New("a reconcile waits for a lock that a sleeping one holds")

func exploreAroundLocks(ctx context.Context, o Options) (*explorer, error) {
	e := newExplorer(o, o.Replay != nil && o.Replay.Serial)
	if err := e.explore(ctx); !errors.Is(err, errLocked) {
		return e, err
	}
	second := newExplorer(o, true)
	second.Runs, second.deadline = e.Runs, e.deadline
	second.notef("a reconcile slept while it held a lock that another wanted, which stops virtual time: reconciles were kept from overlapping")
	return second, second.explore(ctx)
}
