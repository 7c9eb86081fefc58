package conditions_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/property"
)

// readyChild is at generation 2 and says Ready=True. A stamp of zero is left out.
func readyChild(name string, own, top int64) *unstructured.Unstructured {
	condition := map[string]any{"type": "Ready", "status": "True", "reason": "Up"}
	status := map[string]any{"conditions": []any{condition}}
	if own != 0 {
		condition["observedGeneration"] = own
	}
	if top != 0 {
		status["observedGeneration"] = top
	}
	return &unstructured.Unstructured{Object: map[string]any{"kind": "Part", "metadata": map[string]any{"name": name, "generation": int64(2)}, "status": status}}
}

func TestWhichChildrenDoNotCountAsTheySay(t *testing.T) {
	type (
		children = []*unstructured.Unstructured
		options  = []conditions.AggregateOptions
	)
	deleting := func(child *unstructured.Unstructured) *unstructured.Unstructured {
		now := metav1.Now()
		child.SetDeletionTimestamp(&now)
		return child
	}
	verdict := func(status metav1.ConditionStatus, reason, message string) conditions.Verdict {
		return conditions.Verdict{Status: status, Reason: reason, Message: "Ready is True on " + message}
	}
	stamps := conditions.AggregateOptions{RequireObservedGeneration: true}
	const unstamped, gone = "Part a has no observedGeneration, in the condition or in its status", "Part a is being deleted"
	const stale = "0 of 1. Part a: Ready describes another generation"
	for name, c := range map[string]struct {
		children children
		options  options
		all      conditions.Verdict
		any      metav1.ConditionStatus
	}{
		"no stamp is needed by default": {children{readyChild("a", 0, 0)}, nil, verdict("True", "Satisfied", "1 of 1"), "True"},
		"no stamp":                      {children{readyChild("a", 0, 0)}, options{stamps}, verdict("Unknown", "NoObservedGeneration", "0 of 1. "+unstamped), "Unknown"},
		"either stamp will do":          {children{readyChild("a", 2, 0), readyChild("b", 0, 2)}, options{stamps}, verdict("True", "Satisfied", "2 of 2"), "True"},
		"an old stamp is stale":         {children{readyChild("a", 0, 1)}, options{stamps}, verdict("Unknown", "Stale", stale), "Unknown"},
		"deleting":                      {children{deleting(readyChild("a", 0, 0))}, nil, verdict("Unknown", "Deleting", "0 of 1. "+gone), "Unknown"},
		"deleting does not make up the number": {
			children{deleting(readyChild("a", 2, 0)), readyChild("b", 2, 0)}, options{conditions.Expect(2)},
			verdict("Unknown", "Deleting", "1 of 2. "+gone), "True",
		},
		"deleting and stale":         {children{deleting(readyChild("a", 1, 0))}, nil, verdict("Unknown", "Stale", stale), "Unknown"},
		"deleting outranks no stamp": {children{deleting(readyChild("a", 0, 0))}, options{stamps}, verdict("Unknown", "Deleting", "0 of 1. "+gone), "Unknown"},
		"a nil child is absent":      {children{nil}, options{stamps}, verdict("Unknown", "Absent", "0 of 1. (missing object): Ready is not reported"), "Unknown"},
	} {
		if diff := cmp.Diff(c.all, conditions.All(c.children, "Ready", c.options...)); diff != "" {
			t.Errorf("%s: All (-want +got):\n%s", name, diff)
		}
		if got := conditions.Any(c.children, "Ready", c.options...); got.Status != c.any {
			t.Errorf("%s: Any is %+v, want %s", name, got, c.any)
		}
	}

	parent := newWidget("parent")
	conditions.Mirror(parent, "Child", deleting(readyChild("a", 2, 0)), "Ready")
	if got := conditions.Get(parent, "Child").Stored; got.Status != "Unknown" || got.Reason != "Deleting" || got.Message != gone {
		t.Errorf("the mirror of a deleting child is %+v", got)
	}
}

func TestAllHasFailedIfOneChildHasAndAnyIfAllHave(t *testing.T) {
	stalled := func(name string) *Widget {
		w := broken("", name, "GaveUp", "")
		conditions.MarkTrue(w, "Stalled", "GaveUp", "")
		return w
	}
	slow, mended, going := broken("", "a", "Slow", ""), stalled("b"), stalled("c")
	mended.Generation++
	going.DeletionTimestamp = &metav1.Time{}
	for why, c := range map[string]struct {
		children []*Widget
		expect   int
		all, any bool
	}{
		"one of two":               {[]*Widget{slow, stalled("z")}, 2, true, false},
		"both":                     {[]*Widget{stalled("y"), stalled("z")}, 2, true, true},
		"another is yet to appear": {[]*Widget{stalled("z")}, 2, true, false},
		"none at all":              {nil, 0, false, false},
		"on an earlier spec":       {[]*Widget{mended}, 1, false, false},
		"one that is going":        {[]*Widget{going}, 1, false, false},
	} {
		all, some := conditions.All(c.children, "Ready", conditions.Expect(c.expect)), conditions.Any(c.children, "Ready", conditions.Expect(c.expect))
		if all.Failed != c.all || some.Failed != c.any || all.Failed && all.Reason != "GaveUp" {
			t.Errorf("%s: All is %+v, and Any %+v", why, all, some)
		}
	}
}

