package fields_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/statusguard/statusguard/internal/edge"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/sample"
)

func TestEveryEditToAnUnstructuredStatusIsSeenAndShowsInNoSnapshot(t *testing.T) {
	original := func() map[string]any {
		return map[string]any{"phase": "a", "map": map[string]any{"key": "a"}, "list": []any{map[string]any{"key": "a"}}}
	}
	for name, edit := range map[string]func(map[string]any){
		"changed key":   func(s map[string]any) { s["phase"] = "b" },
		"added key":     func(s map[string]any) { s["count"] = int64(1) },
		"removed key":   func(s map[string]any) { delete(s, "phase") },
		"inside a map":  func(s map[string]any) { s["map"].(map[string]any)["key"] = "b" },
		"inside a list": func(s map[string]any) { s["list"].([]any)[0].(map[string]any)["key"] = "b" },
	} {
		t.Run(name, func(t *testing.T) {
			status := original()
			u := &unstructured.Unstructured{Object: map[string]any{"status": status}}
			layout := fields.Of(u)
			before := layout.Snapshot(u)
			if edit(status); layout.SameStatus(u, before) {
				t.Error("the edit would not be stored")
			}
			layout.ShareStatus(u, before)
			if diff := cmp.Diff(any(original()), u.Object["status"]); diff != "" {
				t.Errorf("the edit was not dropped:\n%s", diff)
			}
		})
	}
}

type optionalGeneration struct {
	metav1.ObjectMeta
	Status struct {
		Observed *int64 `json:"observedGeneration,omitempty"`
	} `json:"status"`
}

func TestZeroGenerationIsUnsetRatherThanStored(t *testing.T) {
	typed, status := &optionalGeneration{}, map[string]any{}
	for _, obj := range []metav1.Object{typed, &unstructured.Unstructured{Object: map[string]any{"status": status}}} {
		fields.Of(obj).SetObserved(obj, 7)
		fields.Of(obj).SetObserved(obj, 0)
	}
	if typed.Status.Observed != nil || len(status) > 0 {
		t.Errorf("left: %v and %v", typed.Status.Observed, status)
	}
}

type statusless struct{ corev1.ConfigMap }

func (*statusless) GetConditions() []metav1.Condition { return nil }
func (*statusless) SetConditions([]metav1.Condition)  {}

type inventive struct{ sample.Widget }

func (*inventive) GetConditions() []metav1.Condition { return []metav1.Condition{{Type: "Ready"}} }

func TestAccessorsThatCannotBeStoredAreNamed(t *testing.T) {
	for want, obj := range map[string]metav1.Object{
		`no field with the JSON name "status"`:      &statusless{},
		"GetConditions must return the stored ones": &inventive{},
	} {
		if err := fields.Of(obj).Storable(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

type mixed[G int64 | *int64] struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	Status struct {
		First      bool
		Conditions []metav1.Condition `json:"conditions"`
		Phase      string
		Observed   G `json:"observedGeneration,omitempty"`
		Inner      struct {
			Names []string
			Last  int8
		}
	} `json:"status"`
}

func (m *mixed[G]) DeepCopyObject() runtime.Object {
	out := *m
	out.Status.Conditions, out.Status.Inner.Names = slices.Clone(m.Status.Conditions), slices.Clone(m.Status.Inner.Names)
	if observed, ok := any(&out.Status.Observed).(**int64); ok && *observed != nil {
		*observed = ptr.To(**observed)
	}
	return &out
}

func TestEveryEditIsSeenAndShowsInNoOtherCopy(t *testing.T) {
	t.Run("a generation by value", editsStayApart[int64])
	t.Run("by pointer", editsStayApart[*int64])
}

func editsStayApart[G int64 | *int64](t *testing.T) {
	layout := fields.Of(&mixed[G]{})
	for name, edit := range map[string]func(*mixed[G]){
		"the first field": func(m *mixed[G]) { m.Status.First = true },
		"a condition":     func(m *mixed[G]) { m.Status.Conditions[1].Message = "edited" },
		"a middle field":  func(m *mixed[G]) { m.Status.Phase = "edited" },
		"the generation":  func(m *mixed[G]) { layout.SetObserved(m, 2) },
		"a nested list":   func(m *mixed[G]) { m.Status.Inner.Names = append(m.Status.Inner.Names[:0], "edited") },
		"the last field":  func(m *mixed[G]) { m.Status.Inner.Last = 1 },
	} {
		for method, shared := range map[string]bool{"a copy is taken": false, "a shared one is": true} {
			for _, names := range [][]string{nil, {"a"}} {
				obj := &mixed[G]{}
				obj.Status.Conditions, obj.Status.Inner.Names = []metav1.Condition{{Type: "Ready"}, {Type: "Up"}}, names
				layout.SetObserved(obj, 1)
				cached, want := *obj, obj.DeepCopyObject().(*mixed[G])
				base := edge.Take(obj, shared).Object
				if !layout.SameStatus(obj, base) {
					t.Errorf("after %s, the copies differ", method)
				}
				edit(obj)
				if !cmp.Equal(base.(*mixed[G]).Status, want.Status) || shared && !cmp.Equal(cached.Status, want.Status) {
					t.Errorf("after %s, an edit of %s shows in another copy", method, name)
				}
				if layout.SameStatus(obj, base) {
					t.Errorf("after %s, an edit of %s is not seen", method, name)
				}
			}
		}
	}
}
