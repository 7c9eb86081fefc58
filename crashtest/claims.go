package crashtest

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/workload"
)

// claimKeeper makes and removes the claims of one StatefulSet as its Pods come and go.
type claimKeeper struct {
	workload.StatefulSet
	// pods is how many have got their claims.
	pods int32
}

func (k *claimKeeper) provide(ctx context.Context, c client.Client, set *appsv1.StatefulSet) error {
	if set.DeletionTimestamp != nil {
		return nil
	}
	for pod := range max(k.pods, set.Status.Replicas) {
		for _, claim := range workload.Claims(set, pod) {
			// The scenario's scheme need not have the kind.
			claim.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"))
			content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(claim)
			if err != nil {
				return err
			}
			if err := k.keep(ctx, c, set, pod, &unstructured.Unstructured{Object: content}); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	k.pods = set.Status.Replicas
	return nil
}

func (k *claimKeeper) keep(ctx context.Context, c client.Client, set *appsv1.StatefulSet, pod int32, wanted *unstructured.Unstructured) error {
	claim := wanted.DeepCopy()
	switch err := c.Get(ctx, client.ObjectKeyFromObject(claim), claim); {
	case apierrors.IsNotFound(err) && pod >= k.pods:
		if err := c.Create(ctx, claim); err != nil {
			return err
		}
		created := claim.DeepCopy()
		claim.Object["status"] = wanted.Object["status"]
		return c.Status().Patch(ctx, claim, client.MergeFrom(created))
	case err != nil:
		return err
	case pod >= set.Status.Replicas && workload.DeletesClaims(set):
		return c.Delete(ctx, claim)
	}
	// The retention policy may have changed, or the claim may be older than the StatefulSet.
	isSet := func(owner metav1.OwnerReference) bool { return owner.UID == set.UID }
	owners := claim.GetOwnerReferences()
	if slices.ContainsFunc(owners, isSet) == slices.ContainsFunc(wanted.GetOwnerReferences(), isSet) || metav1.GetControllerOf(claim) != nil && !metav1.IsControlledBy(claim, set) {
		return nil
	}
	claim.SetOwnerReferences(append(slices.DeleteFunc(owners, isSet), wanted.GetOwnerReferences()...))
	return c.Update(ctx, claim)
}
