package bench

import (
	"fmt"
	"testing"

	fluxconditions "github.com/fluxcd/pkg/runtime/conditions"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	capiconditions "sigs.k8s.io/cluster-api/util/conditions"

	"github.com/statusguard/statusguard/conditions"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// BenchmarkAggregate sums up children that all fail, each in its own words. They
// come in falling order of name, which is our worst.
func BenchmarkAggregate(b *testing.B) {
	counts := []int{1000, 10000}
	all := []struct {
		name      string
		aggregate func(parent *v1.Widget, children []*v1.Widget)
	}{
		{ours.name, func(parent *v1.Widget, children []*v1.Widget) {
			conditions.Mark(parent, ready, conditions.All(children, ready))
		}},
		{flux.name, func(parent *v1.Widget, children []*v1.Widget) {
			getters := make([]fluxconditions.Getter, len(children))
			for i, child := range children {
				getters[i] = child
			}
			fluxconditions.SetAggregate(parent, ready, getters, fluxconditions.WithConditions(ready), fluxconditions.WithCounter())
		}},
		{capi.name, func(parent *v1.Widget, children []*v1.Widget) {
			check(b, capiconditions.SetAggregateCondition(children, parent, ready))
		}},
	}
	var calls []func()
	var lengths []int
	for _, who := range all {
		for _, count := range counts {
			parent, children := &v1.Widget{}, failingChildren(count)
			calls = append(calls, func() { who.aggregate(parent, children) })
			who.aggregate(parent, children)
			verdict := conditions.Get(parent, ready)
			if verdict.Status != metav1.ConditionFalse {
				b.Fatalf("%s made %+v of failing children", who.name, verdict)
			}
			lengths = append(lengths, len(verdict.Stored.Message))
		}
	}
	costs := takeTurns(b, calls, turnsEach)
	figure("\nAggregating failing children\tµs for 1000\tµs for 10000\tgrowth\tmessage bytes for 1000\tfor 10000")
	for i, who := range all {
		small, large := costs[2*i], costs[2*i+1]
		figure("  %s\t%.0f\t%.0f\t%.1f\t%d\t%d", who.name, small.median().nanoseconds/1000, large.median().nanoseconds/1000,
			large.timeOver(small), lengths[2*i], lengths[2*i+1])
	}
	atMost("1000 to 10000 children: growth of time", costs[1].timeOver(costs[0]), growthLimit)
	atMost("1000 to 10000 children: bytes added to the message (a digit for each of two counts)", float64(lengths[1]-lengths[0]), 2)
}

// BenchmarkAggregateWorkloads sums up Deployments that are all in mid-rollout.
func BenchmarkAggregateWorkloads(b *testing.B) {
	var calls []func()
	forms := []string{"typed", "unstructured"}
	for _, form := range forms {
		children, next := rollingDeployments(b, 10000, form == "unstructured"), 0
		if verdict := conditions.All(children, ready); verdict.Reason != "RollingOut" {
			b.Fatalf("%s Deployments in mid-rollout are %+v", form, verdict)
		}
		calls = append(calls, func() {
			// One thousand that was read again and again would stay in the processor's cache, and ten would not.
			next = (next + 1000) % len(children)
			conditions.All(children[next:next+1000], ready)
		}, func() { conditions.All(children, ready) })
	}
	costs := takeTurns(b, calls, turnsEach)
	figure("\nAggregating Deployments\tµs for 1000\tµs for 10000\tgrowth")
	for i, form := range forms {
		small, large := costs[2*i], costs[2*i+1]
		figure("  %s\t%.0f\t%.0f\t%.1f", form, small.median().nanoseconds/1000, large.median().nanoseconds/1000, large.timeOver(small))
		atMost("1000 to 10000 "+form+" Deployments: growth of time", large.timeOver(small), growthLimit)
	}
}

func rollingDeployments(b *testing.B, count int, untyped bool) []metav1.Object {
	children := make([]metav1.Object, count)
	for i := range children {
		d := &appsv1.Deployment{
			TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprintf("child-%05d", count-i), Generation: 2},
			Spec:       appsv1.DeploymentSpec{Replicas: new(int32(3))},
			Status: appsv1.DeploymentStatus{ObservedGeneration: 2, Replicas: 4, UpdatedReplicas: 1, AvailableReplicas: 3, Conditions: []appsv1.DeploymentCondition{
				{Type: appsv1.DeploymentAvailable, Status: "True"}, {Type: appsv1.DeploymentProgressing, Status: "True"},
			}},
		}
		if children[i] = d; untyped {
			content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(d)
			check(b, err)
			children[i] = &unstructured.Unstructured{Object: content}
		}
	}
	return children
}

func failingChildren(count int) []*v1.Widget {
	children := make([]*v1.Widget, count)
	for i := range children {
		name := fmt.Sprintf("child-%05d", count-i)
		children[i] = &v1.Widget{
			TypeMeta:   metav1.TypeMeta{APIVersion: v1.GroupVersion.String(), Kind: "Widget"},
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Generation: 1},
		}
		conditions.MarkFalse(children[i], ready, "DiskFull", "the disk of "+name+" is full")
	}
	return children
}
