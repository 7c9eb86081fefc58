package decide

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/mask"
	"github.com/statusguard/statusguard/internal/valid"
)

// acceptEdits starts the next list from the body's, in the stored order and
// with one entry for each type.
func (d *Decider) acceptEdits() {
	in := &d.in
	editOf := func(conditionType string) *metav1.Condition {
		if in.Outcome.Ending == Tolerated && !slices.Contains(in.Claims, conditionType) {
			return fields.Find(in.Stored.Conditions, conditionType) // bodies mark an input False for any error
		}
		return fields.Edit(in.Edits, in.Stored.Conditions, conditionType)
	}
	d.next = d.next[:0]
	for i := range in.Stored.Conditions {
		stored := &in.Stored.Conditions[i]
		switch role, edit := in.Role(stored.Type), editOf(stored.Type); {
		case fields.Find(d.next, stored.Type) != nil:
		case in.isDefault(stored) && (role == Computed || in.keepsDefault(edit)):
			d.replaceDefault(stored.Type)
		case role == Computed && d.fromBackup(stored.ObservedGeneration):
			// It describes another life of the object, so nothing of it stands.
			if stored.Type == in.Summary {
				d.put(in.Summary, in.Set.Baseline())
			}
		case role == Computed, role == Foreign:
			d.next = append(d.next, *stored)
		case edit != nil:
			d.accept(edit, stored, role)
		case role == Declared && in.Member(stored.Type).Healthy == metav1.ConditionTrue:
			// If it were removed, the baseline and the body would undo each other in every pass.
			d.put(stored.Type, in.Set.Baseline())
		}
	}
	for i := range in.Edits {
		name := in.Edits[i].Type
		if fields.FindNear(d.next, i, name) != nil || editOf(name) == nil || in.keepsDefault(editOf(name)) {
			continue
		}
		switch role := in.Role(name); {
		case role != Computed && role != Foreign:
			d.accept(editOf(name), nil, role)
		case name == in.Summary:
			d.put(name, in.Set.Baseline()) // a baseline that is still pending
		}
	}
	// Cluster API's convention is to say so when an object is not paused.
	if edit := editOf(ConditionPaused); in.Primary && edit != nil && edit.Status == metav1.ConditionFalse {
		d.put(ConditionPaused, verdictOf(edit))
	}
	if stored := fields.Find(in.Stored.Conditions, in.Failure); in.IsFailure(stored) && d.fromBackup(stored.ObservedGeneration) && in.IsFailure(editOf(in.Failure)) {
		d.remove(in.Failure) // it was another life's failure
	}
	d.backdateUnproven()
}

// accept adds an edit in a form that the server takes, with a stamp that is
// neither ahead of the pass nor behind the stored one.
func (d *Decider) accept(edit, stored *metav1.Condition, role Role) {
	if role == Unstamped {
		d.acceptUnstamped(*edit, stored)
		return
	}
	d.next = append(d.next, *edit)
	if fields.Same(edit, stored) && (role != Declared || edit.ObservedGeneration == d.in.Generation) {
		return // as the server has taken it before
	}
	edit = &d.next[len(d.next)-1]
	d.in.repair(edit)
	if d.in.isPlaceholder(edit) && verdictOf(edit) != d.in.placeholder() && (stored == nil || verdictOf(edit) != verdictOf(stored)) {
		edit.Reason = conditions.ReasonPending // or the body's doubt would be cleared as the guard's own
	}
	if edit.ObservedGeneration <= 0 || edit.ObservedGeneration > d.in.Generation {
		edit.ObservedGeneration = d.in.Generation
	}
	if stored != nil && stored.ObservedGeneration <= d.in.Generation {
		edit.ObservedGeneration = max(edit.ObservedGeneration, stored.ObservedGeneration)
	}
}

// repair makes c fit for the public and valid, for a type that may do without a reason.
func (in *Input) repair(c *metav1.Condition) {
	if in.Outcome.Failure() && c.Status != in.healthy(c.Type) {
		c.Message = mask.Error(c.Message) // it most likely quotes the pass's error
	} else {
		c.Message = mask.Message(c.Message)
	}
	blank := c.Reason == "" && in.OptionalReason
	if valid.Condition(c); blank {
		c.Reason = ""
	}
}

// healthy is True for a condition that does not count towards the summary.
func (r *Rules) healthy(conditionType string) metav1.ConditionStatus {
	if member := r.Member(conditionType); member != nil && member.Healthy != "" {
		return member.Healthy
	}
	return metav1.ConditionTrue
}

// UnhealthyEdit returns an edit that reports trouble in a condition which only the
// guard sets, as code written for another library does, or nil. The given
// conditions are what the body found, so they are no edits.
func (o *Owner) UnhealthyEdit(edits []metav1.Condition, given func() []metav1.Condition) (found *metav1.Condition) {
	for i := range edits {
		edit := &edits[i]
		// The summary is bad unless it is True, and the others are bad if they are.
		bad := o.IsFailure(edit) || o.Computes(edit.Type) && (edit.Type == o.Summary) != (edit.Status == metav1.ConditionTrue)
		if bad && !slices.ContainsFunc(given(), func(c metav1.Condition) bool { return fields.Same(edit, &c) }) {
			found = edit.DeepCopy()
		}
	}
	return found
}

func verdictOf(c *metav1.Condition) conditions.Verdict {
	return conditions.Verdict{Status: c.Status, Reason: c.Reason, Message: c.Message}
}
