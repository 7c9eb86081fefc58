package search

import (
	"fmt"
	"strings"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
)

// Advice says what cures the failure, as far as its problem and its faults tell. It may be empty.
func (f *Failure) Advice() string {
	switch f.Problem {
	case check.Nondeterministic:
		return "Keep no client or other state from one run to the next, and empty any fakes in Scenario.Reset. Sort what comes from a map. " +
			"Hide what is meant to be random with Scenario.Masks or, as for a Secret's data, with Normalize."
	case check.HiddenFailure:
		return "Store a condition that tells of the failure before returning the error. The guard does that for any error of your function."
	case check.Unready:
		return "Set the condition in every reconcile, for the present generation, and add a stand-in for whatever it waits for. If the object is meant to stay so, list it in Scenario.AllowUnready."
	case check.Stuck:
		return `The clean run never gets over an earlier spec: see it with Replay "clean". Apply the present spec even while a rollout or a check is failing. ` +
			"If the operator rightly refuses this change once the object exists, set Step.NotEarly."
	case check.Unobserved:
		return "Pass on the context that the reconciler got. If the fake's methods take none, give it crashtest.Context(mgr.GetClient()) in Setup."
	case check.FalseReady:
		return strings.TrimSpace(`Wait for the rollout, as conditions.IsTrue(child, "Ready") does, and judge the child as the server has it, not as the cache does. ` + f.staleAdvice())
	case check.Panicked:
		if strings.Contains(f.Detail, "runtime error") {
			return "If it expects a field that a cluster fills in: in memory, no admission plugin or controller runs. Set the field in a stand-in."
		}
		return ""
	case check.HotLoop, check.Hung, check.NothingExplored, check.NoLongerHappens:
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
		return "Nothing started a reconcile. Look for a missing Owns or Watches, a predicate that drops the event, or a missing requeue."
	case f.Problem == check.Destructive:
		return "Delete only on evidence that is stored in the cluster: not on an error, nor on what the process remembers. " +
			"If such deletes do no harm, list the kind in Scenario.Repeatable."
	case classes&fault.Interleavings != 0:
		return "What a reconcile had read changed before it acted. Decide from one read of each object, make the write conditional " +
			"on its resourceVersion, or first store something that keeps others out."
	case classes&fault.StepTiming != 0 && len(f.Token.Schedule) > 1 && f.Problem == check.Diverged:
		return "A user may act before the operator has stored what it has just done. Have cleanup and later specs find their work from the spec, " +
			"the UID or an in-progress marker, not from status."
	case classes&fault.StepTiming != 0 && f.Problem != check.InvariantBroken:
		return "A user may act at any time. Store a finalizer before making what needs cleaning up, and apply the present spec in " +
			"every reconcile. If the operator rightly keeps something from each spec that it sees, set Step.NotEarly."
	case classes&fault.LongOutages != 0:
		return "The operator may never see a state that passes while it is down or behind. Act on the present state alone, or keep the object with a finalizer."
	case classes&fault.LastingErrors != 0 && f.Problem == check.Diverged:
		return "The end of the errors did not put everything right. Keep retrying, and undo whatever was done because of them."
	case f.Problem == check.Duplicated && classes != 0:
		return "A repeat must use the same name or key. Derive it from something that is already stored, such as the object's UID, or from an in-progress marker. " +
			"If a repeat does no harm, declare it Repeatable."
	}
	return ""
}

func (f *Failure) staleAdvice() string {
	const (
		own   = "A reconcile read an old copy of the object that it reconciles. Get it with mgr.GetAPIReader() before acting on it, or use the object that a status.Guard gives your function."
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
