package fault

import (
	"maps"
	"slices"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// MaxStalePasses is how many passes read stale in the longest short lag.
const MaxStalePasses = 3

// NextFaults lists the crashes, failures and stale caches that could strike this run after its own faults.
func (t *Trace) NextFaults() (faults []Fault) {
	t.mu.Lock()
	defer t.mu.Unlock()
	kinds := slices.SortedFunc(maps.Keys(t.cached), store.CompareKinds)
	for i := t.lastStruck.points; i < len(t.points); i++ {
		p, at := t.points[i], i+1
		if p.idle {
			continue
		}
		faults = append(faults, Fault{Kind: CrashAfter, At: at})
		if p.kind != Step {
			faults = append(faults, Fault{Kind: CrashBefore, At: at}, Fault{Kind: FailedWrite, At: at}, Fault{Kind: LostReply, At: at})
		}
		for _, kind := range kinds {
			missed, name := 0, kind.String()
			for _, c := range slices.Backward(t.changes[:p.changes]) {
				if c.kind != kind {
					continue
				}
				if missed++; !c.idle {
					faults = append(faults, Fault{Kind: StaleRestart, At: at, N: missed, Of: name})
				}
			}
		}
	}
	for i := t.lastStruck.changes; i < len(t.changes); i++ {
		if t.canLag(t.changes[i]) {
			faults = append(faults, Fault{Kind: StaleRead, At: i + 1, N: MaxStalePasses})
		}
	}
	return faults
}

func (t *Trace) canLag(c change) bool { return t.cached[c.kind] && !c.withheld && !c.idle }

// LoneFaults lists the long outages, lasting errors and early steps for a clean run. canLandEarly says
// whether the steps from an index on may.
func (t *Trace) LoneFaults(canLandEarly func(nextStep int) bool) (faults []Fault) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, p := range t.points {
		if !p.idle && t.clusterActs(p.changes) {
			faults = append(faults, Fault{Kind: Outage, At: i + 1})
		}
		if !p.idle && p.kind != Step {
			faults = append(faults, Fault{Kind: LastingError, At: i + 1})
		}
	}
	for i, c := range t.changes {
		if t.canLag(c) {
			faults = append(faults, Fault{Kind: Behind, At: i + 1})
		}
	}
	for i, m := range t.moments {
		if !m.idle && canLandEarly(m.nextStep) {
			faults = append(faults, Fault{Kind: EarlyStep, At: i + 1})
		}
	}
	return faults
}

// Shortcuts lists, for each step from which several may land at once, the last moment before it.
func (t *Trace) Shortcuts(canLand func(nextStep int) bool) (faults []Fault) {
	t.mu.Lock()
	defer t.mu.Unlock()
	seen := map[int]bool{}
	for i, m := range slices.Backward(t.moments) {
		if !m.idle && !seen[m.nextStep] && canLand(m.nextStep) {
			seen[m.nextStep], faults = true, append(faults, Fault{Kind: EarlySteps, At: i + 1})
		}
	}
	return faults
}

// NextSteps lists the early steps that could follow this run's fault, and returns the first moment after it. Only
// there do all steps up to a deletion come at once.
func (t *Trace) NextSteps(canLandEarly, canDeleteEarly func(nextStep int) bool) (first int, faults []Fault) {
	t.mu.Lock()
	defer t.mu.Unlock()
	first = t.lastStruck.moments + 1
	for at := first; at <= len(t.moments); at++ {
		m := t.moments[at-1]
		if !m.idle && at == first && canDeleteEarly(m.nextStep) {
			faults = append(faults, Fault{Kind: EarlyDelete, At: at})
		}
		if !m.idle && canLandEarly(m.nextStep) {
			faults = append(faults, Fault{Kind: EarlyStep, At: at})
		}
	}
	return first, faults
}

// clusterActs reports whether a stand-in or the collector runs after so many changes. If none does, an outage
// is no more than a crash.
func (t *Trace) clusterActs(changes int) bool {
	return slices.ContainsFunc(t.passes, func(p *pass) bool { return !p.UnderTest && !p.idle && p.changes >= changes })
}

// SlowControllers lists a schedule for each controller that could have gone last, and did not.
func (t *Trace) SlowControllers() (schedules []Schedule) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, controller := range slices.Sorted(maps.Keys(t.overtook)) {
		schedules = append(schedules, Schedule{{Kind: Slowness, At: controller}})
	}
	return schedules
}

// NextOrders lists this run's schedule with each later choice made otherwise.
func (t *Trace) NextOrders() (schedules []Schedule) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := t.lastStruck.choices; i < len(t.choices); i++ {
		for n := 1; n < len(t.choices[i].controllers) && !t.choices[i].idle; n++ {
			schedules = append(schedules, t.schedule.With(Fault{Kind: OtherOrder, At: i + 1, N: n}))
		}
	}
	return schedules
}
