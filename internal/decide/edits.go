package decide

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/mask"
	"github.com/statusguard/statusguard/internal/valid"
	"github.com/statusguard/statusguard/internal/value"
)

func newDecider(in *Input) decider {
	return decider{Input: *in, storesGenerations: storesGenerations(in.Stored), assigned: in.assignsStatus(), conclusion: in.concludedBy()}
}

// assignsStatus tells a function that has assigned the whole status from one that has removed
// conditions, by whether the guard's own have vanished too.
func (in *Input) assignsStatus() bool {
	e, own := &in.Edits, func(conditionType string) bool { return in.Role(conditionType) >= Declared }
	edited := func(c metav1.Condition) bool { return own(c.Type) && (e.Removed[c.Type] || e.Set.Find(c.Type) != nil) }
	switch {
	case len(e.Removed) == 0:
		return false
	case e.Removed[in.Summary] && !in.OwnSummary:
		return true
	case !e.Rebuilt || slices.ContainsFunc(e.Restated, own):
		return false
	}
	return slices.ContainsFunc(in.Stored.Conditions, edited) || e.Restated == nil && !e.Emptied // with none of its own, the list must be gone
}

// Heeds reports whether the function's edits of a condition count at all.
func (in *Input) Heeds(conditionType string) bool {
	switch {
	case in.IsSettled(conditionType):
		return false
	case in.concludes(conditionType):
		return in.mayConclude(conditionType)
	case in.Outcome.Ending == Tolerated && in.concludedBy() == nil: // functions mark an input False for any error
		return slices.Contains(in.Claims, conditionType)
	case in.OwnSummary && conditionType == in.Summary:
		return in.heedsSummary()
	}
	// A setter that rewrites the list also drops the keys that it does not know.
	incidental := in.Edits.Touched[conditionType] || !in.Owns(conditionType) && in.Edits.Set.Find(conditionType) == nil && !in.Edits.Removed[conditionType]
	return (in.Primary || in.Role(conditionType) != Foreign) && (!incidental || !in.rewritten())
}

// rewritten reports whether a setter has touched every entry. Those that the guard computes show
// it, as the function has no business with them. With none, only a success is given the benefit of the doubt.
func (in *Input) rewritten() bool {
	touched, doubtful := in.Edits.Touched, in.Outcome.Ending != Succeeded
	return touched[in.Summary] && (!in.OwnSummary || doubtful) || in.Kstatus && touched[ConditionReconciling] || in.Summary == "" && doubtful
}

// edit returns the value that the function has given a condition, or nil.
func (d *decider) edit(conditionType string) *metav1.Condition {
	c := d.Edits.Set.Find(conditionType)
	if c == nil || !d.Heeds(conditionType) || d.removes(conditionType) {
		return nil
	}
	return c
}

// removes reports whether the function means a condition to go. If it has assigned the whole
// status, that is so only of its own.
func (d *decider) removes(conditionType string) bool {
	if !d.Edits.Removed[conditionType] || !d.Heeds(conditionType) {
		return false
	}
	// A function that has failed may not have come as far as its operations.
	return !d.assigned || d.Role(conditionType) == Declared && d.Operations[conditionType] == "" && !d.Awaited[conditionType] && !d.Outcome.Failure()
}

func (d *decider) awaited() (types map[string]bool) {
	pending := func(c metav1.Condition) bool { return c.Status == metav1.ConditionUnknown }
	if !d.assigned && d.Awaited == nil && !slices.ContainsFunc(d.next.Conditions, pending) {
		return nil
	}
	for _, member := range d.Members {
		c := d.next.Find(member.Type)
		if d.edit(member.Type) == nil && (d.Awaited[member.Type] || c == nil || verdictOf(c) == d.Set.Baseline()) {
			if types == nil {
				types = map[string]bool{}
			}
			types[member.Type] = true
		}
	}
	return types
}

