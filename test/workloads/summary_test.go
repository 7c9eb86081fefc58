package workloads

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/fields"
)

// current returns the stored version of obj.
func current(ctx context.Context, c client.Reader, obj client.Object) (client.Object, error) {
	fresh := fields.Of(obj).New().(client.Object)
	return fresh, c.Get(ctx, client.ObjectKeyFromObject(obj), fresh)
}

// summarize puts all of a workload's status in words, but for times, hashes and messages, and lists its claims.
func summarize(ctx context.Context, c client.Reader, obj client.Object) (string, error) {
	obj, err := current(ctx, c, obj)
	if err != nil {
		return "", err
	}
	var parts []string
	text := fmt.Sprintf("observed %t", fields.Of(obj).Observed(obj) == obj.GetGeneration())
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		s := obj.Status
		text += fmt.Sprintf(", %d Pods, %d updated, %d ready, %d available, %d unavailable", s.Replicas, s.UpdatedReplicas, s.ReadyReplicas, s.AvailableReplicas, s.UnavailableReplicas)
		for _, c := range s.Conditions {
			// A rollout under way has any of these, by the controller's last step.
			if slices.Contains([]string{"NewReplicaSetCreated", "FoundNewReplicaSet", "DeploymentResumed"}, c.Reason) {
				c.Reason = "ReplicaSetUpdated"
			}
			parts = append(parts, fmt.Sprintf("%s=%s/%s", c.Type, c.Status, c.Reason))
		}
	case *appsv1.StatefulSet:
		s := obj.Status
		text += fmt.Sprintf(", %d Pods, %d updated, %d current, %d ready, %d available, one revision %t",
			s.Replicas, s.UpdatedReplicas, s.CurrentReplicas, s.ReadyReplicas, s.AvailableReplicas, s.CurrentRevision == s.UpdateRevision)
		parts, err = claimsIn(ctx, c, obj.Namespace)
	case *appsv1.DaemonSet:
		s := obj.Status
		text += fmt.Sprintf(", %d of %d scheduled, %d updated, %d ready, %d available, %d unavailable",
			s.CurrentNumberScheduled, s.DesiredNumberScheduled, s.UpdatedNumberScheduled, s.NumberReady, s.NumberAvailable, s.NumberUnavailable)
	case *batchv1.Job:
		s := obj.Status
		text = fmt.Sprintf("%d active, %d ready, %d succeeded, %d failed", s.Active, ptr.Deref(s.Ready, 0), s.Succeeded, s.Failed)
		for _, c := range s.Conditions {
			if c.Status == corev1.ConditionTrue {
				parts = append(parts, fmt.Sprintf("%s/%s", c.Type, c.Reason))
			}
		}
	}
	slices.Sort(parts)
	return fmt.Sprint(text, " ", parts), err
}

func claimsIn(ctx context.Context, c client.Reader, namespace string) (claims []string, _ error) {
	var list corev1.PersistentVolumeClaimList
	err := c.List(ctx, &list, client.InNamespace(namespace))
	for _, claim := range list.Items {
		if claim.DeletionTimestamp == nil {
			owner := ptr.Deref(metav1.GetControllerOf(&claim), metav1.OwnerReference{Kind: "nobody"})
			claims = append(claims, fmt.Sprintf("%s %v of %s", claim.Name, claim.Labels, owner.Kind))
		}
	}
	return claims, err
}
