package status

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/edge"
	"github.com/statusguard/statusguard/internal/plan"
	"github.com/statusguard/statusguard/internal/value"
)

// This file and derive.go make drafts for the plans. Nothing in them changes the reconcile.

func (r *reconciliation) situation(ending decide.Ending) plan.Situation {
	return plan.Situation{Facts: &r.session.Facts, Outcome: decide.Outcome{Ending: ending}, Limits: r.session.Limits()}
}

func (r *reconciliation) write(o decide.Outcome) plan.Write {
	w := plan.Write{Situation: r.situation(o.Ending), Drafter: r, Owner: &r.Owner}
	w.Outcome = o
	return w
}

func (r *reconciliation) input(s plan.Situation) decide.Input {
	return decide.Input{
		Owner: r.Owner, Stored: s.Stored.State, Edits: s.Edits, Outcome: s.Outcome,
		Generation: s.Generation, Latest: s.Stored.Object, HeldBy: r.HeldBy, Now: s.Now, Limits: s.Limits, Hints: r.session.History().Hints,
		NoStatusGeneration:    !r.layout.HasObserved() || s.DropsStatusGeneration(),
		NoConditionGeneration: !r.layout.HasConditionGenerations() || s.DropsConditionGeneration(),
	}
}

// Draft implements plan.Drafter.
func (r *reconciliation) Draft(s plan.Situation) plan.Draft {
	if s.FieldsOnly {
		next, err := edge.Build(s.Stored, s.Stored.State, value.Edits{Fields: s.Edits.Fields, Err: s.Edits.Err})
		return plan.Draft{Version: next, Outcome: s.Outcome, Err: err}
	}
	draft := r.draft(s)
	if fault := cmp.Or(r.fault, draft.Fault); fault != nil && s.Outcome.EndsReconcile() && !s.Outcome.Failure() {
		s.Outcome = r.faultOutcome(fault)
		draft = r.draft(s)
		draft.Fault = fault
	}
	return draft
}

func (r *reconciliation) draft(s plan.Situation) plan.Draft {
	in := r.input(s)
	decision := decide.Decide(&in)
	draft := plan.Draft{
		Outcome: s.Outcome, Decision: decision, Fault: faultIn("Options.Summarize", decision.Panic),
		Limited: s.Outcome.Limit == decide.Always || s.Outcome.Limit == decide.WhileUnhealthy && !decision.Healthy,
	}
	if draft.Fault == nil && s.Outcome.Ending == decide.Succeeded {
		draft.Fault = in.CheckComputed(decision.Healthy)
	}
	if s.Edits.Extras != nil { // where the stored entry stands, so do its other keys
		s.Edits = s.Edits.Where(in.Heeds)
	}
	if r.derive == nil || s.Underived {
		draft.Version, draft.Err = edge.Build(s.Stored, r.fit(&in, decision.State), s.Edits)
		return draft
	}
	r.layout.Fit(decision.Conditions) // but no limits yet, since Options.Derive may replace the reasons
	if draft.Underived, draft.Err = edge.Build(s.Stored, decision.State, s.Edits); draft.Err != nil {
		return plan.Draft{Version: s.Stored, Outcome: s.Outcome, Fault: draft.Fault, Err: draft.Err}
	}
	undecided := kindOf[s.Outcome.Ending] == OutcomeUndecided
	if undecided && draft.Underived == s.Stored { // there is no news to derive anything from
		draft.Version = s.Stored
		return draft
	}
	state, edits, err := r.derived(&in, draft.Underived)
	draft.Fault = cmp.Or(draft.Fault, faultIn("Options.Derive", err))
	if draft.Version, draft.Err = edge.Build(draft.Underived, r.fit(&in, state), edits); edge.Identical(draft.Version, s.Stored) {
		draft.Version = s.Stored
	}
	// What follows from another outcome is news, even if the conditions differ only in wording.
	draft.Limited = draft.Limited && (undecided || hashOutcome(s.Outcome) == r.session.History().Outcome)
	return draft
}

// fit returns a state, which it may edit, as the type and the server can hold it.
func (r *reconciliation) fit(in *decide.Input, state value.State) value.State {
	r.layout.Fit(state.Conditions)
	in.GiveWay(state.Conditions)
	next := value.State{Conditions: in.Fit(state.Conditions), Observed: state.Observed}
	sameButGeneration := func(next, stored metav1.Condition) bool {
		stored.ObservedGeneration = cmp.Or(stored.ObservedGeneration, next.ObservedGeneration)
		return value.Same(&next, &stored)
	}
	// To send only generations is in vain if the server drops them, or the function's own write does.
	inVain := in.NoConditionGeneration || r.session.WritesStatus() && in.Stored.Observed == in.Generation
	if inVain && slices.EqualFunc(next.Conditions, in.Stored.Conditions, sameButGeneration) {
		next.Conditions = in.Stored.Conditions
	}
	return next
}

// choices returns those of the smallest write. The ones that keep the derived fields in line
// come first, but the failure must show even without.
func (r *reconciliation) choices(o decide.Outcome) []plan.Choice {
	s := r.situation(o.Ending)
	s.Outcome = o
	in := r.input(s)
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
