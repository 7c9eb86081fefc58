package conditions

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/freshness"
	"github.com/statusguard/statusguard/internal/optional"
)

// ReasonTooFewObjects is the reason that [All] and [Any] give when the result is
// due to objects that are missing.
const ReasonTooFewObjects = "TooFewObjects"

// AggregateOptions are the optional last argument of [All] and [Any].
type AggregateOptions struct {
	// Expected is how many objects there should be. Each missing one counts as
	// Unknown. The default is one, so that an empty list, which is what a
	// lagging cache returns, is Unknown. Zero accepts an empty list.
	Expected *int32
	// RequireObservedGeneration counts a condition as Unknown, with the reason
	// "NoObservedGeneration", if neither it nor its object's status has an
	// observedGeneration. By default such a condition is taken at its word.
	RequireObservedGeneration bool
	// DeletingCountsAsFalse counts an object with a deletionTimestamp as False,
	// with the reason "Deleting", whatever its condition says. The object still
	// counts towards Expected.
	DeletingCountsAsFalse bool
}

// overrule replaces a reading that the options do not accept.
func (o AggregateOptions) overrule(obj metav1.Object, reading *Reading) {
	switch {
	case o.DeletingCountsAsFalse && !fields.IsNil(obj) && obj.GetDeletionTimestamp() != nil:
		*reading = countedAs(metav1.ConditionFalse, "Deleting", "the object is being deleted")
	case o.RequireObservedGeneration && reading.Freshness == Fresh && freshness.Of(&reading.Stored, fields.Of(obj).Observed(obj)) == 0:
		*reading = countedAs(metav1.ConditionUnknown, "NoObservedGeneration", "neither the condition nor the status has an observedGeneration")
	}
}

func countedAs(status metav1.ConditionStatus, reason, message string) Reading {
	return Reading{Status: status, Freshness: Fresh, Stored: metav1.Condition{Status: status, Reason: reason, Message: message}}
}

// Expect returns options that expect count objects.
func Expect[N ~int | ~int32](count N) AggregateOptions {
	expected := int32(count)
	return AggregateOptions{Expected: &expected}
}

// Items returns pointers to the items of a list, for [All] and [Any].
func Items[T any](items []T) []*T {
	pointers := make([]*T, len(items))
	for i := range items {
		pointers[i] = &items[i]
	}
	return pointers
}

// All is False if the condition is False on any object, True if it is True on
// every one, and otherwise Unknown. The message names the first few that are not,
// False before Unknown and then by name, whatever the order of objs.
func All[T metav1.Object](objs []T, conditionType string, options ...AggregateOptions) Verdict {
	return aggregate(objs, conditionType, options, metav1.ConditionFalse, metav1.ConditionTrue)
}

// Any is True if the condition is True on any object, False if it is False on
// every one, and otherwise Unknown. Its message is like that of [All].
func Any[T metav1.Object](objs []T, conditionType string, options ...AggregateOptions) Verdict {
	return aggregate(objs, conditionType, options, metav1.ConditionTrue, metav1.ConditionFalse)
}

// aggregate returns decisive if one object has it, and unanimous if all do.
func aggregate[T metav1.Object](objs []T, conditionType string, options []AggregateOptions, decisive, unanimous metav1.ConditionStatus) Verdict {
	settings, expected := optional.Merge(options), 1
	if settings.Expected != nil {
		expected = int(*settings.Expected)
	}
	strict := settings.RequireObservedGeneration || settings.DeletingCountsAsFalse
	var first []culprit
	status, satisfied, missing := unanimous, 0, expected > len(objs)
	if missing {
		status = metav1.ConditionUnknown
	}
	for _, obj := range objs {
		reading := Get(obj, conditionType)
		if strict {
			settings.overrule(obj, &reading)
		}
		if reading.Status != unanimous && status != decisive {
			status = reading.Status
		}
		if reading.Status == metav1.ConditionTrue {
			satisfied++
		} else {
			found := newCulprit(obj, reading)
			first = keepFirst(first, &found)
		}
	}

	verdict := Verdict{Status: status, Reason: ReasonSatisfied, Message: fmt.Sprintf("%s is True on %d of %d", conditionType, satisfied, len(objs))}
	if status == metav1.ConditionTrue {
		return verdict
	}
	if missing {
		verdict.Message += fmt.Sprintf(" found, %d expected", expected)
	}
	verdict.Reason = ReasonTooFewObjects
	details := make([]string, len(first))
	for i, c := range slices.Backward(first) {
		details[i] = nameOf(c.obj) + ": " + c.explain(conditionType)
		if c.Status == status {
			verdict.Reason = c.reason()
		}
	}
	if verdict.Reason == ReasonTooFewObjects && !missing && len(first) > 0 {
		verdict.Reason = first[0].reason()
	}
	if len(details) > 0 {
		verdict.Message += ". " + enumerate(details, len(objs)-satisfied)
	}
	return verdict
}

type culprit struct {
	Reading
	obj             metav1.Object
	namespace, name string
}

func newCulprit(obj metav1.Object, reading Reading) culprit {
	if fields.IsNil(obj) {
		return culprit{Reading: reading}
	}
	return culprit{reading, obj, obj.GetNamespace(), obj.GetName()}
}

// keepFirst keeps only the culprits that get named, so the work stays linear.
func keepFirst(first []culprit, c *culprit) []culprit {
	at := len(first)
	for at > 0 && c.before(&first[at-1]) {
		at--
	}
	if at == maxNamed {
		return first
	}
	return slices.Insert(first[:min(len(first), maxNamed-1)], at, *c)
}

func (c *culprit) before(other *culprit) bool {
	// "False" sorts before "Unknown". The rest only orders namesakes.
	order := cmp.Or(cmp.Compare(c.Status, other.Status), cmp.Compare(c.namespace, other.namespace), cmp.Compare(c.name, other.name))
	if order == 0 {
		order = cmp.Or(cmp.Compare(c.reason(), other.reason()), cmp.Compare(c.Stored.Message, other.Stored.Message))
	}
	return order < 0
}
