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
	r.noticeReady()
	w := plan.Write{Situation: r.situation(o.Ending), Drafter: r, Owner: &r.Owner}
	w.Outcome = o
	return w
}

func (r *reconciliation) input(s plan.Situation) decide.Input {
	return decide.Input{
		Owner: r.Owner, Stored: s.Stored.State, Edits: s.Edits, Outcome: s.Outcome,
		Generation: s.Generation, Latest: s.Stored.Object, HeldBy: r.HeldBy, Now: s.Now, Limits: s.Limits, Hints: r.session.History().Hints,
		Incomplete:            s.Standing == plan.Retry || s.Outcome.Reason == ReasonStatusRejected,
		NoStatusGeneration:    !r.layout.HasObserved() || s.DropsStatusGeneration(),
		NoConditionGeneration: !r.layout.HasConditionGenerations() || s.DropsConditionGeneration(),
	}
}

// Draft implements plan.Drafter.
func (r *reconciliation) Draft(s plan.Situation) plan.Draft {
	if s.FieldsOnly {
		next, err := edge.Build(s.Stored, s.Stored.State, value.Edits{Fields: s.Edits.Fields, Err: s.Edits.Err})
		if err == nil && r.parents != nil {
			next, err = r.withEntries(next, r.parents.In(s.Stored))
		}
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
	decision, entries := decide.Decide(&in), r.entries(&in, s.Stored)
	draft := plan.Draft{
		Outcome: s.Outcome, Decision: decision, Fault: cmp.Or(faultIn("Options.Summarize", decision.Panic), entries.Fault), Unplaced: entries.Unplaced,
		Limited: s.Outcome.Limit == decide.Always || s.Outcome.Limit == decide.WhileUnhealthy && (!decision.Healthy || entries.Unhealthy),
	}
	if draft.Fault == nil && s.Outcome.Ending == decide.Succeeded {
		draft.Fault = in.CheckComputed(decision.Healthy)
	}
	if s.Edits.Extras != nil { // where the stored entry stands, so do its other keys
		s.Edits = s.Edits.Where(in.Heeds)
	}
	derives, state := r.derive != nil && !s.Underived, decision.State
	if derives {
		r.layout.Fit(state.Conditions) // but no limits yet, since Options.Derive may replace the reasons
	} else {
		state = r.fit(&in, state)
	}
	own, err := edge.Build(s.Stored, state, s.Edits)
	if draft.Version = own; err == nil {
		draft.Version, err = r.withEntries(own, entries.List)
	}
	if err != nil {
		return plan.Draft{Version: s.Stored, Outcome: s.Outcome, Fault: draft.Fault, Err: err}
	}
	if entries.Reworded != nil {
		draft.Underived, _ = r.withEntries(own, entries.Reworded) // which leaves it, if that fails
	}
	if derives {
		r.deriveOn(&draft, &in, s.Stored)
	}
	return draft
}

// deriveOn lets Options.Derive edit a draft.
func (r *reconciliation) deriveOn(draft *plan.Draft, in *decide.Input, stored *value.Version) {
	undecided, underived := kindOf[in.Outcome.Ending] == OutcomeUndecided, draft.Version
	if draft.Underived = cmp.Or(draft.Underived, underived); undecided && underived == stored {
		return // there is no news to derive anything from
	}
	state, edits, err := r.derived(in, underived)
	draft.Fault = cmp.Or(draft.Fault, faultIn("Options.Derive", err))
	if draft.Version, draft.Err = edge.Build(underived, r.fit(in, state), edits); edge.Identical(draft.Version, stored) {
		draft.Version = stored
	}
	// What follows from another outcome is news, even if the conditions differ only in wording.
	draft.Limited = draft.Limited && (undecided || hashOutcome(in.Outcome) == r.session.History().Outcome)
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
	inVain := in.NoConditionGeneration || r.session.WritesStatus() && next.Observed == in.Stored.Observed
	if inVain && slices.EqualFunc(next.Conditions, in.Stored.Conditions, sameButGeneration) {
		next.Conditions = in.Stored.Conditions
	}
	return next
}
