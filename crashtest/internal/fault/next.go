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

// ThoroughFaults lists the long outages, lasting errors and early steps for a clean run. canLandEarly says
// whether the steps from an index on may.
func (t *Trace) ThoroughFaults(canLandEarly func(nextStep int) bool) (faults []Fault) {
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
		for n := 1; n < t.choices[i].options && !t.choices[i].idle; n++ {
			schedules = append(schedules, t.schedule.With(Fault{Kind: OtherOrder, At: i + 1, N: n}))
		}
	}
	return schedules
}
