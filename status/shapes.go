package status

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/fields"
)

// This file is about a guard with no set, or with one whose summary is the function's or whose work can end.

const readyType = "Ready"

// withReady returns nil, or the rules for [reconciliation.noticeReady].
func (o *Options[T]) withReady(r decide.Rules) *decide.Rules {
	if !isLeftOut(o.Conditions) || !r.Primary || r.ParentsKey != "" || slices.Contains(r.Retired, readyType) {
		return nil
	}
	r.Set = conditions.NewSet(readyType).WithOwnSummary()
	return decide.NewRules(r)
}

// noticeReady is for a guard with no set. If there is a Ready all the same, it is the function's
// own summary, and must not stay True after a failure.
func (r *reconciliation) noticeReady() {
	if r.withReady != nil && (r.session.Stored.Find(readyType) != nil || r.layout.State(r.session.Object).Find(readyType) != nil) {
		r.Owner.Rules = r.withReady
	}
}

func isLeftOut(set conditions.Set) bool { return reflect.ValueOf(set).IsZero() }

// isBare reports whether the guard is to add no condition at all. With no set and no Go type,
// nothing says that the kind has any.
func (o *Options[T]) isBare(layout *fields.Layout) bool {
	return isLeftOut(o.Conditions) && (layout.IsUnstructured() || !layout.HoldsConditions())
}

// checkRoom refuses a type that cannot store what the guard writes.
func (o *Options[T]) checkRoom(layout *fields.Layout) error {
	switch bare := o.isBare(layout); {
	case bare && !layout.HasStatus():
		return errors.New(`the type has no field with the JSON name "status", so there is nothing to guard: add one`)
	case bare:
		return nil
	case layout.HasStatus() && !layout.HoldsConditions():
		return fmt.Errorf("%w, or leave out Options.Conditions", layout.Writable())
	}
	return layout.Storable(o.writtenTypes()...)
}

func checkSummary(r *decide.Rules) error {
	switch {
	case r.Summarize != nil && isLeftOut(r.Set):
		return errors.New("there is nothing for Options.Summarize to add up: set Options.Conditions, or use Options.Derive")
	case r.Summarize != nil && r.OwnSummary:
		return errors.New("the set is WithOwnSummary, so the guard computes none: leave out Options.Summarize")
	case r.ByOthers != nil && r.OwnSummary:
		return errors.New("the guard resets the summary along with Options.WrittenByOthers, so it cannot be the function's own: leave out one of the two")
	}
	return nil
}

func checkFinal(r *decide.Rules) error {
	for _, name := range r.Final {
		switch {
		case name == r.Failure:
			return fmt.Errorf("%q is final, so one error would fail the object for good: give Options.FailureCondition another condition", name)
		case slices.Contains(r.ByOthers, name):
			return fmt.Errorf("%q is final, and the guard resets Options.WrittenByOthers for each generation: take it out of one of the two", name)
		case name == r.Summary && !r.OwnSummary && !slices.ContainsFunc(r.Members, func(m conditions.Member) bool { return r.IsPositive(m.Type) }):
			return fmt.Errorf("%q is final and has no positive input, so the first reconcile that returned nil would end the work: add one, or set it yourself by WithOwnSummary", name)
		case name == r.Summary && r.KeepSummary:
			return fmt.Errorf("%q is final, so once it is True it outlasts a failure anyway: leave out Options.KeepSummaryOnFailure", name)
		case name == ConditionPaused:
			return errors.New("a pause is not the end of an object's work: take Paused out of WithFinal")
		}
	}
	return nil
}
