package status

import (
	"errors"
	"hash/crc32"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/caught"
	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/writer"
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

// OutcomeKind is the sort of an [Outcome].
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

func (o outcome) public() Outcome {
	return Outcome{Kind: kindOf[o.Ending], Reason: o.Reason, Message: o.Message, Terminal: o.Ending == decide.Stalled}
}

// hash stands for all that Options.Derive is told of an outcome but its message.
func (o outcome) hash() uint16 {
	return uint16(o.Ending)<<12 | uint16(crc32.ChecksumIEEE([]byte(o.Reason)))>>4
}

// deriveDraft adds the edits of Options.Derive to a draft.
func (p *pass) deriveDraft(draft *writer.Draft) {
	if kindOf[p.outcome.Ending] == OutcomeUndecided && p.session.ChangesNothing(*draft) {
		return // there is no news to derive anything from
	}
	if derived := p.derived(p.obj, draft.State); derived != nil {
		draft.Derived, draft.State = derived, p.layout.State(derived)
	}
}

// derived returns the status of source with the decided state, as Options.Derive
// leaves it, or nil if that has failed.
func (p *pass) derived(source metav1.Object, decided fields.State) metav1.Object {
	in := p.input(p.outcome.Outcome)
	derived, list, err := p.callDerive(&in, source, decided)
	if again := in.RewordedAgain(decided.Conditions, list); err == nil && again != nil {
		// Wording that a second call changes once more would grow with every write.
		var second []metav1.Condition
		_, second, err = p.callDerive(&in, source, fields.State{Conditions: list, Observed: decided.Observed})
		for i := range second {
			if slices.Contains(again, list[i].Type) && !fields.Same(&list[i], &second[i]) {
				list[i] = decided.Conditions[i]
			}
		}
	}
	if p.noteFault("Options.Derive", err); err != nil {
		return nil
	}
	p.layout.Fit(list)
	p.layout.SetState(derived, fields.State{Conditions: list, Observed: decided.Observed})
	return derived
}

func (p *pass) callDerive(in *decide.Input, source metav1.Object, decided fields.State) (metav1.Object, []metav1.Condition, error) {
	obj := p.obj.DeepCopyObject().(client.Object)
	if source != metav1.Object(p.obj) {
		p.layout.Restore(obj, source)
	}
	obj.SetGeneration(in.Generation)
	obj.SetDeletionTimestamp(in.Latest.GetDeletionTimestamp().DeepCopy())
	p.layout.SetState(obj, decided)
	if err := caught.Panic(func() { p.derive(obj, p.outcome.public()) }); err != nil {
		return nil, nil, err
	}
	if p.layout.Observed(obj) != decided.Observed {
		return nil, nil, errors.New("changed status.observedGeneration: use Options.ObservedGeneration")
	}
	list, err := in.Reword(decided.Conditions, p.layout.Conditions(obj), slices.Collect(maps.Keys(p.asks.reserved)))
	p.layout.CopyExtras(obj, source, func(conditionType string) bool {
		c := fields.Find(decided.Conditions, conditionType)
		return c != nil && in.MayBeAnothers(c)
	})
	return obj, list, err
}

// replacements returns the choices of the smallest write. Those that keep the
// derived fields in line come first, but the failure must show even without.
func (p *pass) replacements(choices []fields.State) (all []writer.Replacement) {
	for i, choice := range choices {
		if p.derive != nil {
			reworded := i == 0 // the later choices are what they are to get past a refusal
			all = append(all, writer.Replacement{State: choice, Derive: func(status metav1.Object) metav1.Object {
				return p.deriveAround(status, choice.Conditions[0].Type, reworded)
			}})
		}
	}
	for _, choice := range choices {
		all = append(all, writer.Replacement{State: choice})
	}
	return all
}

// deriveAround derives the fields of a status, and leaves every condition as it
// is but the one that may be reworded.
func (p *pass) deriveAround(status metav1.Object, conditionType string, reworded bool) metav1.Object {
	state := p.layout.State(status)
	derived := p.derived(status, state)
	if derived == nil {
		return status
	}
	if state.Conditions = slices.Clone(state.Conditions); reworded {
		*fields.Find(state.Conditions, conditionType) = *fields.Find(p.layout.Conditions(derived), conditionType)
	}
	p.layout.SetState(derived, state)
	return derived
}
