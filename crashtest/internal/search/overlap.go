package search

import (
	"context"
	"errors"
	"time"

	"github.com/statusguard/statusguard/crashtest/internal/fault"
)

// A pass that sleeps while it holds a lock stops virtual time for good as soon as another wants that lock. Such
// a scenario can be explored only with passes that do not overlap.

// overlap says whether a pass may begin while another is asleep.
type overlap int

const (
	free overlap = iota
	serial
	// wary gives up the search where that would first happen.
	wary
)

var (
	errOverlap = errors.New("passes would overlap")
	errLocked  = errors.New("a pass waits for a lock that a sleeping one holds")
)

func exploreAroundLocks(ctx context.Context, o Options) (*explorer, error) {
	runs := 0
	search := func(mode overlap) (*explorer, error) {
		e := &explorer{
			Options: o, Outcome: Outcome{Runs: runs, Coverage: map[fault.Class]Coverage{}},
			epoch: time.Now().Truncate(time.Second), overlap: mode, failures: failures{}, commonest: map[string]int{}, logged: time.Now(),
		}
		err := e.explore(ctx)
		runs = e.Runs
		return e, err
	}
	if o.Replay != nil && o.Replay.Serial {
		return search(serial)
	}
	fallback := func() (*explorer, error) { return search(serial) }
	if !o.Plan.Thorough {
		if e, err := search(wary); !errors.Is(err, errOverlap) {
			return e, err
		}
		// The lock of a fake may outlive the run that is left with it, and then there is no second try.
		e, err := fallback()
		fallback = func() (*explorer, error) { return e, err }
	}
	if e, err := search(free); !errors.Is(err, errLocked) {
		if !o.Plan.Thorough {
			e.notef("the runs include a first search in which nothing moved while a pass slept")
		}
		return e, err
	}
	e, err := fallback()
	e.Runs = runs
	e.notef("a pass slept while it held a lock that another wanted, which stops virtual time: passes were kept from overlapping")
	return e, err
}
