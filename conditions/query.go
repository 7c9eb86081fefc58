package conditions

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/freshness"
	"github.com/statusguard/statusguard/internal/valid"
)

// Freshness says whether a condition describes the object's current generation.
type Freshness string

// The values of [Freshness]. Absent and Stale are also the reasons that a
// [Verdict] gives for such an input.
const (
	Absent Freshness = "Absent"
	Stale  Freshness = "Stale"
	Fresh  Freshness = "Fresh"
)

// Reading is what an object says about one condition.
type Reading struct {
	// Status is the value to act on. It is Unknown unless Freshness is Fresh.
	Status    metav1.ConditionStatus
	Freshness Freshness
	// Stored is the condition itself, stale or not, or the zero value if it is absent.
	// Where one is worked out for a built-in kind, it is that.
	Stored metav1.Condition
}

// Get reads a condition. On a nil object, or a type without conditions, every
// condition is absent.
func Get(obj metav1.Object, conditionType string) Reading {
	return inspect(obj, conditionType).Reading
}

// StatusOf returns a condition's status, or Unknown if it is absent or stale.
func StatusOf(obj metav1.Object, conditionType string) metav1.ConditionStatus {
	return Get(obj, conditionType).Status
}

// IsTrue reports whether a condition is present, fresh and True.
func IsTrue(obj metav1.Object, conditionType string) bool {
	return StatusOf(obj, conditionType) == metav1.ConditionTrue
}

// IsFalse reports whether a condition is present, fresh and False. It is not
// the opposite of [IsTrue]: Unknown is neither.
func IsFalse(obj metav1.Object, conditionType string) bool {
	return StatusOf(obj, conditionType) == metav1.ConditionFalse
}

// List returns a copy of the stored conditions, stale ones included.
func List(obj metav1.Object) []metav1.Condition { return slices.Clone(view(obj)) }

// view returns conditions that the caller must not edit.
func view(obj metav1.Object) []metav1.Condition {
	if fields.IsNil(obj) {
		return nil
	}
	return fields.Of(obj).Conditions(obj)
}

func read(obj metav1.Object, c *metav1.Condition) Reading {
	if c == nil {
		return Reading{Status: metav1.ConditionUnknown, Freshness: Absent}
	}
	if !freshness.Of(c, fields.Of(obj).Observed(obj)).Holds(obj.GetGeneration()) {
		return Reading{Status: metav1.ConditionUnknown, Freshness: Stale, Stored: *c}
	}
	return Reading{Status: valid.Status(c.Status), Freshness: Fresh, Stored: *c}
}
