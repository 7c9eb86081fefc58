package fields_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/fields/shapes"
	"github.com/statusguard/statusguard/internal/sample"
)

func TestEditToOnlyAnExtraIsAChange(t *testing.T) {
	a, b, plain := severe("A", "True", "Info"), severe("B", "True", "Error"), entry{"type": "A", "status": "True"}
	for name, c := range map[string]struct {
		left, right    []any
		extras, status bool
	}{
		"untouched":              {[]any{a, b}, []any{a, b}, true, true},
		"changed":                {[]any{a}, []any{severe("A", "True", "Error")}, false, false},
		"cleared":                {[]any{a}, []any{plain}, false, false},
		"changed on a duplicate": {[]any{a, a}, []any{a, plain}, false, false},
		"gone with its entry":    {[]any{a, b}, []any{a}, false, false},
		"an entry with none":     {[]any{plain, b}, []any{b}, true, false},
		"reordered":              {[]any{a, b}, []any{b, a}, true, false},
		"only the status":        {[]any{a}, []any{severe("A", "False", "Info")}, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			eachShape(t, true, func(t *testing.T, shape shapes.Shape, layout *fields.Layout) {
				left, right := holding(t, shape.New(), c.left...), holding(t, shape.New(), c.right...)
				equal(t, "SameExtras", []bool{layout.SameExtras(left, right), layout.SameExtras(right, left)}, []bool{c.extras, c.extras})
				equal(t, "SameStatus", layout.SameStatus(left, right), c.status)
				equal(t, "SameFields", layout.SameFields(left, right), true)
			})
		})
	}
}

func TestExtrasThatEncodeAlikeAreTheSame(t *testing.T) {
	updated := func(at time.Time) metav1.Object {
		obj := &shapes.Kind[[]shapes.Classic]{}
		obj.Status.Conditions = []shapes.Classic{{Type: "A", LastUpdateTime: metav1.NewTime(at)}}
		return obj
	}
	sent := updated(time.Unix(1e9, 500))
	equal(t, "within a second", fields.Of(sent).SameExtras(sent, updated(time.Unix(1e9, 0).UTC())), true)
	equal(t, "a second later", fields.Of(sent).SameExtras(sent, updated(time.Unix(1e9+1, 0))), false)
}

func TestExtrasAreListedByType(t *testing.T) {
	eachShape(t, false, func(t *testing.T, shape shapes.Shape, layout *fields.Layout) {
		var want map[string]map[string]any
		if shape.Severity {
			want = map[string]map[string]any{"A": {"severity": "Info"}}
		}
		obj := holding(t, shape.New(), severe("A", "True", "Info"), severe("A", "True", "Error"), entry{"type": "B", "status": "True", "reason": "R"})
		equal(t, "Extras", layout.Extras(obj), want)
	})
}

func TestCopyExtrasChangesOnlyTheSelectedExtras(t *testing.T) {
	eachShape(t, true, func(t *testing.T, shape shapes.Shape, layout *fields.Layout) {
		cached := holding(t, shape.New(), severe("Set", "True", "ours"), severe("Cleared", "True", "ours"), severe("Unselected", "True", "ours"), severe("Ours", "True", "ours"))
		src := holding(t, shape.New(), severe("Theirs", "False", "theirs"), severe("Unselected", "False", "theirs"), entry{"type": "Cleared", "status": "False"}, severe("Set", "False", "theirs"))
		dst, before := shallowCopy(cached), encoded(t, cached)
		layout.CopyExtras(dst, src, func(conditionType string) bool { return conditionType != "Unselected" })
		equal(t, "entries", severities(t, dst), []string{"Set=True/theirs", "Cleared=True/", "Unselected=True/ours", "Ours=True/ours"})
		equal(t, "the cache's copy", encoded(t, cached), before)
	})
}

func TestMetav1ConditionsPayNothingForOtherTypes(t *testing.T) {
	w, list := &sample.Widget{}, []metav1.Condition{condition("A", "True", 1)}
	layout := fields.Of(w)
	equal(t, "allocations", testing.AllocsPerRun(10, func() {
		layout.Fit(list)
		layout.SetConditions(w, list)
		layout.CopyExtras(w, w, nil)
		if !layout.SameStatus(w, w) || layout.Extras(w) != nil || !layout.HasStamps() {
			t.Error("the status differs from itself, or has extras, or no stamps")
		}
	}), 0)
}