// acceptEdits starts the next list from the stored one, in its order.
func (d *decider) acceptEdits() {
	d.next.Conditions = make([]metav1.Condition, 0, len(d.Stored.Conditions))
	for i := range d.Stored.Conditions {
		stored := &d.Stored.Conditions[i]
		switch role, edit := d.Role(stored.Type), d.edit(stored.Type); {
		case d.next.Find(stored.Type) != nil:
		case role != Computed && edit != nil:
			d.accept(*edit, stored, role)
		case d.isDefault(stored):
			d.replaceDefault(stored.Type)
		case (role == Computed || stored.Type == d.Summary) && d.fromBackup(stored.ObservedGeneration):
			// It describes another life of the object, so nothing of it stands.
			if stored.Type == d.Summary {
				d.put(d.Summary, d.Set.Baseline())
			}
		case role == Declared && !d.removes(stored.Type):
			d.next.Put(d.carried(*stored))
		case role == Computed || !d.removes(stored.Type):
			d.next.Put(*stored)
		case role == Declared && (d.IsPositive(stored.Type) || stored.Type == d.Summary):
			// If it were removed, the baseline and the function would undo each other in every reconcile.
			d.put(stored.Type, d.Set.Baseline())
		}
	}
	d.addMissing()
	for _, c := range d.Edits.Set.Conditions {
		if d.Stored.Find(c.Type) == nil && d.edit(c.Type) != nil && !d.Computes(c.Type) {
			d.accept(c, nil, d.Role(c.Type))
		}
	}
	// Cluster API's convention is to say so when an object is not paused.
	if edit := d.edit(ConditionPaused); d.Computes(ConditionPaused) && edit != nil && edit.Status == metav1.ConditionFalse {
		d.put(ConditionPaused, verdictOf(edit))
	}
	if stored := d.Stored.Find(d.Failure); d.IsFailure(stored) && d.fromBackup(stored.ObservedGeneration) && d.IsFailure(d.next.Find(d.Failure)) {
		d.next.Remove(d.Failure) // it was another life's failure
	}
}

// accept adds an edit in a form that the server takes, for a generation that is neither
// ahead of the reconcile's nor behind the stored one.
func (d *decider) accept(edit metav1.Condition, stored *metav1.Condition, role Role) {
	if !value.Alike(&edit, stored) {
		d.repair(&edit)
		if d.isPlaceholder(&edit) && verdictOf(&edit) != d.placeholder() {
			edit.Reason = conditions.ReasonPending // or the function's doubt would be cleared as the guard's own
		}
	}
	switch {
	case role == ByOthers && value.Alike(&edit, stored):
		edit = *stored
	case role == ByOthers:
		edit.ObservedGeneration = 0
	case role != Declared && value.Same(&edit, stored):
	default:
		// A setter that knows nothing of generations would leave the summary with the baseline's for good.
		if edit.ObservedGeneration <= 0 || edit.ObservedGeneration > d.Generation || edit.Type == d.Summary {
			edit.ObservedGeneration = d.Generation
		}
		if stored != nil && stored.ObservedGeneration <= d.Generation {
			edit.ObservedGeneration = max(edit.ObservedGeneration, stored.ObservedGeneration)
		}
	}
	d.next.Put(edit)
}

// repair makes c fit for the public, and valid. An own condition type keeps its status and
// reason until the server refuses one.
func (in *Input) repair(c *metav1.Condition) {
	if in.Outcome.Failure() && c.Status != in.healthy(c.Type) {
		c.Message = mask.Error(c.Message) // it most likely quotes the reconcile's error
	} else {
		c.Message = mask.Message(c.Message)
	}
	if in.OwnConditions && !in.Limits.Standard {
		c.Status, c.Message = cmp.Or(c.Status, metav1.ConditionUnknown), valid.Message(c.Message)
	} else {
		valid.Condition(c)
	}
}

// healthy is True for a condition that does not count towards the summary.
func (r *Rules) healthy(conditionType string) metav1.ConditionStatus {
	if r.IsInput(conditionType) {
		return r.Member(conditionType).Healthy
	}
	return metav1.ConditionTrue
}

// CheckComputed is for a success. Code that was written for another library may report trouble
// in a condition that only the guard sets. It fails if to drop that in silence would make
// the object look better than the function said.
func (in *Input) CheckComputed(healthy bool) error {
	if err := in.checkConcluded(); err != nil {
		return err
	}
	for i := range in.Edits.Set.Conditions {
		c, fix := &in.Edits.Set.Conditions[i], "mark a declared input, or return status.Waiting"
		switch {
		case in.IsFailure(c):
			fix = "return the error, or use another reason"
		case !in.Computes(c.Type) || (c.Type == in.Summary) == (c.Status == metav1.ConditionTrue):
			continue // the summary is bad unless it is True, and the others are bad if they are
		case c.Type == ConditionStalled:
			fix = "return reconcile.TerminalError"
		case c.Type == ConditionPaused:
			fix = "return status.Paused, or declare Paused in the set"
		case !healthy:
			continue
		}
		if !in.Edits.Touched[c.Type] && !in.Edits.Removed[c.Type] && !in.deleting() {
			return fmt.Errorf("the reconcile function marked %s as %s (%s), but the guard computes that condition: %s", c.Type, c.Status, c.Reason, fix)
		}
	}
	return nil
}

func verdictOf(c *metav1.Condition) conditions.Verdict {
	return conditions.Verdict{Status: c.Status, Reason: c.Reason, Message: c.Message}
}
