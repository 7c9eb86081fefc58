package conditions

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/fields"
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

// One returns what a child says about a condition, with a message that names the
// child. It is Unknown if child is nil, if the condition is missing or stale, or if
// it is True on a child that is being deleted.
func One(child metav1.Object, conditionType string) Verdict {
	c := inspectChild(child, conditionType)
	return c.verdict(conditionType)
}

// All is False if the condition is False on any object, True if it is True on
// every one, and otherwise Unknown. Each counts as in [One], and the result has
// failed if any has. The message names the first few that are not True, the worst
// first and then by name, whatever the order of objs.
func All[T metav1.Object](objs []T, conditionType string, options ...AggregateOptions) Verdict {
	return aggregate(objs, conditionType, options, metav1.ConditionFalse, metav1.ConditionTrue)
}

// Any is True if the condition is True on any object, False if it is False on
// every one, and otherwise Unknown. It has failed if every object has. Its message
// is like that of [All].
func Any[T metav1.Object](objs []T, conditionType string, options ...AggregateOptions) Verdict {
	return aggregate(objs, conditionType, options, metav1.ConditionTrue, metav1.ConditionFalse)
}

// aggregate returns decisive if one object has it, and unanimous if all do.
func aggregate[T metav1.Object](objs []T, conditionType string, options []AggregateOptions, decisive, unanimous metav1.ConditionStatus) Verdict {
	settings, expected := optional.Merge(options), 1
	if settings.Expected != nil {
		expected = int(*settings.Expected)
	}
	var first []culprit
	status, satisfied, failed, missing := unanimous, 0, 0, expected > len(objs)
	if missing {
		status = metav1.ConditionUnknown
	}
	for _, obj := range objs {
		c := culprit{child: inspectChild(obj, conditionType)}
		if settings.RequireObservedGeneration && c.lacksGeneration() {
			c.doubt("NoObservedGeneration", "has no observedGeneration, in the condition or in its status")
		}
		if c.Status != unanimous && status != decisive {
			status = c.Status
		}
		if c.failed {
			failed++
		}
		if c.Status == metav1.ConditionTrue {
			satisfied++
		} else {
			first = keepFirst(first, &c)
		}
	}

	verdict := Verdict{Status: status, Reason: ReasonSatisfied, Message: fmt.Sprintf("%s is True on %d of %d", conditionType, satisfied, len(objs))}
	if status == metav1.ConditionTrue {
		return verdict
	}
	verdict.Failed = failed > 0 && (decisive == metav1.ConditionFalse || failed == len(objs) && !missing)
	if missing {
		verdict.Message += fmt.Sprintf(" found, %d expected", expected)
	}
	verdict.Reason = ReasonTooFewObjects
	details := make([]string, len(first))
	for i, c := range slices.Backward(first) {
		details[i] = c.describe(conditionType)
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

// culprit is a child whose condition is not True.
type culprit struct {
	child
	namespace, name string
}

// keepFirst keeps only the culprits that get named, so the work stays linear.
func keepFirst(first []culprit, c *culprit) []culprit {
	if !fields.IsNil(c.obj) {
		c.namespace, c.name = c.obj.GetNamespace(), c.obj.GetName()
	}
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
	if c.failed != other.failed {
		return c.failed
	}
	// "False" sorts before "Unknown". The rest only orders namesakes.
	order := cmp.Or(cmp.Compare(c.Status, other.Status), cmp.Compare(c.namespace, other.namespace), cmp.Compare(c.name, other.name))
	if order == 0 {
		order = cmp.Or(cmp.Compare(c.reason(), other.reason()), cmp.Compare(c.describe(""), other.describe("")))
	}
	return order < 0
}
