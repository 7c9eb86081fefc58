package search

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/run"
)

// injectFaults runs every single fault, then other orders, pairs and interleavings. A schedule is only ever
// extended if its own run has passed.
func (e *explorer) injectFaults(ctx context.Context) error {
	if !e.Plan.Thorough {
		e.Skip |= fault.Thorough
	}
	origin := e.clean
	if e.clean.Baseline.Lingered {
		var err error
		if origin, err = e.runClean(ctx, e.epoch); err != nil {
			return err
		}
	}
	random := rand.New(rand.NewPCG(e.Seed, 0)) // A seed must give the same choice every time.
	pairs := &sample{limit: e.Pairs, random: random}
	for _, stage := range []func() error{
		func() error { return e.singles(ctx, origin, pairs, random) },
		func() error { return e.orders(ctx, origin, random) },
		func() error { return e.sampled(ctx, fault.Pairs, pairs, nil) },
		func() error { return e.interleavings(ctx, origin, random) },
	} {
		if err := stage(); err != nil {
			return err
		}
	}
	return nil
}

// explores reports whether a class is to be, and if so lists it in the coverage.
func (e *explorer) explores(class fault.Class) bool {
	if e.Skip&class == 0 {
		e.cutOff(class, 0)
	}
	return e.Skip&class == 0
}

func (e *explorer) cutOff(class fault.Class, schedules int) {
	c := e.Coverage[class]
	c.CutOff += schedules
	e.Coverage[class] = c
}

func (e *explorer) wanted(faults []fault.Fault) []fault.Fault {
	return slices.DeleteFunc(faults, func(f fault.Fault) bool { return e.Skip&f.Kind.Class() != 0 })
}

func (e *explorer) singles(ctx context.Context, origin *run.Result, pairs *sample, random *rand.Rand) error {
	for class := fault.Crashes; class <= fault.LastingErrors; class <<= 1 {
		if class&(fault.Orders|fault.Pairs|fault.Interleavings) == 0 {
			e.explores(class)
		}
	}
	singles := e.wanted(append(origin.Trace.NextFaults(), origin.Trace.ThoroughFaults(e.clean.Baseline.CanLandEarly)...))
	singles = e.boundRestarts(singles, random)
	for i := 0; i < len(singles); i++ {
		first := singles[i]
		r, err := e.try(ctx, first.Kind.Class(), fault.Schedule{first})
		if err != nil {
			return err
		}
		if !r.Passed() || first.Kind.Class()&fault.Thorough != 0 {
			continue
		}
		// The longest lag shows how many shorter ones there are.
		if first.Kind == fault.StaleRead && first.N == fault.MaxStalePasses {
			for n := 1; n < r.StalePasses; n++ {
				singles = append(singles, fault.Fault{Kind: fault.StaleRead, At: first.At, N: n})
			}
		}
		if e.Skip&fault.Pairs == 0 {
			for _, second := range e.wanted(r.Trace.NextFaults()) {
				pairs.offer(fault.Schedule{first, second})
			}
		}
	}
	return nil
}

// boundRestarts thins out the stale restarts, whose number grows with the square of the writes.
func (e *explorer) boundRestarts(singles []fault.Fault, random *rand.Rand) []fault.Fault {
	restarts := &sample{limit: e.StaleRestarts, random: random}
	for _, f := range singles {
		if f.Kind == fault.StaleRestart {
			restarts.offer(fault.Schedule{f})
		}
	}
	if restarts.offered == len(restarts.chosen) {
		return singles
	}
	e.cutOff(fault.StaleRestarts, restarts.offered-len(restarts.chosen))
	return slices.DeleteFunc(singles, func(f fault.Fault) bool {
		return f.Kind == fault.StaleRestart && !slices.ContainsFunc(restarts.chosen, func(s fault.Schedule) bool { return s[0] == f })
	})
}

// orders goes breadth first: all orders that depart once from first come, first served, then twice.
func (e *explorer) orders(ctx context.Context, origin *run.Result, random *rand.Rand) error {
	if !e.explores(fault.Orders) {
		return nil
	}
	shuffled := func(s []fault.Schedule) []fault.Schedule {
		random.Shuffle(len(s), func(i, j int) { s[i], s[j] = s[j], s[i] })
		return s
	}
	// A controller that always goes last is many departures at once, so those runs come first.
	level := append(origin.Trace.SlowControllers(), shuffled(origin.Trace.NextOrders())...)
	for tried := 0; len(level) > 0; {
		var next []fault.Schedule
		for i, s := range level {
			if tried++; tried > e.Orders {
				e.cutOff(fault.Orders, len(level)-i+len(next))
				return nil
			}
			r, err := e.try(ctx, fault.Orders, s)
			if err != nil {
				return err
			}
			if s[0].Kind == fault.OtherOrder && r.Passed() {
				next = append(next, r.Trace.NextOrders()...)
			}
		}
		level = shuffled(next)
	}
	return nil
}

// interleavings runs a sample of the schedules with one switch, then of those with one more, as far as the
// limit lasts.
func (e *explorer) interleavings(ctx context.Context, origin *run.Result, random *rand.Rand) error {
	if !e.explores(fault.Interleavings) {
		return nil
	}
	next := &sample{limit: e.Interleavings, random: random}
	next.offer(origin.Trace.NextSwitches()...)
	for switches := 1; switches <= e.Switches && next.offered > 0; switches++ {
		level := next
		next = &sample{limit: level.limit - len(level.chosen), random: random}
		if err := e.sampled(ctx, fault.Interleavings, level, func(r *run.Result) { next.offer(r.Trace.NextSwitches()...) }); err != nil {
			return err
		}
	}
	e.cutOff(fault.Interleavings, next.offered)
	return nil
}

// sampled runs what a sample has kept. passed may be nil.
func (e *explorer) sampled(ctx context.Context, class fault.Class, s *sample, passed func(*run.Result)) error {
	if !e.explores(class) {
		return nil
	}
	e.cutOff(class, s.offered-len(s.chosen))
	for _, schedule := range s.chosen {
		r, err := e.try(ctx, class, schedule)
		if err != nil {
			return err
		}
		if passed != nil && r.Passed() {
			passed(r)
		}
	}
	return nil
}

// try runs a schedule and counts it.
func (e *explorer) try(ctx context.Context, class fault.Class, s fault.Schedule) (*run.Result, error) {
	r, err := e.runFaulted(ctx, stageOf(class), s)
	if r == nil {
		return nil, err
	}
	c := e.Coverage[class]
	switch {
	case len(r.Findings) > 0:
		c.Ran++
		c.Failed++
	case r.Passed():
		c.Ran++
	case !r.Void:
		e.missed++
	}
	e.Coverage[class] = c
	return r, err
}
