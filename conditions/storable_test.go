package conditions_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusguard/statusguard/conditions"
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

func TestChosenBaselineIsUsedAndMadeValid(t *testing.T) {
	want := conditions.Verdict{Status: "Unknown", Reason: "NotYet", Message: "queued"}
	if got := conditions.NewSet("Ready").WithBaseline("not yet", "queued").Baseline(); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
