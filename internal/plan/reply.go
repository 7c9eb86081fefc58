package plan

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/value"
)

// This file checks a reply against what was sent. A webhook or an old CRD can change
// what is stored, and the server still answers 200.

// learn remembers where the reply differs.
func (w *Write) learn(reply *value.Version) {
	if sent := w.Draft.Version; w.differences != nil || !value.Equal(sent.Status().Whole, reply.Status().Whole) {
		w.differences = w.differences.After(changes(w.form.base, sent), changes(reply, sent), w.Now)
	}
}

// checkConditions fails unless the reply says what the author's conditions did.
// Other wording is no failure.
func (w *Write) checkConditions(reply *value.Version) error {
	sent := w.Draft.State
	if len(sent.Conditions) > 0 && len(reply.Conditions) == 0 {
		return fmt.Errorf("%w, as the API server dropped status.conditions: generate the CRD again and apply it", answer.ErrUnfitCRD)
	}
	var lost conditionsNotKeptError
	for _, c := range sent.Conditions {
		switch got := reply.Find(c.Type); {
		case !w.Owner.Owns(c.Type):
		case got == nil:
			lost.add(c.Type, "the condition "+c.Type)
		case got.Status == metav1.ConditionFalse && c.Status == metav1.ConditionUnknown && w.Owner.Computes(c.Type):
			// A summary that went from undecided to bad claims no health.
		case got.Status != c.Status:
			lost.add(c.Type, fmt.Sprintf("the condition %s as %s, but made it %s", c.Type, c.Status, got.Status))
		}
	}
	for _, c := range w.form.base.Conditions {
		if w.Owner.Owns(c.Type) && sent.Find(c.Type) == nil && reply.IsTrue(c.Type) {
			lost.add(c.Type, "the removal of the condition "+c.Type)
		}
	}
	if lost.types == nil {
		return nil
	}
	return lost
}

// conditionsNotKeptError has the text for the first of its types.
type conditionsNotKeptError struct {
	error
	types []string
}

func (e conditionsNotKeptError) Unwrap() error { return e.error }

func (e *conditionsNotKeptError) add(conditionType, what string) {
	if e.types = append(e.types, conditionType); e.error == nil {
		e.error = answer.NotKept(what)
	}
}

// dropped returns the paths of the fields that were sent and are not in the reply.
func dropped(base, sent, reply *value.Version) (paths []string) {
	_, untyped := base.Object.(runtime.Unstructured)
	for _, loss := range value.Lost("status", base.Status().Whole, sent.Status().Whole, reply.Status().Whole) {
		// With no Go type, nothing says that the kind should have a top-level generation.
		if loss.How != value.Replaced && (!untyped || loss.Path != "status."+value.ObservedKey) {
			paths = append(paths, loss.Path)
		}
	}
	return paths
}
