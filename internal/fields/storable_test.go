package fields_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/fields/shapes"
	"github.com/statusguard/statusguard/internal/sample"
)

type list = []metav1.Condition

// filtered stores what its policy makes of a list.
type filtered[P interface{ apply(old, given list) list }] struct{ sample.Widget }

func (f *filtered[P]) GetConditions() list { return f.Status.Conditions }

func (f *filtered[P]) SetConditions(given list) {
	var policy P
	f.Status.Conditions = policy.apply(f.Status.Conditions, slices.Clone(given))
}

func (f *filtered[P]) DeepCopyObject() runtime.Object {
	return &filtered[P]{*f.Widget.DeepCopyObject().(*sample.Widget)}
}

type (
	onlyReady struct{}
	onlyOwn   struct{}
	noStalled struct{}
	onlyLast  struct{}
	onlyEight struct{}
	onlyTrue  struct{}
	merging   struct{}
	twoValued struct{}
	sorting   struct{}
	unstamped struct{}
)

func (onlyReady) apply(_, l list) list {
	return slices.DeleteFunc(l, func(c metav1.Condition) bool { return c.Type != "Ready" })
}

func (onlyOwn) apply(_, l list) list {
	return unstamped{}.apply(nil, slices.DeleteFunc(l, func(c metav1.Condition) bool { return c.Type != "Up" && c.Type != "Synced" }))
}

func (noStalled) apply(_, l list) list {
	return slices.DeleteFunc(l, func(c metav1.Condition) bool { return c.Type == "Stalled" })
}

func (onlyLast) apply(_, l list) list  { return l[max(len(l)-1, 0):] }
func (onlyEight) apply(_, l list) list { return l[:min(len(l), 8)] }

func (onlyTrue) apply(_, l list) list {
	return slices.DeleteFunc(l, func(c metav1.Condition) bool { return c.Status != "True" })
}

func (merging) apply(old, l list) list {
	for _, c := range l {
		meta.SetStatusCondition(&old, c)
	}
	return old
}

func (twoValued) apply(_, l list) list {
	for i := range l {
		if l[i].Status != "True" {
			l[i].Status = "False"
		}
	}
	return l
}

func (sorting) apply(_, l list) list {
	slices.SortFunc(l, func(a, b metav1.Condition) int { return strings.Compare(b.Type, a.Type) })
	return l
}

func (unstamped) apply(_, l list) list {
	for i := range l {
		l[i].ObservedGeneration = 0
	}
	return l
}

// lazyCopy copies its list but not what the list points to.
type lazyCopy[C any] struct{ shapes.Kind[[]C] }

func (c *lazyCopy[C]) DeepCopyObject() runtime.Object {
	out := *c
	out.Status.Conditions = slices.Clone(c.Status.Conditions)
	return &out
}

type noCopy struct{ shapes.Kind[[]shapes.Classic] }

func (c *noCopy) DeepCopyObject() runtime.Object { return &noCopy{c.Kind} }

type otherGetter struct{ shapes.Kind[[]shapes.Classic] }

func (*otherGetter) GetConditions() list { return nil }

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestStorableSaysWhatToChange(t *testing.T) {
	for name, c := range map[string]struct {
		obj   metav1.Object
		types []string
		want  string
	}{
		"only Ready":                           {&filtered[onlyReady]{}, nil, "drop conditions: make them keep conditions of every type"},
		"only its own types":                   {&filtered[onlyOwn]{}, nil, "must keep conditions of every type"},
		"even if they are all that is written": {&filtered[onlyOwn]{}, []string{"Up", "Synced"}, "must keep conditions of every type"},
		"all but one that is not written":      {&filtered[noStalled]{}, []string{"Ready", "Paused", "Ready"}, ""},
		"all but one that is written":          {&filtered[noStalled]{}, []string{"Ready", "Stalled"}, "drop Stalled: make"},
		"only the last":                        {&filtered[onlyLast]{}, nil, "keep only 1 of 32 conditions: make them keep the whole list"},
		"no room for other writers":            {&filtered[onlyEight]{}, []string{"Ready"}, "keep only 8 of 32"},
		"only True":                            {&filtered[onlyTrue]{}, nil, "when the status is False: make them keep"},
		"no removal":                           {&filtered[merging]{}, nil, "cannot remove a condition: make SetConditions replace"},
		"no Unknown":                           {&filtered[twoValued]{}, nil, `the status "False" for a condition that was set to Unknown`},
		"sorted":                               {&filtered[sorting]{}, nil, ""},
		"no stamps":                            {&filtered[unstamped]{}, nil, ""},
		"a shared list":                        {&noCopy{}, nil, "shares its conditions with the original: run controller-gen"},
		"shared entries":                       {&lazyCopy[*shapes.Classic]{}, nil, "shares its conditions"},
		"a shared embedded struct":             {&lazyCopy[struct{ *shapes.Bare }]{}, nil, "shares its conditions"},
		"a copied list of values":              {&lazyCopy[shapes.Classic]{}, nil, ""},
		"a bool for a status":                  {&shapes.Kind[[]shapes.Boolean]{}, nil, `the "status" of shapes.Boolean is of type bool: make it a string`},
		"a list of strings":                    {&shapes.Kind[[]string]{}, nil, `string has no field with the JSON name "type"`},
		"a getter of another list":             {&otherGetter{}, nil, "add a SetConditions to match it"},
	} {
		t.Run(name, func(t *testing.T) { wantError(t, fields.Of(c.obj).Storable(c.types...), c.want) })
	}
}

func TestAccessorsThatDropStampsAreFoundOut(t *testing.T) {
	equal(t, "sorting", fields.Of(&filtered[sorting]{}).HasConditionGenerations(), true)
	equal(t, "unstamped", fields.Of(&filtered[unstamped]{}).HasConditionGenerations(), false)
}
