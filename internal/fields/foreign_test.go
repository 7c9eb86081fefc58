package fields_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/fields/shapes"
	"github.com/statusguard/statusguard/internal/value"
)

type entry = map[string]any

func eachShape(t *testing.T, needsSeverity bool, test func(*testing.T, shapes.Shape, *fields.Layout)) {
	for _, shape := range shapes.All() {
		if shape.Severity || !needsSeverity {
			t.Run(shape.Name, func(t *testing.T) { test(t, shape, fields.Of(shape.New())) })
		}
	}
}

func condition(conditionType string, status metav1.ConditionStatus, n int64) metav1.Condition {
	return metav1.Condition{
		Type: conditionType, Status: status, Reason: fmt.Sprint("R", n), Message: fmt.Sprint("m", n),
		ObservedGeneration: n, LastTransitionTime: metav1.NewTime(time.Unix(1e9+n, 0)),
	}
}

// holding decodes entries into obj, as a client would.
func holding[T metav1.Object](t *testing.T, obj T, entries ...any) T {
	t.Helper()
	if err := fields.Of(obj).Decode(obj, entry{"conditions": entries}); err != nil {
		t.Fatal(err)
	}
	return obj
}

func severe(conditionType, status, severity string) entry {
	return entry{"type": conditionType, "status": status, "severity": severity}
}

func encoded(t *testing.T, obj metav1.Object) []any {
	t.Helper()
	status, err := fields.Of(obj).Encode(obj)
	if err != nil {
		t.Fatal(err)
	}
	list, _ := status.Whole["conditions"].([]any)
	return list
}

func severities(t *testing.T, obj metav1.Object) (list []string) {
	t.Helper()
	for _, item := range encoded(t, obj) {
		c := item.(entry)
		severity, _ := c["severity"].(string)
		list = append(list, fmt.Sprint(c["type"], "=", c["status"], "/", severity))
	}
	return list
}

func equal[V any](t *testing.T, what string, got, want V) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// shallowCopy shares its list with obj, as a copy from a cache may.
func shallowCopy(obj metav1.Object) metav1.Object {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		return &unstructured.Unstructured{Object: entry{"status": maps.Clone(u.Object["status"].(entry))}}
	}
	out := fields.Of(obj).New()
	fields.Replace(out, obj)
	return out
}

func TestEveryShapeReturnsWhatFitLeaves(t *testing.T) {
	eachShape(t, false, func(t *testing.T, shape shapes.Shape, layout *fields.Layout) {
		equal(t, "Storable", layout.Storable(), nil)
		equal(t, "stamps and reasons", []bool{layout.HasConditionGenerations(), layout.HasReasons()}, []bool{shape.Stamp, shape.Words})
		obj := shape.New()
		for _, list := range [][]metav1.Condition{
			{condition("A", "True", 1), condition("B", "False", 1)},
			{condition("B", "Unknown", 2), condition("C", "True", 2), condition("A", "True", 1)},
			{{Type: "A", Status: "False"}},
		} {
			want := slices.Clone(list)
			for i := range want {
				if !shape.Stamp {
					want[i].ObservedGeneration = 0
				}
				if !shape.Time {
					want[i].LastTransitionTime = metav1.Time{}
				}
				if !shape.Words {
					want[i].Reason, want[i].Message = "", ""
				}
			}
			layout.SetState(obj, value.State{Conditions: list, Observed: 3})
			equal(t, "in memory", layout.Conditions(obj), want)
			decoded := holding(t, shape.New(), encoded(t, obj)...)
			equal(t, "decoded", layout.Conditions(decoded), want)
			layout.SetObserved(decoded, 3)
			equal(t, "SameStatus after decoding", layout.SameStatus(obj, decoded), true)
			equal(t, "SameStatus as an empty one", layout.SameStatus(obj, shape.New()), false)
			equal(t, "SameFields as an empty one", sameFields(obj, shape.New()), true)
			equal(t, "other fields", fmt.Sprint(encode(obj).Fields), "map[]")
			layout.Fit(list)
			equal(t, "Fit", list, want)
		}
		layout.SetConditions(obj, nil)
		equal(t, "emptied", encoded(t, obj), nil)
	})
}

