package status

import (
	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/edge"
	"github.com/statusguard/statusguard/internal/plan"
	"github.com/statusguard/statusguard/internal/value"
)

// choices returns those of the smallest write. The ones that keep the derived fields in line
// come first, but the failure must show even without.
func (r *reconciliation) choices(o decide.Outcome) []plan.Choice {
	s := r.situation(o.Ending)
	s.Outcome = o
	in := r.input(s)
	if in.FailureShownBy() == "" {
		return r.choicesOfFields(in)
	}
	var derived, plain []plan.Choice
	for i, choice := range decide.Smallest(&in) {
		edits := value.Edits{Set: choice}
		if choice.Observed != in.Stored.Observed {
			edits.Observed = &choice.Observed
		}
		apply := func(stored *value.Version) *value.Version {
			next, _ := edge.Build(stored, edits.Onto(stored.State), value.Edits{}) // which has nothing to encode
			return next
		}
		plain = append(plain, plan.Choice{Condition: choice.Conditions[0], Apply: apply})
		if r.derive != nil {
			reworded := i == 0 // the later choices are what they are to get past a refusal
			derived = append(derived, plan.Choice{Condition: choice.Conditions[0], Derived: true, Apply: func(stored *value.Version) *value.Version {
				return r.deriveAround(&in, apply(stored), choice.Conditions[0].Type, reworded)
			}})
		}
	}
	return append(derived, plain...)
}

// choicesOfFields is for a guard with no condition to show a failure in. That leaves the
// entries for parents, and what Options.Derive sets.
func (r *reconciliation) choicesOfFields(in decide.Input) (choices []plan.Choice) {
	for form, message := range [decide.Forms]string{decide.FixedMessage} { // the later forms have no message
		in := in
		in.Outcome.Message = message
		apply := func(next *value.Version) *value.Version {
			if r.parents != nil {
				next, _ = r.withEntries(next, r.parents.Smallest(in, next, form)) // which leaves it, if that fails
			}
			if r.derive != nil {
				next = r.deriveAround(&in, next, "", false)
			}
			return next
		}
		if edge.Identical(apply(r.session.Stored), r.session.Stored) {
			break // it shows already, or nothing can show it
		}
		choices = append(choices, plan.Choice{Apply: apply})
	}
	return choices
}
