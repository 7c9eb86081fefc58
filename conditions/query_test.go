package conditions_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/statusguard/statusguard/conditions"
)

type (
	namedList []metav1.Condition
	Common    struct {
		Observed *int32    `json:"observedGeneration,omitempty"`
		List     namedList `json:"conditions,omitempty"`
	}
	nested struct {
		metav1.ObjectMeta `json:"metadata"`
		State             *struct{ *Common } `json:"status"`
	}
	withAccessors struct {
		metav1.ObjectMeta
		list []metav1.Condition
	}
)

// The copy shows that nothing relies on editing the returned slice in place.
func (w *withAccessors) GetConditions() []metav1.Condition {
	return append([]metav1.Condition(nil), w.list...)
}
func (w *withAccessors) SetConditions(list []metav1.Condition) { w.list = list }

func TestEveryShapeIsMarkedAndRead(t *testing.T) {
	for _, obj := range []metav1.Object{&Widget{}, &nested{}, &withAccessors{}, &unstructured.Unstructured{}, &corev1.Service{}} {
		t.Run(fmt.Sprintf("%T", obj), func(t *testing.T) {
			obj.SetGeneration(3)
			before := fmt.Sprintf("%+v", obj)
			conditions.Remove(obj, "A")
			if got := conditions.Get(obj, "A"); got.Freshness != conditions.Absent || fmt.Sprintf("%+v", obj) != before {
				t.Errorf("got %+v, and the object is now %+v", got, obj)
			}
			conditions.MarkTrue(obj, "B", "R", "")
			conditions.MarkTrue(obj, "C", "R", "")
			conditions.MarkUnknown(obj, "A", "R", "")
			conditions.MarkFalse(obj, "B", "R", "%d")
			conditions.Remove(obj, "C")
			conditions.List(obj)[0].Status = "edited copy"
			var got []string
			for _, c := range conditions.List(obj) {
				got = append(got, fmt.Sprint(c.Type, "=", c.Status, " ", c.Message, "@", c.ObservedGeneration, c.LastTransitionTime.IsZero()))
			}
			if diff := cmp.Diff([]string{"B=False %d@3 false", "A=Unknown @3 false"}, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestStaleAndAbsentAreUnknown(t *testing.T) {
	widget := func(stamp, top int64, status metav1.ConditionStatus) *Widget {
		w := &Widget{ObjectMeta: metav1.ObjectMeta{Generation: 2}}
		w.Status.ObservedGeneration = top
		w.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: status, ObservedGeneration: stamp}}
		return w
	}
	deployment := func(observed int64) *appsv1.Deployment {
		return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Generation: 2}, Status: appsv1.DeploymentStatus{
			ObservedGeneration: observed, Replicas: 1, UpdatedReplicas: 1, AvailableReplicas: 1,
			Conditions: []appsv1.DeploymentCondition{{Type: "Ready", Status: "True"}},
		}}
	}
	raw := func(status any) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"generation": int64(2)}, "status": status}}
	}
	entries := []any{"junk", map[string]any{"type": "Ready", "status": "True"}}
	for name, c := range map[string]struct {
		obj  metav1.Object
		want string
	}{
		"own stamp":               {widget(2, 1, "True"), "True Fresh"},
		"old own stamp":           {widget(1, 2, "True"), "Unknown Stale"},
		"own stamp ahead":         {widget(3, 2, "False"), "Unknown Stale"},
		"top-level stamp":         {widget(0, 2, "False"), "False Fresh"},
		"old top-level stamp":     {widget(0, 1, "True"), "Unknown Stale"},
		"top-level default":       {widget(0, -1, "True"), "Unknown Stale"},
		"no stamp":                {widget(0, 0, "True"), "True Fresh"},
		"reported Unknown":        {widget(2, 2, "Unknown"), "Unknown Fresh"},
		"invalid status":          {widget(2, 2, "true"), "Unknown Fresh"},
		"nil":                     {nil, "Unknown Absent"},
		"nil pointer":             {(*Widget)(nil), "Unknown Absent"},
		"no conditions":           {&corev1.ConfigMap{}, "Unknown Absent"},
		"Deployment":              {deployment(2), "True Fresh"},
		"Deployment in a rollout": {deployment(1), "Unknown Stale"},
		"Job":                     {&batchv1.Job{Status: batchv1.JobStatus{Conditions: []batchv1.JobCondition{{Type: "Ready", Status: "False"}}}}, "False Fresh"},
		"Pod":                     {&corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: "Ready", Status: "True", ObservedGeneration: 1}}}}, "Unknown Stale"},
		"unstructured":            {raw(map[string]any{"conditions": entries}), "True Fresh"},
		"unstructured from JSON":  {raw(map[string]any{"conditions": entries, "observedGeneration": 1.0}), "Unknown Stale"},
		"unstructured junk":       {raw("junk"), "Unknown Absent"},
		"pointer stamp":           {&nested{State: &struct{ *Common }{&Common{ptr.To(int32(1)), namedList{{Type: "Ready", Status: "True"}}}}}, "Unknown Stale"},
	} {
		got := conditions.Get(c.obj, "Ready")
		if fmt.Sprint(got.Status, " ", got.Freshness) != c.want || conditions.StatusOf(c.obj, "Ready") != got.Status ||
			conditions.IsTrue(c.obj, "Ready") != (got.Status == "True") || conditions.IsFalse(c.obj, "Ready") != (got.Status == "False") {
			t.Errorf("%s: got %+v, want %s", name, got, c.want)
		}
	}
}
