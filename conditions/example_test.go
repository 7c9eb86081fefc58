package conditions_test

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/statusguard/statusguard/conditions"
)

// Widget is an ordinary custom resource, with no methods for conditions.
type Widget struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		ObservedGeneration int64              `json:"observedGeneration"`
		Conditions         []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func newWidget(name string) *Widget {
	return &Widget{ObjectMeta: metav1.ObjectMeta{Name: name, Generation: 1}}
}

func Example() {
	widget := newWidget("a")
	fmt.Println("new:", conditions.StatusOf(widget, "Provisioned"), conditions.Get(widget, "Provisioned").Freshness)

	conditions.MarkTrue(widget, "Provisioned", "Created", "the volume exists")
	fmt.Println("marked:", conditions.StatusOf(widget, "Provisioned"), conditions.Get(widget, "Provisioned").Freshness)

	widget.Generation++ // someone edits the spec
	fmt.Println("edited:", conditions.StatusOf(widget, "Provisioned"), conditions.Get(widget, "Provisioned").Freshness)
	// Output:
	// new: Unknown Absent
	// marked: True Fresh
	// edited: Unknown Stale
}

func ExampleMarkFalse() {
	widget := newWidget("a")
	conditions.MarkFalse(widget, "Provisioned", "disk full", "100% used")
	stored := conditions.Get(widget, "Provisioned").Stored
	fmt.Println(stored.Reason, "-", stored.Message)
	// Output: DiskFull - 100% used
}

func ExampleAll() {
	children := []Widget{*newWidget("a"), *newWidget("b")} // such as list.Items
	conditions.MarkTrue(&children[0], "Ready", "Created", "")

	parent := newWidget("parent")
	verdict := conditions.All(conditions.Items(children), "Ready", conditions.Expect(3))
	conditions.Mark(parent, "ChildrenReady", verdict)
	fmt.Println(conditions.StatusOf(parent, "ChildrenReady"))
	fmt.Println(verdict.Message)
	// Output:
	// Unknown
	// Ready is True on 1 of 2 found, 3 expected. Widget b: Ready is not reported
}

func ExampleOne() {
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "shop", Generation: 2}}
	deployment.Spec.Replicas = ptr.To[int32](3)
	// Three old Pods serve while the first new one starts.
	deployment.Status = appsv1.DeploymentStatus{ObservedGeneration: 2, Replicas: 4, UpdatedReplicas: 1, AvailableReplicas: 3}

	verdict := conditions.One(deployment, "Ready")
	fmt.Println(verdict.Status, "-", verdict.Message)
	// Output: False - Deployment default/shop is rolling out: 1 of 3 Pods are updated
}

func ExampleMirror() {
	parent, child := newWidget("parent"), newWidget("child")
	parent.Generation = 7
	conditions.MarkFalse(child, "Ready", "NoQuota", "the project has no quota")

	conditions.Mirror(parent, "VolumeReady", child, "Ready")
	stored := conditions.Get(parent, "VolumeReady").Stored
	fmt.Println(stored.Status, stored.Reason, stored.ObservedGeneration)
	// Output: False NoQuota 7
}

func ExampleSet_Summarize() {
	set := conditions.NewSet("Ready", conditions.Positive("Provisioned"), conditions.Negative("Degraded"))
	widget := newWidget("a")
	fmt.Println(set.Summarize(widget).Message)

	conditions.MarkTrue(widget, "Provisioned", "Created", "")
	fmt.Println(set.Summarize(widget).Status)

	conditions.MarkTrue(widget, "Degraded", "MemberDown", "one of three members is down")
	verdict := set.Summarize(widget)
	fmt.Println(verdict.Status, verdict.Reason, "-", verdict.Message)
	// Output:
	// Provisioned is not reported
	// True
	// False MemberDown - Degraded is True: one of three members is down
}
