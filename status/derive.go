package status

import (
	"errors"
	"hash/crc32"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/caught"
	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/edge"
	"github.com/statusguard/statusguard/internal/value"
)

// Outcome is how a reconcile ended, as [Options.Derive] and [OutcomeOf] tell it. A
// deletion shows in the object's deletionTimestamp.
type Outcome struct {
	Kind OutcomeKind
	// Reason and Message are the public cause of a wait, a pause or a failure.
	// The reason of a failure may be [ReasonPanic] or [ReasonStatusRejected].
	Reason, Message string
	// Terminal is set for a failure that will not be retried.
	Terminal bool
}

// OutcomeKind is the sort of an [Outcome]: [OutcomeSucceeded], [OutcomeWaiting], [OutcomeFailed],
// [OutcomePaused], [OutcomeUndecided] or [OutcomeBaseline].
type OutcomeKind string

// The values of [OutcomeKind].
const (
	// OutcomeBaseline is the status before your function runs. It is not written if
	// the CRD's default has the baseline.
	OutcomeBaseline OutcomeKind = "Baseline"
	// OutcomeUndecided is a flush, a conflict, a shutdown or a tolerated error. It
	// says nothing of the object's health, so an earlier wait or failure may stay.
	OutcomeUndecided OutcomeKind = "Undecided"
	// OutcomeSucceeded means that your function returned nil. Ready need not be True.
	OutcomeSucceeded OutcomeKind = "Succeeded"
	OutcomeWaiting   OutcomeKind = "Waiting"
	OutcomePaused    OutcomeKind = "Paused"
	OutcomeFailed    OutcomeKind = "Failed"
)

var kindOf = [...]OutcomeKind{
	decide.Starting: OutcomeBaseline,
	decide.Flushed:  OutcomeUndecided, decide.Working: OutcomeUndecided, decide.Interrupted: OutcomeUndecided,
	decide.Conflicted: OutcomeUndecided, decide.Tolerated: OutcomeUndecided,
	decide.Succeeded: OutcomeSucceeded, decide.Waiting: OutcomeWaiting, decide.Paused: OutcomePaused,
	decide.Failed: OutcomeFailed, decide.Stalled: OutcomeFailed,
}

func public(o decide.Outcome) Outcome {
	return Outcome{Kind: kindOf[o.Ending], Reason: o.Reason, Message: o.Message, Terminal: o.Ending == decide.Stalled}
}

// hashOutcome stands for all that Options.Derive is told of an outcome but its message.
func hashOutcome(o decide.Outcome) uint32 {
	return crc32.Update(uint32(o.Ending), crc32.IEEETable, []byte(o.Reason))
}

// derived returns what Options.Derive makes of a draft: other wording, and edits of the rest.
// If that fails, it returns the draft's own state.
func (r *reconciliation) derived(in *decide.Input, draft *value.Version) (value.State, value.Edits, error) {
	obj, list, err := r.callDerive(in, draft)
	if err == nil && in.RewordsStored(draft.Conditions, list) {
		// Wording that a second call changes once more would grow with every write.
		var second []metav1.Condition
		reworded, _ := edge.Build(draft, value.State{Conditions: list, Observed: draft.Observed}, value.Edits{})
		_, second, err = r.callDerive(in, reworded)
		again := value.NewState(second, 0)
		for i, c := range draft.Conditions {
			if value.Alike(&c, in.Stored.Find(c.Type)) && !value.Alike(&list[i], again.Find(c.Type)) {
				list[i] = c
			}
		}
	}
	if err != nil {
		return value.State{Conditions: slices.Clone(draft.Conditions), Observed: draft.Observed}, value.Edits{}, err
	}
	edits := edge.Compare(obj, draft).Where(func(conditionType string) bool { return !in.MayBeAnothers(draft.Find(conditionType)) })
	return value.State{Conditions: list, Observed: draft.Observed}, edits, nil
}

// callDerive runs it on a copy, and takes only the wording of its conditions. A mistake in
// it then cannot set Ready to True or lose a failure.
func (r *reconciliation) callDerive(in *decide.Input, draft *value.Version) (client.Object, []metav1.Condition, error) {
	obj := edge.Copy(r.session.Object, draft).(client.Object)
	obj.SetGeneration(in.Generation)
	obj.SetDeletionTimestamp(in.Latest.GetDeletionTimestamp().DeepCopy())
	if err := caught.Panic(func() { r.derive(obj, public(in.Outcome)) }); err != nil {
		return nil, nil, err
	}
	edited := r.layout.State(obj)
	if edited.Observed != draft.Observed {
		return nil, nil, errors.New("changed status.observedGeneration: use Options.ObservedGeneration")
	}
	list, err := in.Reword(draft.State, edited)
	return obj, list, err
}

// deriveAround derives the fields of a draft, and leaves every condition as it is but the
// one that may be reworded.
func (r *reconciliation) deriveAround(in *decide.Input, draft *value.Version, conditionType string, reworded bool) *value.Version {
	state, edits, _ := r.derived(in, draft)
	var wording value.Edits
	if reworded {
		wording.Set.Conditions = []metav1.Condition{*state.Find(conditionType)}
	}
	next, _ := edge.Build(draft, wording.Onto(draft.State), edits) // which is the draft, if that fails
	return next
}
