package conditions

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/builtin"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/freshness"
	"github.com/statusguard/statusguard/internal/value"
)

// child is one condition of an object, with what a parent needs to explain it.
type child struct {
	Reading
	obj metav1.Object
	// sentence names the object, and is set if the stored condition does not say it all.
	sentence string
	failed   bool
}

// inspect reads a condition, and lets the rules of a built-in kind overrule it.
func inspect(obj metav1.Object, conditionType string) child {
	c := child{Reading: read(obj, value.Find(view(obj), conditionType)), obj: obj}
	if fields.IsNil(obj) || c.Freshness == Stale {
		return c
	}
	computed := builtin.Read(obj, conditionType)
	// Whoever has stored a Ready on a built-in kind may know of more than its rollout.
	if computed == nil || computed.State == builtin.Reached && c.Freshness == Fresh {
		return c
	}
	c.sentence, c.failed = nameOf(obj)+" "+computed.Predicate, computed.State == builtin.Failed
	shown := metav1.Condition{
		Type: conditionType, Reason: computed.Reason, Message: c.sentence,
		ObservedGeneration: obj.GetGeneration(), LastTransitionTime: c.Stored.LastTransitionTime,
	}
	switch {
	case computed.State == builtin.Stale && c.Freshness == Fresh:
		c.Reading = Reading{Status: metav1.ConditionUnknown, Freshness: Stale, Stored: c.Stored}
	case computed.State == builtin.Stale:
		shown.Status, shown.ObservedGeneration = metav1.ConditionUnknown, fields.Of(obj).Observed(obj)
		c.Reading = Reading{Status: shown.Status, Freshness: Stale, Stored: shown}
	case computed.State == builtin.Reached:
		shown.Status = metav1.ConditionTrue
		c.Reading = Reading{Status: shown.Status, Freshness: Fresh, Stored: shown}
	default:
		shown.Status = metav1.ConditionFalse
		c.Reading = Reading{Status: shown.Status, Freshness: Fresh, Stored: shown}
	}
	return c
}

// inspectChild is inspect for an object that another relies on.
func inspectChild(obj metav1.Object, conditionType string) child {
	c := inspect(obj, conditionType)
	switch {
	case fields.IsNil(obj):
	case obj.GetDeletionTimestamp() == nil:
		c.failed = c.failed || c.Status != metav1.ConditionTrue && read(obj, value.Find(view(obj), "Stalled")).Status == metav1.ConditionTrue
	case c.Status == metav1.ConditionTrue:
		// Not False, which would be good news of a condition such as Degraded.
		c.doubt("Deleting", "is being deleted")
	default:
		c.failed = false // its successor may do better
	}
	return c
}

// lacksGeneration reports whether a stored condition is taken at its word.
func (c *child) lacksGeneration() bool {
	return c.Freshness == Fresh && c.sentence == "" && freshness.Of(&c.Stored, fields.Of(c.obj).Observed(c.obj)) == 0
}

// doubt makes the condition count as Unknown.
func (c *child) doubt(reason, predicate string) {
	c.sentence, c.failed = nameOf(c.obj)+" "+predicate, false
	c.Reading = Reading{Status: metav1.ConditionUnknown, Freshness: Fresh, Stored: metav1.Condition{Reason: reason, Message: c.sentence}}
}

func (c *child) verdict(conditionType string) Verdict {
	return Verdict{Status: c.Status, Reason: c.reason(), Message: c.describe(conditionType), Failed: c.failed}
}

// describe names the object, and says what its condition is.
func (c *child) describe(conditionType string) string {
	if c.sentence != "" {
		return c.sentence
	}
	return nameOf(c.obj) + ": " + c.explain(conditionType)
}

func nameOf(obj metav1.Object) string {
	if fields.IsNil(obj) {
		return "(missing object)"
	}
	return fields.Describe(obj)
}
