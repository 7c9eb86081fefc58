package capi_test

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/conditions/capi"
)

func ExampleSummarizer() {
	set := conditions.NewSet("Ready", conditions.Positive("InfrastructureReady"), conditions.Positive("NodeHealthy"))
	machine := &clusterv1.Machine{}
	conditions.MarkFalse(machine, "InfrastructureReady", "Provisioning", "the instance is starting")

	// Under a guard, this function goes in status.Options.Summarize.
	summarize := capi.Summarizer(capi.SummaryOptions{
		Reasons: capi.Reasons{True: "Ready", False: "NotReady", Unknown: "ReadyUnknown"},
	})
	verdict := summarize(set, machine)
	fmt.Printf("%s %s\n%s", verdict.Status, verdict.Reason, verdict.Message)
	// Output:
	// False NotReady
	// * InfrastructureReady: the instance is starting
	// * NodeHealthy: Condition not yet reported
}

func ExampleAggregate() {
	machines := make([]clusterv1.Machine, 3)
	for i := range machines {
		machines[i].ObjectMeta = metav1.ObjectMeta{Name: fmt.Sprint("m", i), Generation: 1}
		conditions.MarkTrue(&machines[i], "Ready", "Ready", "")
	}
	machines[1].Generation++ // spec edits that no controller has seen
	machines[2].Generation++

	set := &clusterv1.MachineSet{Spec: clusterv1.MachineSetSpec{Replicas: ptr.To(int32(3))}}
	verdict := capi.Aggregate(conditions.Items(machines), "Ready", capi.AggregateOptions{Expected: set.Spec.Replicas})
	conditions.Mark(set, "MachinesReady", verdict)
	fmt.Printf("%s\n%s", verdict.Status, verdict.Message)
	// Output:
	// Unknown
	// * Machines m1, m2: Condition Ready not yet reported for the current generation
}

func ExampleMirror() {
	cluster, machine := &clusterv1.Cluster{}, &clusterv1.Machine{}
	capi.Mirror(cluster, "BastionReady", machine, "Ready")

	mirrored := conditions.Get(cluster, "BastionReady").Stored
	fmt.Println(mirrored.Status, mirrored.Reason, mirrored.Message)
	// Output: Unknown NotYetReported Condition Ready not yet reported
}
