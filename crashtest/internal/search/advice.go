package search

import (
	"fmt"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
)

// Advice says what cures the failure, as far as its problem and its faults tell. It may be empty.
func (f *Failure) Advice() string {
	switch f.Problem {
	case check.Nondeterministic:
		return "Hide what is random with Scenario.Normalize or Masks, empty any fakes in Scenario.Reset, and sort what comes from a map."
	case check.HiddenFailure:
		return "Store a condition that tells of the failure before returning the error. The guard does that for any error of its body."
	case check.HotLoop, check.Panicked, check.Hung, check.NothingExplored, check.NoLongerHappens:
		return ""
	default:
	}
	if advice := f.staleAdvice(); advice != "" {
		return advice
	}
	classes := f.Token.Schedule.Classes()
	switch {
	case f.Problem == check.LostWakeUp && classes&(fault.FailedWrites|fault.LastingErrors) != 0:
		return "A failed write or side effect was not retried: return its error."
	case f.Problem == check.LostWakeUp:
		return "Nothing woke the controller. Look for a missing Owns or Watches, a predicate that drops the event, or a missing requeue."
	case classes&fault.Interleavings != 0:
		return "What a pass had read changed before it acted. Make the write conditional on the resourceVersion, or first store something that keeps others out."
	case classes&fault.StepTiming != 0:
		return "The operator may never see a state that a later step replaces. Act on the present state alone, or set Step.NotEarly if no user could act so soon."
	case classes&fault.LongOutages != 0:
		return "The operator may never see a state that passes while it is down or behind. Act on the present state alone, or hold the object with a finalizer."
	}
	return ""
}

func (f *Failure) staleAdvice() string {
	const (
		own   = "A pass read an old copy of the object that it reconciles. Read that live before acting on it: under the guard, set status.Options.VerifyCache."
		other = "The cache gave an old view of the kind %s, which is not the object being reconciled. Before acting on that, " +
			"read it with the manager's API reader, or make the write conditional on its resourceVersion or UID."
	)
	switch s := f.Stale; {
	case s.Reconciled && s.Other != "":
		return own + " " + fmt.Sprintf(other, s.Other)
	case s.Reconciled:
		return own
	case s.Other != "":
		return fmt.Sprintf(other, s.Other)
	}
	return ""
}
