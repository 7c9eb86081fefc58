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

// Cause is the class of the run's fault, or Pairs for two of any.
func (f *Failure) Cause() fault.Class {
	s := f.Token.Schedule
	switch class := s.Classes(); {
	case f.Problem == check.Nondeterministic:
		return 0
	case len(s) > 1 && class != fault.Orders && class != fault.Interleavings:
		return fault.Pairs
	default:
		return class
	}
}

func (f *Failure) rarity() int { return slices.Index(causes, f.Cause()) }

// idOf adds the cause to a finding's ID, so that accepting a rare failure does not hide a common one like it.
func idOf(f *check.Finding, rarity int) string {
	if rarity == 0 {
		return f.ID()
	}
	return f.ID() + " (" + causes[rarity].String() + ")"
}

// FullID names the finding and its cause.
func (f *Failure) FullID() string { return idOf(f.Finding, f.rarity()) }

// acceptedBy reports whether an ID names the failure, with its own cause or a more common one.
func (f *Failure) acceptedBy(id string) bool {
	for rarity := range f.rarity() + 1 {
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
		case e.unfinished():
			e.notef("the known failure %q was not found, in a search that did not finish", id)
		default:
			e.keep(nil, run.Found{Finding: check.Findingf(check.NoLongerHappens, id,
				"no run had %q: if that is fixed, and not just left out by other Limits or another Seed, remove it from Scenario.Known", id)})
		}
	}
}
