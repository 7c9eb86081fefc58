package status

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/valid"
)

var policies = map[GenerationPolicy]decide.ObservedPolicy{
	GenerationWhenFinished: decide.WhenFinished, GenerationOnEveryPass: decide.OnEveryReconcile, GenerationSetByBody: decide.SetByFunction,
}

// rules returns the options as the decider takes them, or says why they cannot
// work together, or with the type.
func (o *Options[T]) rules(layout *fields.Layout) (*decide.Rules, error) {
	if err := o.Conditions.Validate(); err != nil && !isLeftOut(o.Conditions) {
		return nil, fmt.Errorf("in Options.Conditions: %w", err)
	}
	bare := o.isBare(layout)
	policy, known := policies[o.ObservedGeneration]
	switch {
	case !known:
		return nil, errors.New("the value of Options.ObservedGeneration is unknown: use one of the GenerationPolicy constants")
	case o.WriteTimeout < 0:
		return nil, errors.New("a negative Options.WriteTimeout leaves no time to write: use zero for the default")
	case o.TolerateErrorsFor < 0:
		return nil, errors.New("the time in Options.TolerateErrorsFor is negative: use zero to tolerate no error")
	case o.ProgressDeadline < 0:
		return nil, errors.New("the time in Options.ProgressDeadline is negative: use zero for no deadline")
	case slices.ContainsFunc(o.Hooks, func(h Hook) bool { return h == nil }):
		return nil, errors.New("one of Options.Hooks is nil: leave it out")
	}
	r := decide.NewRules(decide.Rules{
		Set: o.Conditions, Summarize: o.Summarize,
		Failure: o.FailureCondition, FailureReasons: clone(o.FailureReasons), KeepSummary: o.KeepSummaryOnFailure,
		AlwaysPresent: clone(o.AlwaysPresent), ByOthers: clone(o.WrittenByOthers), Retired: clone(o.Retired), Observed: policy, Deadline: o.ProgressDeadline,
		Primary: !o.Secondary, Kstatus: !o.Secondary && !o.DisableKstatus && !bare, Bare: bare, OwnConditions: layout.HasOwnConditions(),
	})
	for _, name := range guardsOwn {
		if kept := name == ConditionPaused && o.Secondary || name != ConditionPaused && !o.DisableKstatus; kept && declares(r, name) {
			return nil, fmt.Errorf("the primary guard keeps the condition %q itself: take it out of Options.Conditions", name)
		}
	}
	return r, cmp.Or(checkSummary(r), checkFinal(r), checkFailure(r), checkAlwaysPresent(r), checkWrittenByOthers(r), checkRetired(r), checkType(r, layout), checkDeadline(r, layout))
}

var guardsOwn = []string{ConditionPaused, ConditionReconciling, ConditionStalled}

// clone is nil for an empty list.
func clone(list []string) []string { return append([]string(nil), list...) }

func declares(r *decide.Rules, name string) bool { return r.Summary == name || r.Member(name) != nil }

func mayBeAbsent(r *decide.Rules, name string) bool {
	member := r.Member(name)
	return member != nil && member.Healthy != metav1.ConditionTrue
}

func checkFailure(r *decide.Rules) error {
	switch {
	case r.Failure != "" && !mayBeAbsent(r, r.Failure):
		return fmt.Errorf("the set must declare Options.FailureCondition: add conditions.Negative(%q), or conditions.Informational if an object can be ready while it is True", r.Failure)
	case r.Failure == "" && r.KeepSummary:
		return errors.New("with Options.KeepSummaryOnFailure alone, failures would be hidden: set Options.FailureCondition too")
	case r.Failure == "" && r.FailureReasons != nil:
		return errors.New("no condition takes Options.FailureReasons: set Options.FailureCondition too")
	}
	for _, reason := range r.FailureReasons {
		if repaired := valid.Reason(reason); repaired != reason {
			return fmt.Errorf("%q in Options.FailureReasons is not a valid reason: use %q", reason, repaired)
		}
	}
	return nil
}

func checkAlwaysPresent(r *decide.Rules) error {
	for _, name := range r.AlwaysPresent {
		if !mayBeAbsent(r, name) {
			return fmt.Errorf("%q in Options.AlwaysPresent is not a negative or informational condition of the set: declare it with conditions.Negative, or leave it out, since the summary and positive inputs are always present", name)
		}
	}
	return nil
}

