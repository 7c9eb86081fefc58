package conditions_test

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/property"
)

// In Kleene's logic, with False < Unknown < True, and is min and or is max.
var truth = []metav1.ConditionStatus{"False", "Unknown", "True"}

// draw gives w the condition in some state, and returns its value, or -1 if absent.
func draw(t *property.T, w *Widget, conditionType string) int {
	value := property.IntRange(-1, 2).Draw(t, "value")
	if value < 0 {
		return value
	}
	c := metav1.Condition{Type: conditionType, Status: truth[value], Reason: "Is" + string(truth[value]), ObservedGeneration: w.Generation}
	if property.IntRange(0, 4).Draw(t, "stale") == 0 {
		c.ObservedGeneration, value = 9, 1
	}
	w.Status.Conditions = append(w.Status.Conditions, c)
	return value
}
