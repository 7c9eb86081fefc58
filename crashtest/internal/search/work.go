package search

import (
	"context"
	"math/bits"
	"slices"
	"time"

	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/run"
)

// stage is the runs of one class of faults.
type stage struct {
	class fault.Class
	todo  []fault.Schedule
	// later, if set, gives more schedules once those are done. Its limit is for all that it ever gives.
	later *sample
	// passed, if set, is told of each run that has, and may add to any stage.
	passed func(fault.Schedule, *run.Result)
	// cutOff counts the schedules that a limit has left out.
	cutOff int
}

// draw moves what the sample has chosen to the list.
func (s *stage) draw() {
	if s.later == nil {
		return
	}
	chosen := s.later.chosen()
	s.todo, s.cutOff = append(s.todo, chosen...), s.cutOff+s.later.offered-len(chosen)
	*s.later = sample{limit: s.later.limit - len(chosen), seed: s.later.seed}
}

func (s *stage) done() bool { return len(s.todo) == 0 && (s.later == nil || s.later.offered == 0) }

// work runs the stages in turn. Under a budget each gets an equal share of the time that is left, and what the quick
// ones leave over goes round again.
func (e *explorer) work(ctx context.Context, stages []*stage) error {
	defer func() {
		for _, s := range stages {
			s.draw()
			c := e.Coverage[s.class]
			c.CutOff, c.Unreached = s.cutOff+len(s.todo)+c.Astray, len(s.todo)
			e.Coverage[s.class] = c
		}
	}()
	for open := slices.Clone(stages); len(open) > 0; {
		for i, s := range open {
			if err := e.workOn(ctx, s, time.Until(e.deadline)/time.Duration(len(open)-i)); err != nil {
				return err
			}
		}
		if open = slices.DeleteFunc(slices.Clone(stages), (*stage).done); len(open) > 0 && time.Now().After(e.deadline) && e.Budget > 0 {
			e.notef("the search used up Limits.Budget, so each kind of fault got only a part of its runs, spread over the scenario")
			break
		}
	}
	return nil
}

// workOn makes at least one run, if there is any.
func (e *explorer) workOn(ctx context.Context, s *stage, share time.Duration) error {
	for end := time.Now().Add(share); !s.done(); {
		if len(s.todo) == 0 {
			s.draw()
			continue
		}
		i := 0
		if e.Budget > 0 {
			i = spread(e.Coverage[s.class].Ran, len(s.todo))
		}
		schedule := s.todo[i]
		r, err := e.try(ctx, s.class, schedule)
		if r != nil {
			s.todo = slices.Delete(s.todo, i, i+1)
		}
		if err != nil {
			return err
		}
		if s.passed != nil && r.Passed() {
			s.passed(schedule, r)
		}
		if e.Budget > 0 && time.Now().After(end) {
			break
		}
	}
	return nil
}

// spread returns which of so many schedules goes next, so that those which have run always lie evenly among all: the
// first, the middle one, those at the quarters, and so on.
func spread(ran, left int) int {
	index, _ := bits.Mul(bits.Reverse(uint(ran)), uint(left))
	return int(index)
}

// try runs a schedule and counts it.
func (e *explorer) try(ctx context.Context, class fault.Class, s fault.Schedule) (*run.Result, error) {
	r, err := e.runFaulted(ctx, s)
	if r == nil {
		return nil, err
	}
	c := e.Coverage[class]
	switch {
	case r.Void && len(r.Findings) == 0:
	case !r.Trace.AllStruck() || len(s) == 1 && r.Trace.Site(s[0]) != e.origin.Site(s[0]):
		c.Astray++
	case len(r.Findings) > 0:
		c.Ran++
		c.Failed++
	default:
		c.Ran++
	}
	e.Coverage[class] = c
	return r, err
}
