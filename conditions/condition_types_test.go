package conditions_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/fields/shapes"
)

func TestOwnConditionTypesAreMarkedAndAddedUp(t *testing.T) {
	set := conditions.NewSet("Ready", conditions.Positive("Up"), conditions.Negative("Degraded"))
	for _, shape := range shapes.All() {
		t.Run(shape.Name, func(t *testing.T) {
			good, bad, parent := shape.New(), shape.New(), shape.New()
			for _, obj := range []metav1.Object{good, bad} {
				conditions.MarkUnknown(obj, "Up", "Pending", "")
				conditions.MarkTrue(obj, "Degraded", "Slow", "")
			}
			conditions.MarkTrue(good, "Up", "Created", "")
			conditions.Remove(good, "Degraded")
			conditions.MarkFalse(bad, "Up", "disk full", "no space")
			conditions.Mirror(parent, "ChildUp", bad, "Up")

			both := []metav1.Object{good, bad}
			all, mirrored := conditions.All(both, "Up"), conditions.Get(parent, "ChildUp")
			got := fmt.Sprintln(set.Summarize(good).Status, set.Summarize(bad).Status, all.Status, conditions.Any(both, "Up").Status, mirrored.Status)
			if want := "True False False True False\n"; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			want := []string{"Unspecified", "", ""}
			if shape.Words {
				want = []string{"DiskFull", "DiskFull", "no space"}
			}
			if diff := cmp.Diff(want, []string{all.Reason, mirrored.Stored.Reason, mirrored.Stored.Message}); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestTypeWithNoStampGoesStaleByTheTopLevelGeneration(t *testing.T) {
	for _, shape := range shapes.All() {
		obj := shape.New()
		obj.SetGeneration(1)
		conditions.MarkTrue(obj, "Up", "Created", "")
		obj.SetGeneration(2)
		if stale := conditions.Get(obj, "Up").Freshness == conditions.Stale; stale != shape.Stamp {
			t.Errorf("%s: with no top-level generation, stale is %t", shape.Name, stale)
		}
		if fields.Of(obj).SetObserved(obj, 1); conditions.Get(obj, "Up").Freshness != conditions.Stale {
			t.Errorf("%s: an old top-level generation does not make it stale", shape.Name)
		}
	}
}

func TestMarkingTheSameAgainChangesNoShape(t *testing.T) {
	for _, shape := range shapes.All() {
		obj := shape.New()
		obj.SetGeneration(1)
		layout := fields.Of(obj)
		layout.SetConditions(obj, []metav1.Condition{{Type: "Up", Status: "True", Reason: "R", Message: "m", ObservedGeneration: 1, LastTransitionTime: metav1.Unix(1e9, 0)}})
		before := layout.Snapshot(obj)
		if conditions.MarkTrue(obj, "Up", "R", "m"); !layout.SameStatus(before, obj) {
			t.Errorf("%s: %v became %v", shape.Name, conditions.List(before), conditions.List(obj))
		}
	}
}

func TestMarkKeepsTheOtherKeysOfABuiltInCondition(t *testing.T) {
	then := metav1.NewTime(time.Unix(1e9, 0))
	d := &appsv1.Deployment{}
	d.Status.Conditions = []appsv1.DeploymentCondition{{Type: "Available", Status: "True", LastUpdateTime: then, LastTransitionTime: then}}
	conditions.MarkTrue(d, "Available", "Scaled", "3 of 3")
	want := []appsv1.DeploymentCondition{{Type: "Available", Status: "True", LastUpdateTime: then, LastTransitionTime: then, Reason: "Scaled", Message: "3 of 3"}}
	if diff := cmp.Diff(want, d.Status.Conditions); diff != "" {
		t.Error(diff)
	}
}
