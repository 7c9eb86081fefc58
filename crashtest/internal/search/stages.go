package search

import (
	"slices"

	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/run"
)

// planner turns the clean run into stages: every single fault, then other orders, pairs and interleavings. A
// schedule is only ever extended if its own run has passed.
type planner struct {
	*explorer
	origin *run.Result
	// usual holds the writes of the clean run.
	usual      map[uint64]bool
	stepTiming *stage
	pairs      *sample
	// hurried holds the states that an early step has been set to follow.
	hurried map[hurriedState]bool
}

type hurriedState struct {
	aftermath uint64
	step      fault.Kind
}

func (e *explorer) stages(origin *run.Result) (stages []*stage) {
	p := &planner{explorer: e, origin: origin, usual: origin.Trace.Writes(), pairs: e.newSample(e.Pairs), hurried: map[hurriedState]bool{}}
	clean := e.clean.Baseline
	singles := slices.Concat(origin.Trace.NextFaults(), origin.Trace.LoneFaults(clean.CanLandEarly), origin.Trace.Shortcuts(clean.CanSkipToStuck))
	of := func(class fault.Class) *stage {
		s := &stage{class: class}
		for _, f := range singles {
			if f.Kind.Class() == class {
				s.todo = append(s.todo, fault.Schedule{f})
			}
		}
		if class&fault.Reshaping == 0 {
			s.passed = func(first fault.Schedule, r *run.Result) { p.extend(s, first, r) }
		}
		return s
	}
	p.stepTiming = of(fault.StepTiming)
	for _, s := range []*stage{
		of(fault.Crashes), of(fault.FailedWrites), of(fault.LostReplies), of(fault.StaleReads), p.bounded(of(fault.StaleRestarts)),
		p.stepTiming, of(fault.LongOutages), of(fault.LastingErrors),
		p.levels(fault.Orders, e.Orders, e.Orders, (*fault.Trace).NextOrders, origin.Trace.SlowControllers()),
		{class: fault.Pairs, later: p.pairs},
		p.levels(fault.Interleavings, e.Interleavings, e.Switches, (*fault.Trace).NextSwitches, nil),
	} {
		if e.Skip&s.class == 0 {
			stages = append(stages, s)
		}
	}
	return stages
}

func (e *explorer) newSample(limit int) *sample { return &sample{limit: limit, seed: e.Seed} }

// bounded thins out the stale restarts, whose number grows with the square of the writes.
func (p *planner) bounded(restarts *stage) *stage {
	restarts.later = p.newSample(p.StaleRestarts)
	for _, s := range restarts.todo {
		restarts.later.offer(nil, s[0], p.origin.Trace.RestartLikeness(s[0]))
	}
	restarts.todo = nil
	return restarts
}

// extend adds what can follow a single fault that has passed.
func (p *planner) extend(s *stage, schedule fault.Schedule, r *run.Result) {
	first := schedule[0]
	// The longest lag shows how many shorter ones there are.
	if first.Kind == fault.StaleRead && first.N == fault.MaxStalePasses {
		for n := 1; n < r.StalePasses; n++ {
			s.todo = append(s.todo, fault.Schedule{{Kind: fault.StaleRead, At: first.At, N: n}})
		}
	}
	if p.Skip&fault.Pairs != 0 {
		return
	}
	seconds := r.Trace.NextFaults()
	if s.class&(fault.Crashes|fault.FailedWrites|fault.LostReplies) != 0 {
		at, steps := r.Trace.NextSteps(p.clean.Baseline.CanLandEarly, p.clean.Baseline.CanDeleteEarly)
		for _, step := range steps {
			// A step that comes at once is tried in each distinct state. The rest take their chance among the pairs.
			key := hurriedState{r.Trace.Aftermath(first), step.Kind}
			if urgent := step.Kind == fault.EarlyDelete || first.Kind == fault.CrashAfter || first.Kind == fault.FailedWrite; step.At == at && urgent && !p.hurried[key] {
				p.hurried[key], p.stepTiming.todo = true, append(p.stepTiming.todo, schedule.With(step))
			} else {
				seconds = append(seconds, step)
			}
		}
	}
	for _, second := range seconds {
		if p.Skip&second.Kind.Class() == 0 {
			p.pairs.offer(schedule, second, r.Trace.PairLikeness(second, p.usual))
		}
	}
}

// levels goes breadth first: a sample of the schedules that depart once from the clean run, then of those that do
// so twice, as far as the limit and the depth allow. first come before them all, and are not extended.
func (p *planner) levels(class fault.Class, limit, depth int, next func(*fault.Trace) []fault.Schedule, first []fault.Schedule) *stage {
	s := &stage{class: class, todo: first[:min(len(first), limit)], cutOff: max(len(first)-limit, 0)}
	s.later = p.newSample(limit - len(s.todo))
	offer := func(t *fault.Trace) {
		for _, schedule := range next(t) {
			n := len(schedule) - 1
			if n >= depth {
				s.cutOff++
				continue
			}
			s.later.offer(schedule[:n], schedule[n], t.Likeness(schedule[n]))
		}
	}
	offer(p.origin.Trace)
	s.passed = func(schedule fault.Schedule, r *run.Result) {
		if schedule[0].Kind != fault.Slowness {
			offer(r.Trace)
		}
	}
	return s
}
