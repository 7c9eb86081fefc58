package conditions_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusguard/statusguard/conditions"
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
	return &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": name, "generation": int64(2)}, "status": status}}
}

func TestAggregateOptionsOverruleAChild(t *testing.T) {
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
	stamps, deletions := conditions.AggregateOptions{RequireObservedGeneration: true}, conditions.AggregateOptions{DeletingCountsAsFalse: true}
	const unstamped, gone = "a: Ready is Unknown: neither the condition nor the status has an observedGeneration", "a: Ready is False: the object is being deleted"
	for name, c := range map[string]struct {
		children children
		options  options
		all      conditions.Verdict
		any      metav1.ConditionStatus
	}{
		"neither applies by default": {children{deleting(readyChild("a", 0, 0))}, nil, verdict("True", "Satisfied", "1 of 1"), "True"},
		"no stamp":                   {children{readyChild("a", 0, 0)}, options{stamps}, verdict("Unknown", "NoObservedGeneration", "0 of 1. "+unstamped), "Unknown"},
		"either stamp will do":       {children{readyChild("a", 2, 0), readyChild("b", 0, 2)}, options{stamps}, verdict("True", "Satisfied", "2 of 2"), "True"},
		"an old stamp is stale":      {children{readyChild("a", 0, 1)}, options{stamps}, verdict("Unknown", "Stale", "0 of 1. a: Ready describes another generation"), "Unknown"},
		"stamps leave deletion be":   {children{deleting(readyChild("a", 2, 0))}, options{stamps}, verdict("True", "Satisfied", "1 of 1"), "True"},
		"deletion leaves stamps be":  {children{readyChild("a", 0, 0)}, options{deletions}, verdict("True", "Satisfied", "1 of 1"), "True"},
		"deleting is still expected": {
			children{deleting(readyChild("a", 2, 0)), readyChild("b", 2, 0)}, options{conditions.Expect(2), deletions},
			verdict("False", "Deleting", "1 of 2. "+gone), "True",
		},
		"deleting outranks stale":    {children{deleting(readyChild("a", 1, 0))}, options{deletions}, verdict("False", "Deleting", "0 of 1. "+gone), "False"},
		"deleting outranks no stamp": {children{deleting(readyChild("a", 0, 0))}, options{stamps, deletions}, verdict("False", "Deleting", "0 of 1. "+gone), "False"},
		"a nil child is absent":      {children{nil}, options{stamps, deletions}, verdict("Unknown", "Absent", "0 of 1. (missing object): Ready is not reported"), "Unknown"},
	} {
		if diff := cmp.Diff(c.all, conditions.All(c.children, "Ready", c.options...)); diff != "" {
			t.Errorf("%s: All (-want +got):\n%s", name, diff)
		}
		if got := conditions.Any(c.children, "Ready", c.options...); got.Status != c.any {
			t.Errorf("%s: Any is %+v, want %s", name, got, c.any)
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
	for _, options := range []conditions.AggregateOptions{{}, {RequireObservedGeneration: true, DeletingCountsAsFalse: true}} {
		// The message takes a few.
		if got := testing.AllocsPerRun(20, func() { conditions.All(children, "Ready", options) }); got > 10 {
			t.Errorf("with %+v, %v allocations for %d children", options, got, len(children))
		}
	}
}
