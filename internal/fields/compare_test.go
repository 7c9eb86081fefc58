package fields_test

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/value"
)

type inner struct {
	Observed int64  `json:"observedGeneration,omitempty"`
	Phase    string `json:"phase,omitempty"`
}

// twoLists has accessors for one list and another under status.conditions, as
// a type does that is moving to a new kind of condition.
type twoLists struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	Status struct {
		inner
		Old    []metav1.Condition `json:"conditions,omitempty"`
		New    []metav1.Condition `json:"new,omitempty"`
		Nested *pool              `json:"nested,omitempty"`
	} `json:"status"`
}

func (o *twoLists) GetConditions() []metav1.Condition     { return o.Status.New }
func (o *twoLists) SetConditions(list []metav1.Condition) { o.Status.New = list }
func (o *twoLists) DeepCopyObject() runtime.Object {
	out := *o
	out.Status.Old, out.Status.New = slices.Clone(o.Status.Old), slices.Clone(o.Status.New)
	return &out
}

func TestSameFieldsLeavesOutOnlyWhatTheGuardDecides(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*twoLists)
		same bool
	}{
		"the accessors' list":  {func(o *twoLists) { o.Status.New = []metav1.Condition{{Type: "A"}} }, true},
		"top-level generation": {func(o *twoLists) { o.Status.Observed = 1 }, true},
		"empty for nil":        {func(o *twoLists) { o.Status.Old = []metav1.Condition{} }, true},
		"the other list":       {func(o *twoLists) { o.Status.Old = []metav1.Condition{{Type: "A"}} }, false},
		"an embedded field":    {func(o *twoLists) { o.Status.Phase = "x" }, false},
		"a pointer":            {func(o *twoLists) { o.Status.Nested = &pool{} }, false},
	} {
		edited := &twoLists{}
		if c.edit(edited); sameFields(edited, &twoLists{}) != c.same {
			t.Errorf("%s: want same to be %t", name, c.same)
		}
	}
}

func TestSameFieldsTellsANullFromAMissingKey(t *testing.T) {
	object := func(status map[string]any) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"status": status}}
	}
	for name, c := range map[string]struct {
		a, b map[string]any
		same bool
	}{
		"a null in place of another key":      {map[string]any{"x": nil}, map[string]any{"y": "v"}, false},
		"null conditions in place of a key":   {map[string]any{"conditions": nil}, map[string]any{"y": "v"}, false},
		"a null generation in place of a key": {map[string]any{"observedGeneration": nil}, map[string]any{"y": "v"}, false},
		"the same null":                       {map[string]any{"x": nil}, map[string]any{"x": nil}, true},
	} {
		a, b := object(c.a), object(c.b)
		if sameFields(a, b) != c.same || sameFields(b, a) != c.same {
			t.Errorf("%s: want same to be %t", name, c.same)
		}
	}
}

func encode(obj metav1.Object) value.Encoded {
	encoded, err := fields.Of(obj).Encode(obj)
	if err != nil {
		panic(err)
	}
	return encoded
}

// sameFields panics if the quick comparison says yes where the encoded one says no.
func sameFields(a, b metav1.Object) bool {
	same := value.Equal(encode(a).Fields, encode(b).Fields)
	if !same && fields.Of(a).IdenticalRest(a, b) {
		panic("an edit would not be seen")
	}
	return same
}
