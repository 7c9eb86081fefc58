package conditions

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/edge"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/valid"
	"github.com/statusguard/statusguard/internal/value"
)

// MarkTrue sets a condition to True. See [Mark].
func MarkTrue(obj metav1.Object, conditionType, reason, message string) {
	Mark(obj, conditionType, Verdict{Status: metav1.ConditionTrue, Reason: reason, Message: message})
}

// MarkFalse sets a condition to False. See [Mark].
func MarkFalse(obj metav1.Object, conditionType, reason, message string) {
	Mark(obj, conditionType, Verdict{Status: metav1.ConditionFalse, Reason: reason, Message: message})
}

// MarkUnknown sets a condition to Unknown. See [Mark].
func MarkUnknown(obj metav1.Object, conditionType, reason, message string) {
	Mark(obj, conditionType, Verdict{Status: metav1.ConditionUnknown, Reason: reason, Message: message})
}

// Mark sets a condition in memory, with obj's generation as its
// observedGeneration.
//
// The server will always accept the result: a reason such as "disk full" becomes
// "DiskFull", and a message that is too long is cut and says so. The message is
// text, not a format. The condition keeps its place in the list, and its
// lastTransitionTime unless its status changes.
//
// Your own condition type keeps the keys that metav1.Condition lacks, such as
// severity. What it has no field for is left out.
//
// Mark panics if obj is nil or its type cannot have conditions.
func Mark(obj metav1.Object, conditionType string, verdict Verdict) {
	layout := writable(obj)
	next := metav1.Condition{
		Type: conditionType, Status: valid.Status(verdict.Status), Reason: valid.Reason(verdict.Reason), Message: valid.Message(verdict.Message),
		ObservedGeneration: obj.GetGeneration(),
	}
	old := layout.Get(obj, conditionType)
	if old != nil && old.Status == next.Status && value.HasTime(old) {
		next.LastTransitionTime = old.LastTransitionTime
	} else {
		next.LastTransitionTime = metav1.Now().Rfc3339Copy()
	}
	layout.Put(obj, old, next)
	edge.Note(obj, &next)
}

// Remove deletes a condition in memory. It panics as [Mark] does.
func Remove(obj metav1.Object, conditionType string) {
	if layout := writable(obj); layout.Get(obj, conditionType) != nil {
		layout.SetConditions(obj, slices.DeleteFunc(List(obj), func(c metav1.Condition) bool { return c.Type == conditionType }))
	}
	edge.NoteRemoval(obj, conditionType)
}

// Mirror copies a condition of child to parent, with parent's generation. It is
// Unknown where [One] is.
func Mirror(parent metav1.Object, conditionType string, child metav1.Object, childType string) {
	c := inspectChild(child, childType)
	verdict := c.verdict(childType)
	if c.Freshness == Fresh {
		verdict.Message = c.Stored.Message
	}
	Mark(parent, conditionType, verdict)
}

func writable(obj metav1.Object) *fields.Layout {
	if fields.IsNil(obj) {
		panic("conditions: cannot edit the conditions of a nil object")
	}
	layout := fields.Of(obj)
	if err := layout.Writable(); err != nil {
		panic("conditions: " + err.Error())
	}
	return layout
}