func checkWrittenByOthers(r *decide.Rules) error {
	for _, name := range r.ByOthers {
		switch {
		case r.Member(name) == nil:
			return fmt.Errorf("%q in Options.WrittenByOthers is not in the condition set: add conditions.Positive(%q)", name, name)
		case name == r.Failure || slices.Contains(r.AlwaysPresent, name):
			return fmt.Errorf("another party writes %q, by Options.WrittenByOthers: take it out of Options.FailureCondition and Options.AlwaysPresent", name)
		case r.Summary == "":
			return errors.New("the summary records when Options.WrittenByOthers were last reset: give Options.Conditions one")
		}
	}
	return nil
}

func checkRetired(r *decide.Rules) error {
	for _, name := range r.Retired {
		switch {
		case name == "":
			return errors.New("one of Options.Retired is empty: leave it out")
		case declares(r, name):
			return fmt.Errorf("%q is both declared and retired: take it out of Options.Conditions or Options.Retired", name)
		case !r.Primary && slices.Contains(guardsOwn, name):
			return fmt.Errorf("%q is the primary guard's: retire it there", name)
		case r.Kstatus && (name == ConditionReconciling || name == ConditionStalled):
			return fmt.Errorf("the guard keeps %q for kstatus: to retire it, set Options.DisableKstatus too", name)
		}
	}
	return nil
}

// checkType refuses what the Go type has no room for.
func checkType(r *decide.Rules, layout *fields.Layout) error {
	switch keepsObserved := r.Primary && layout.HasObserved(); {
	case r.Observed != decide.WhenFinished && !r.Primary:
		return errors.New("a secondary guard leaves status.observedGeneration alone: set Options.ObservedGeneration on the primary one")
	case r.Observed != decide.WhenFinished && !keepsObserved:
		return errors.New("the type has no integer status.observedGeneration: add one, or leave Options.ObservedGeneration out")
	case r.ByOthers != nil && !layout.HasConditionGenerations() && (!keepsObserved || r.Observed == decide.SetByFunction):
		return errors.New("nothing can record when Options.WrittenByOthers were last reset: add observedGeneration to the condition type, or let a primary guard keep status.observedGeneration")
	case !layout.HoldsConditions() && r.Retired != nil:
		return errors.New("the type has no conditions to remove: leave out Options.Retired")
	case !layout.HasReasons() && (r.Failure != "" || r.AlwaysPresent != nil):
		return errors.New("the guard recognizes its own values of Options.FailureCondition and Options.AlwaysPresent by their reason: add a reason to the condition type, or leave them out")
	}
	return nil
}

// checkDeadline refuses a deadline that has no clock.
func checkDeadline(r *decide.Rules, layout *fields.Layout) error {
	switch {
	case r.Deadline == 0:
	case !r.Primary:
		return errors.New("a secondary guard leaves Stalled alone: set Options.ProgressDeadline on the primary one")
	case r.Bare:
		return errors.New("the conditions Reconciling and Stalled keep Options.ProgressDeadline, and this guard writes none: set Options.Conditions, or leave the deadline out")
	case !r.Kstatus:
		return errors.New("the conditions Reconciling and Stalled keep Options.ProgressDeadline: leave out Options.DisableKstatus, or the deadline")
	case !layout.HasTimes() || !layout.HasReasons():
		return errors.New("the guard keeps Options.ProgressDeadline in a condition's time and reason: add lastTransitionTime and reason to the condition type, or leave the deadline out")
	case !layout.HasConditionGenerations() && (!layout.HasObserved() || r.Observed == decide.SetByFunction):
		return errors.New("nothing can record which generation Options.ProgressDeadline runs for: add observedGeneration to the condition type, or let the guard keep status.observedGeneration")
	}
	return nil
}

// writtenTypes are the conditions that the type's accessors must keep.
func (o *Options[T]) writtenTypes() (types []string) {
	if summary := o.Conditions.Summary(); summary != "" {
		types = append(types, summary)
	}
	for _, member := range o.Conditions.Members() {
		types = append(types, member.Type)
	}
	if !o.Secondary && !o.DisableKstatus {
		types = append(types, ConditionReconciling, ConditionStalled)
	}
	return types
}
