package conditions_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields/shapes"
	"github.com/statusguard/statusguard/internal/property"
)

func TestMessageIsCutOnlyPastTheLimit(t *testing.T) {
	for size, want := range map[int]bool{32768: false, 32769: true} {
		w := newWidget("w")
		conditions.MarkTrue(w, "A", "R", strings.Repeat("x", size))
		if got := w.Status.Conditions[0].Message; strings.HasSuffix(got, "[cut]") != want || len(got) != 32768 {
			t.Errorf("%d bytes became %d, ending in %q", size, len(got), got[len(got)-10:])
		}
	}
}

func TestMarkFillsInAMissingTransitionTime(t *testing.T) {
	w := newWidget("w")
	w.Status.Conditions = []metav1.Condition{{Type: "A", Status: "True"}}
	if conditions.MarkTrue(w, "A", "R", ""); w.Status.Conditions[0].LastTransitionTime.IsZero() {
		t.Error("the time is still zero, which the server refuses")
	}
}

func TestMarkReplacesThePlaceholderTimeOfADefault(t *testing.T) {
	w := newWidget("w")
	w.Status.Conditions = []metav1.Condition{{Type: "A", Status: "Unknown", Reason: "R", ObservedGeneration: w.Generation, LastTransitionTime: metav1.Unix(0, 0)}}
	if conditions.MarkUnknown(w, "A", "R", ""); w.Status.Conditions[0].LastTransitionTime.Unix() == 0 {
		t.Error("the time is still 1970")
	}
}

func TestChildWithOnlyItsDefaultIsSaidNotToHaveReported(t *testing.T) {
	parent, child := newWidget("parent"), newWidget("child")
	child.Status.ObservedGeneration = -1
	child.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: "Unknown", Reason: "Pending", LastTransitionTime: metav1.Unix(0, 0)}}
	conditions.Mirror(parent, "Child", child, "Ready")
	if got := parent.Status.Conditions[0]; got.Status != "Unknown" || !strings.HasSuffix(got.Message, "Ready is not reported") || got.LastTransitionTime.Unix() == 0 {
		t.Errorf("got %+v", got)
	}
}

func TestMarkKeepsTheExtraKeysOfAnUnstructuredCondition(t *testing.T) {
	status := map[string]any{"conditions": []any{map[string]any{"type": "A", "status": "True", "severity": "Info"}}}
	conditions.MarkFalse(&unstructured.Unstructured{Object: map[string]any{"status": status}}, "A", "R", "")
	if got := status["conditions"].([]any)[0].(map[string]any); got["status"] != "False" || got["severity"] != "Info" {
		t.Errorf("got %v", got)
	}
}

func TestAnyReasonAndMessageBecomeAValidCondition(t *testing.T) {
	text := property.Custom(func(t *property.T) string {
		piece := property.OneOf(property.String(), property.StringOf("AMZamz059_,: ", 0, 6), property.Bytes()).Draw(t, "piece")
		return strings.Repeat(piece, property.SampledFrom([]int{1, 1, 2, 1100, 12000}).Draw(t, "times"))
	})
	problems := func(c metav1.Condition) error {
		return validation.ValidateCondition(c, nil).ToAggregate()
	}
	property.Check(t, func(t *property.T) {
		w, reason, message := newWidget("w"), text.Draw(t, "reason"), text.Draw(t, "message")
		conditions.MarkFalse(w, "A", reason, message)
		got := w.Status.Conditions[0]
		if err := problems(got); err != nil || !utf8.ValidString(got.Message) {
			t.Fatalf("%+v is invalid: %v", got, err)
		}
		given := got
		if given.Reason = reason; problems(given) == nil && got.Reason != reason {
			t.Fatalf("the valid reason became %q", got.Reason)
		}
		kept, cut := strings.CutSuffix(got.Message, "… [cut]")
		if utf8.ValidString(message) && (cut != (len(message) > 32768) || !strings.HasPrefix(message, kept) || !cut && kept != message) {
			t.Fatalf("a message of %d bytes became %q", len(message), got.Message)
		}
	})
}

func TestMirrorOfAStaleChildDoesNotRepeatItsOldMessage(t *testing.T) {
	parent, child := newWidget("parent"), newWidget("child")
	conditions.MarkTrue(child, "Ready", "Serving", "all is well")
	child.Generation++
	conditions.Mirror(parent, "ChildReady", child, "Ready")
	if got := conditions.Get(parent, "ChildReady").Stored.Message; got != "Widget child: Ready describes another generation" {
		t.Errorf("got %q", got)
	}
}

func TestMarkMovesTheTimeOnlyWithTheStatus(t *testing.T) {
	w, old := newWidget("a"), metav1.NewTime(time.Unix(1e9, 0))
	w.Status.Conditions = []metav1.Condition{{Type: "A", Status: "True", LastTransitionTime: old}}
	if conditions.MarkTrue(w, "A", "Other", "words"); !w.Status.Conditions[0].LastTransitionTime.Equal(&old) {
		t.Error("new words moved the time")
	}
	if conditions.MarkFalse(w, "A", "Other", "words"); w.Status.Conditions[0].LastTransitionTime.Equal(&old) {
		t.Error("a new status kept the time")
	}
}

func TestMarkPanicsWithTheCause(t *testing.T) {
	for want, obj := range map[string]metav1.Object{
		"nil object": (*Widget)(nil), "*v1.ConfigMap has no conditions": &corev1.ConfigMap{},
		"is of type bool: make it a string": &shapes.Kind[[]shapes.Boolean]{},
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("panicked with %q, want %q", got, want)
				}
			}()
			conditions.MarkTrue(obj, "A", "R", "")
		}()
	}
}

func TestMirrorOfAMissingOrStaleChildIsUnknown(t *testing.T) {
	stale := newWidget("child")
	conditions.MarkTrue(stale, "Ready", "Created", "")
	stale.Generation++
	for reason, child := range map[string]*Widget{"Absent": nil, "Stale": stale} {
		parent := newWidget("parent")
		conditions.Mirror(parent, "ChildReady", child, "Ready")
		if got := conditions.Get(parent, "ChildReady").Stored; got.Status != "Unknown" || got.Reason != reason {
			t.Errorf("got %+v, want Unknown for the reason %s", got, reason)
		}
	}
}

func TestRemoveIsSafeWhileRangingOverTheConditions(t *testing.T) {
	w := newWidget("w")
	for _, conditionType := range []string{"A", "B", "C"} {
		conditions.MarkTrue(w, conditionType, "R", "")
	}
	for _, c := range w.Status.Conditions {
		conditions.Remove(w, c.Type)
	}
	if len(w.Status.Conditions) > 0 {
		t.Errorf("left: %v", w.Status.Conditions)
	}
}
