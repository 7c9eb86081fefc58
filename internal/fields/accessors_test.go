package fields_test

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/fields/shapes"
)

// deriving works out the severity from the status.
type deriving struct{ shapes.Converting }

func (d *deriving) SetConditions(list []metav1.Condition) {
	d.Converting.SetConditions(list)
	for i := range list {
		if list[i].Status == metav1.ConditionFalse {
			d.Status.Conditions[i].Severity = "Error"
		}
	}
}

func (d *deriving) DeepCopyObject() runtime.Object {
	return &deriving{*d.Converting.DeepCopyObject().(*shapes.Converting)}
}

func TestAccessorDecidesTheExtrasThatItDerives(t *testing.T) {
	obj := holding(t, &deriving{}, severe("Mended", "False", "Error"), severe("Broken", "True", "Info"), severe("Untouched", "False", "Warning"))
	list := obj.GetConditions()
	list[0].Status, list[1].Status = "True", "False"
	list[2].ObservedGeneration = 2 // which the type cannot hold
	fields.Of(obj).SetConditions(obj, list)
	equal(t, "entries", severities(t, obj), []string{"Mended=True/", "Broken=False/Error", "Untouched=False/Warning"})
}

type stamped struct {
	shapes.Bare
	Stamp int64 `json:"observedGeneration,omitempty"`
}

// forgetful reads stamps and does not write them.
type forgetful struct{ shapes.Kind[[]stamped] }

func (f *forgetful) GetConditions() (list []metav1.Condition) {
	for _, c := range f.Status.Conditions {
		list = append(list, metav1.Condition{Type: c.Type, Status: metav1.ConditionStatus(c.Status), ObservedGeneration: c.Stamp})
	}
	return list
}

func (f *forgetful) SetConditions(list []metav1.Condition) {
	f.Status.Conditions = nil
	for _, c := range list {
		f.Status.Conditions = append(f.Status.Conditions, stamped{Bare: shapes.Bare{Type: c.Type, Status: string(c.Status)}})
	}
}

func (f *forgetful) DeepCopyObject() runtime.Object {
	return &forgetful{*f.Kind.DeepCopyObject().(*shapes.Kind[[]stamped])}
}

func TestDroppedStampSurvivesOnlyOnAnUntouchedEntry(t *testing.T) {
	obj := &forgetful{}
	obj.Status.Conditions = []stamped{{shapes.Bare{Type: "Ours", Status: "True"}, 1}, {shapes.Bare{Type: "Theirs", Status: "True"}, 1}}
	layout, list := fields.Of(obj), obj.GetConditions()
	list[0].ObservedGeneration = 2
	layout.SetConditions(obj, list)
	equal(t, "stamps", []int64{obj.Status.Conditions[0].Stamp, obj.Status.Conditions[1].Stamp}, []int64{0, 1})
	equal(t, "HasConditionGenerations", layout.HasConditionGenerations(), false)
}

// readable has a converting getter and no setter to match.
type readable struct{ shapes.Kind[[]shapes.Classic] }

func (r *readable) GetConditions() []metav1.Condition {
	return (&shapes.Converting{Kind: r.Kind}).GetConditions()
}

func (r *readable) DeepCopyObject() runtime.Object {
	return &readable{*r.Kind.DeepCopyObject().(*shapes.Kind[[]shapes.Classic])}
}

func TestConvertingGetterNeedsNoSetter(t *testing.T) {
	obj := holding(t, &readable{}, severe("A", "True", "Info"))
	equal(t, "Storable", fields.Of(obj).Storable(), nil)
	fields.Of(obj).SetConditions(obj, []metav1.Condition{condition("A", "False", 1)})
	equal(t, "entries", severities(t, obj), []string{"A=False/Info"})
}

// migrating keeps its old conditions beside the list that its accessors use.
type migrating struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	Status struct {
		Old []shapes.Classic   `json:"conditions,omitempty"`
		New []metav1.Condition `json:"new,omitempty"`
	} `json:"status"`
}

func (m *migrating) GetConditions() []metav1.Condition     { return m.Status.New }
func (m *migrating) SetConditions(list []metav1.Condition) { m.Status.New = list }
func (m *migrating) DeepCopyObject() runtime.Object {
	out := *m
	out.Status.Old, out.Status.New = slices.Clone(m.Status.Old), slices.Clone(m.Status.New)
	return &out
}

func TestListThatTheAccessorsDoNotUseIsAnOrdinaryField(t *testing.T) {
	obj := holding(t, &migrating{}, severe("A", "True", "Info"))
	layout := fields.Of(obj)
	layout.SetConditions(obj, []metav1.Condition{condition("A", "False", 1)})
	equal(t, "the old list", severities(t, obj), []string{"A=True/Info"})
	equal(t, "SameFields", sameFields(obj, &migrating{}), false)
	equal(t, "Extras", len(encode(obj).Extras), 0)
	equal(t, "HasConditionGenerations", layout.HasConditionGenerations(), true)
}
