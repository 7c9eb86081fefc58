package search

import (
	"slices"
	"strings"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/run"
)

// causes has what can bring a failure about, from the most common in a cluster to the rarest. 0 is no fault.
// Users keep IDs that rely on this order.
var causes = []fault.Class{
	0, fault.Crashes, fault.FailedWrites, fault.LostReplies, fault.StaleReads, fault.Orders, fault.Interleavings,
	fault.StepTiming, fault.LastingErrors, fault.LongOutages, fault.StaleRestarts, fault.Pairs,
}

// rarity is the place of a schedule among the causes.
func rarity(s fault.Schedule) int {
	class := s.Classes()
	if len(s) > 1 && class != fault.Orders && class != fault.Interleavings {
		class = fault.Pairs
	}
	return slices.Index(causes, class)
}

// idOf adds the cause to a finding's ID, so that accepting a rare failure does not hide a common one like it.
func idOf(f *check.Finding, rarity int) string {
	if rarity == 0 {
		return f.ID()
	}
	return f.ID() + " (" + causes[rarity].String() + ")"
}

// FullID names the finding and its most common cause.
func (f *Failure) FullID() string { return idOf(f.Finding, f.rarity) }

// acceptedBy reports whether an ID names the failure, with its own cause or a more common one.
func (f *Failure) acceptedBy(id string) bool {
	for rarity := range f.rarity + 1 {
		if id == idOf(f.Finding, rarity) {
			return true
		}
	}
	return false
}

func (e *explorer) checkKnown() {
	found := e.sorted()
	for _, id := range e.Known {
		skipped := func(c fault.Class) bool { return e.Skip&c != 0 && strings.HasSuffix(id, " ("+c.String()+")") }
		switch {
		case slices.ContainsFunc(found, func(f *Failure) bool { return f.acceptedBy(id) }):
		case slices.ContainsFunc(causes, skipped):
			e.notef("the known failure %q was not looked for, since its fault was skipped", id)
		default:
			e.keep(stageLast, nil, run.Found{Finding: check.Findingf(check.NoLongerHappens, id,
				"no run had %q: if that is fixed, and not just left out by other Limits or another Seed, remove it from Scenario.Known", id)})
		}
	}
}