func TestUnchangedEntryKeepsItsBytes(t *testing.T) {
	theirs := severe("Theirs", "True", "Info")
	theirs["lastTransitionTime"], theirs["lastUpdateTime"] = "2026-01-02T05:04:05.123000+02:00", "2026-01-03T00:00:00Z"
	eachShape(t, false, func(t *testing.T, shape shapes.Shape, layout *fields.Layout) {
		obj := holding(t, shape.New(), theirs)
		before := encoded(t, obj)[0]
		layout.SetConditions(obj, append([]metav1.Condition{condition("Ours", "True", 1)}, layout.Conditions(obj)...))
		equal(t, "their entry", encoded(t, obj)[1], before)
	})
}

func TestExtrasFollowTheirEntry(t *testing.T) {
	for name, c := range map[string]struct {
		edit func([]metav1.Condition) []metav1.Condition
		want []string
	}{
		"every key set": {func(l []metav1.Condition) []metav1.Condition {
			return []metav1.Condition{l[0], condition("B", "Unknown", 1), l[2], condition("C", "True", 1)}
		}, []string{"A=True/first", "B=Unknown/b", "A=False/second", "C=True/"}},
		"reordered": {func(l []metav1.Condition) []metav1.Condition {
			return []metav1.Condition{l[2], l[0], l[1]}
		}, []string{"A=False/second", "A=True/first", "B=True/b"}},
		"one duplicate made like the other": {func(l []metav1.Condition) []metav1.Condition {
			return []metav1.Condition{l[2], l[1], l[2]}
		}, []string{"A=False/first", "B=True/b", "A=False/second"}},
		"the later duplicate kept, with a new time": {func(l []metav1.Condition) []metav1.Condition {
			l[2].LastTransitionTime = metav1.Now()
			return l[2:]
		}, []string{"A=False/second"}},
	} {
		t.Run(name, func(t *testing.T) {
			eachShape(t, true, func(t *testing.T, shape shapes.Shape, layout *fields.Layout) {
				obj := holding(t, shape.New(), severe("A", "True", "first"), severe("B", "True", "b"), severe("A", "False", "second"))
				layout.SetConditions(obj, c.edit(layout.Conditions(obj)))
				equal(t, "entries", severities(t, obj), c.want)
			})
		})
	}
}

func TestSetConditionsEditsNothingThatIsShared(t *testing.T) {
	eachShape(t, false, func(t *testing.T, shape shapes.Shape, layout *fields.Layout) {
		cached := shape.New()
		layout.SetConditions(cached, []metav1.Condition{condition("A", "True", 1), condition("B", "True", 1)})
		before := encoded(t, cached)
		layout.SetConditions(shallowCopy(cached), []metav1.Condition{condition("A", "False", 2)})
		equal(t, "the cache's copy", encoded(t, cached), before)
	})
}

func TestNilEntriesAreSkipped(t *testing.T) {
	obj := holding(t, &shapes.Kind[[]*shapes.Classic]{}, nil, severe("A", "True", "Info"), nil)
	layout := fields.Of(obj)
	equal(t, "read", layout.Conditions(obj), []metav1.Condition{{Type: "A", Status: "True"}})
	layout.SetConditions(obj, []metav1.Condition{{Type: "A", Status: "False"}})
	equal(t, "written", severities(t, obj), []string{"A=False/Info"})
}

func TestEmptyPointerKeyIsLeftOutUnlessItIsRequired(t *testing.T) {
	type pointers struct {
		shapes.Bare
		Reason  *string `json:"reason,omitempty"`
		Message *string `json:"message"`
		Stamp   *int64  `json:"observedGeneration,omitempty"`
	}
	obj := &shapes.Kind[[]pointers]{}
	fields.Of(obj).SetConditions(obj, []metav1.Condition{condition("A", "True", 1)})
	fields.Of(obj).SetConditions(obj, []metav1.Condition{{Type: "A", Status: "True"}, {Type: "B", Status: "True"}})
	got, _ := json.Marshal(obj.Status.Conditions)
	equal(t, "encoded", string(got), `[{"type":"A","status":"True","message":""},{"type":"B","status":"True","message":""}]`)
}

type requiredList struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	Status struct {
		Conditions []shapes.Classic `json:"conditions"`
	} `json:"status"`
}

func (r *requiredList) DeepCopyObject() runtime.Object {
	out := *r
	out.Status.Conditions = slices.Clone(r.Status.Conditions)
	return &out
}

func TestConditionsAreNotAmongTheOtherFields(t *testing.T) {
	for _, obj := range []metav1.Object{&requiredList{}, &appsv1.Deployment{}} {
		equal(t, reflect.TypeOf(obj).String(), fmt.Sprint(encode(holding(t, obj, severe("A", "True", "Info"))).Fields), "map[]")
	}
}
