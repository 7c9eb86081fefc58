package model

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
)

// A style is how a status says that its object is ready.
type style string

const (
	computedSummary style = "a computed summary"
	ownSummary      style = "the function's own summary"
	finalInput      style = "a final input"
	stateField      style = "a state field and no conditions"
	perParent       style = "conditions for each parent"
)

// styles go by the seed, so that every eight runs have them all.
var styles = []style{computedSummary, ownSummary, computedSummary, finalInput, computedSummary, stateField, computedSummary, perParent}

const (
	stateKey      = "state"
	ourController = "example.com/ours"
)

func (s style) hasInput() bool { return s != stateField && s != ownSummary }

// take leaves out the options that do not go with a style.
func (s *setup) take(style style) {
	if s.Style = style; style != computedSummary {
		s.WrittenByOthers = false
	}
	if style == ownSummary {
		s.Derive = false // which would reword the summary, and the function reword it back
	}
	if style == stateField || style == perParent {
		s.Derive, s.FailureCondition, s.FailureReasons, s.KeepSummary, s.AlwaysPresent, s.Informational, s.OwnPaused = false, false, false, false, false, false, false
	}
	if style == stateField { // which only the top-level generation dates
		s.Type, s.Policy, s.HookPrunesStamps = noType, status.GenerationWhenFinished, true
	}
}

func declare[T client.Object](options *status.Options[T], style style, set conditions.Set) {
	switch style {
	case computedSummary:
		options.Conditions = set
	case ownSummary:
		options.Conditions = set.WithOwnSummary()
	case finalInput:
		options.Conditions = set.WithFinal(input)
	case perParent:
		options.Parents = status.Parents{Controller: ourController, Conditions: set}
	case stateField:
		options.Derive = func(obj T, outcome status.Outcome) {
			if obj.GetDeletionTimestamp() != nil {
				outcome.Kind = "Deleting"
			}
			if outcome.Kind != status.OutcomeUndecided && outcome.Kind != status.OutcomePaused {
				stringMap.put(obj, item{Name: stateKey, Value: fmt.Sprintf("%.1s", outcome.Kind)}, false)
			}
		}
	}
}

// mark is how the function reports. It has a new parent for each size.
func (w *world) mark(ctx context.Context, obj client.Object, verdict conditions.Verdict) {
	var target metav1.Object = obj
	if w.Style == perParent {
		target = status.Parent(ctx, item{Name: fmt.Sprint("gateway", sizeOf(obj))})
	}
	if conditions.Mark(target, input, verdict); w.Style == ownSummary {
		conditions.Mark(target, "Ready", verdict)
	}
}

// conditionsInFields are what stands for the conditions, in a style that has none at the top level.
func (w *world) conditionsInFields(v *version) (list []metav1.Condition) {
	f := fieldsOf(v)
	if w.Style == stateField && f.Details[stateKey] == "S" {
		return []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue, ObservedGeneration: f.ObservedGeneration}}
	}
	for _, e := range f.Parents {
		if e.ControllerName == ourController {
			list = append(e.Conditions, list...) // the newest counts
		}
	}
	return list
}

// reported returns an object that has the conditions on which the function reports.
func (w *world) reported(v *version) client.Object {
	if w.Style != stateField && w.Style != perParent {
		return v
	}
	view := &object[metav1.Condition]{ObjectMeta: metav1.ObjectMeta{Generation: v.GetGeneration()}}
	view.Status.Conditions = w.conditionsInFields(v)
	return view
}

func (w *world) ready(v *version) bool { return conditions.IsTrue(w.reported(v), "Ready") }

// concluded reports whether the function has ever made a final input True.
func (w *world) concluded() bool { return w.Style == finalInput && w.provisioned != nil }