func TestAggregatingAllocatesNothingForEachChild(t *testing.T) {
	children := make([]*Widget, 100)
	for i := range children {
		children[i] = newWidget("child")
		children[i].Generation = 1
		conditions.MarkTrue(children[i], "Ready", "Up", "")
	}
	for _, options := range []conditions.AggregateOptions{{}, {RequireObservedGeneration: true}} {
		// The message takes a few.
		if got := testing.AllocsPerRun(20, func() { conditions.All(children, "Ready", options) }); got > 10 {
			t.Errorf("with %+v, %v allocations for %d children", options, got, len(children))
		}
	}
}

func TestAllAndAnyAreThreeValuedAndIgnoreOrder(t *testing.T) {
	property.Check(t, func(t *property.T) {
		var objs []*Widget
		var values []int
		for i := range property.IntRange(0, 8).Draw(t, "count") {
			objs = append(objs, newWidget(fmt.Sprint("w", i)))
			value := draw(t, objs[i], "Ready")
			if value < 0 {
				if value = 1; property.Bool().Draw(t, "nil") {
					objs[i] = nil
				}
			}
			values = append(values, value)
		}
		var options []conditions.AggregateOptions
		expected := property.IntRange(-1, 4).Draw(t, "expected")
		if expected >= 0 {
			options = append(options, conditions.Expect(expected))
		}
		if len(objs) < expected || len(objs) == 0 && expected < 0 {
			values = append(values, 1)
		}
		all, some := conditions.All(objs, "Ready", options...), conditions.Any(objs, "Ready", options...)
		if all.Status != truth[slices.Min(append(values, 2))] || some.Status != truth[slices.Max(append(values, 0))] {
			t.Fatalf("over %v, All is %v and Any is %v", values, all, some)
		}
		if all.Status == "False" && all.Reason != "IsFalse" {
			t.Fatalf("the reason is not a culprit's: %v", all)
		}
		shuffled := property.Permutation(objs).Draw(t, "order")
		if conditions.All(shuffled, "Ready", options...) != all || conditions.Any(shuffled, "Ready", options...) != some {
			t.Fatal("the verdict depends on the order")
		}
	})
}

func TestAggregateMessageIsSortedAndBounded(t *testing.T) {
	var objs []*Widget
	for i := range 10000 {
		objs = append(objs, newWidget(fmt.Sprintf("w%04d", 9999-i)))
	}
	conditions.MarkFalse(objs[0], "Ready", "Broken", strings.Repeat("x", 30000))
	got := conditions.All(objs, "Ready").Message
	if len(got) > 6<<10 || !strings.HasPrefix(got, "Ready is True on 0 of 10000. Widget w9999: Ready is False: xx") ||
		!strings.Contains(got, "[cut]; Widget w0000: Ready is not reported; Widget w0001:") || !strings.HasSuffix(got, "w0003: Ready is not reported; and 9995 more") {
		t.Errorf("got %d bytes: %s", len(got), got)
	}
}

func broken(namespace, name, reason, message string) *Widget {
	w := newWidget(name)
	w.Namespace = namespace
	conditions.MarkFalse(w, "Ready", reason, message)
	return w
}

// Objects from several clusters can share a namespace and a name.
func TestCulpritsHaveOneOrderEvenWithTheSameName(t *testing.T) {
	objs := []*Widget{broken("a", "z", "A", "2"), broken("a", "z", "A", "3"), broken("a", "z", "B", "1"), broken("b", "a", "A", "0")}
	const want = "Ready is True on 0 of 4. Widget a/z: Ready is False: 2; Widget a/z: Ready is False: 3; Widget a/z: Ready is False: 1; Widget b/a: Ready is False: 0"
	for range 2 {
		if got := conditions.All(objs, "Ready"); got.Message != want || got.Reason != "A" {
			t.Errorf("got %+v, want the reason A and %q", got, want)
		}
		slices.Reverse(objs)
	}
}

func TestTooFewObjectsIsTheReasonOnlyWhenSomeAreMissing(t *testing.T) {
	var objs []*Widget
	for i := range 5 {
		objs = append(objs, broken("", fmt.Sprint("w", i), "Broken", ""))
	}
	if got := conditions.Any(objs, "Ready", conditions.Expect(6)); got.Status != "Unknown" || got.Reason != conditions.ReasonTooFewObjects {
		t.Errorf("with one missing: %+v", got)
	}
	// The object that decides the verdict is beyond the five that are named.
	if got := conditions.Any(append(objs, newWidget("silent")), "Ready", conditions.Expect(6)); got.Status != "Unknown" || got.Reason == conditions.ReasonTooFewObjects {
		t.Errorf("with none missing: %+v", got)
	}
}

func TestVerdictOverABuiltInKindHasItsWordsAndAValidReason(t *testing.T) {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	d.Status.Conditions = []appsv1.DeploymentCondition{{Type: "Available", Status: "False", Reason: "too few pods", Message: "1 of 3"}}
	want := conditions.Verdict{Status: "False", Reason: "TooFewPods", Message: "Available is True on 0 of 1. Deployment web: Available is False: 1 of 3"}
	if got := conditions.All([]*appsv1.Deployment{d}, "Available"); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
