package fields_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/fields/shapes"
)

func TestEditToOnlyAnExtraIsAChange(t *testing.T) {
	a, b, plain := severe("A", "True", "Info"), severe("B", "True", "Error"), entry{"type": "A", "status": "True"}
	for name, c := range map[string]struct {
		left, right []any
		status      bool
	}{
		"untouched":           {[]any{a, b}, []any{a, b}, true},
		"changed":             {[]any{a}, []any{severe("A", "True", "Error")}, false},
		"cleared":             {[]any{a}, []any{plain}, false},
		"gone with its entry": {[]any{a, b}, []any{a}, false},
		"an entry with none":  {[]any{plain, b}, []any{b}, false},
		"reordered":           {[]any{a, b}, []any{b, a}, false},
		"only the status":     {[]any{a}, []any{severe("A", "False", "Info")}, false},
	} {
		t.Run(name, func(t *testing.T) {
			eachShape(t, true, func(t *testing.T, shape shapes.Shape, layout *fields.Layout) {
				left, right := holding(t, shape.New(), c.left...), holding(t, shape.New(), c.right...)
				equal(t, "SameStatus", layout.SameStatus(left, right), c.status)
				equal(t, "SameFields", sameFields(left, right), true)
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
	equal(t, "within a second", fields.Of(sent).SameStatus(sent, updated(time.Unix(1e9, 0).UTC())), true)
	equal(t, "a second later", fields.Of(sent).SameStatus(sent, updated(time.Unix(1e9+1, 0))), false)
}

func TestExtrasAreListedByType(t *testing.T) {
	eachShape(t, false, func(t *testing.T, shape shapes.Shape, _ *fields.Layout) {
		want := map[string]any{}
		if shape.Severity {
			want = map[string]any{"A": map[string]any{"severity": "Info"}}
		}
		obj := holding(t, shape.New(), severe("A", "True", "Info"), severe("A", "True", "Error"), entry{"type": "B", "status": "True", "reason": "R"})
		equal(t, "Extras", encode(obj).Extras, want)
	})
}
