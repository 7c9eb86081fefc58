package relay_test

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status/relay"
)

func ExampleLink_Sync() {
	link := relay.Link[*unstructured.Unstructured, *unstructured.Unstructured]{
		Client:     fake.NewClientBuilder().Build(), // the downstream cluster
		Conditions: map[string]string{"Running": "Ready"},
		Spec: func(origin, downstream *unstructured.Unstructured) error {
			downstream.Object["spec"] = origin.Object["spec"]
			return nil
		},
	}

	// In an operator, a guard wraps link.Sync and stores the result.
	origin := newWorkload()
	if _, err := link.Sync(context.Background(), origin); err != nil {
		fmt.Println(err)
	}
	running := conditions.Get(origin, "Running").Stored
	fmt.Println(running.Status, running.Reason)
	fmt.Println(running.Message)
	// Output:
	// Unknown DownstreamPending
	// downstream Workload shop/web has no status for its current spec yet
}

func ExampleRewriteUIDLabels() {
	origin, downstream := &metav1.ObjectMeta{UID: "uid-at-home"}, &metav1.ObjectMeta{UID: "uid-at-the-edge"}

	// A child of the copy, about to be shown in the origin's cluster.
	instance := &metav1.ObjectMeta{Labels: map[string]string{"workload-uid": "uid-at-the-edge", "zone": "west"}}
	relay.RewriteUIDLabels(instance, downstream, origin)
	fmt.Println(instance.Labels)
	// Output: map[workload-uid:uid-at-home zone:west]
}
