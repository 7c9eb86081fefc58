package crashtest

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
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
	for ; k.pods < set.Status.Replicas && set.DeletionTimestamp == nil; k.pods++ {
		if err := eachClaim(set, k.pods, func(claim *unstructured.Unstructured) error { return createWithStatus(ctx, c, claim) }); err != nil {
			return err
		}
	}
	for ; k.pods > set.Status.Replicas; k.pods-- {
		if !workload.DeletesClaims(set) {
			continue
		}
		if err := eachClaim(set, k.pods-1, func(claim *unstructured.Unstructured) error { return client.IgnoreNotFound(c.Delete(ctx, claim)) }); err != nil {
			return err
		}
	}
	return nil
}

// eachClaim gives them unstructured, since the scenario's scheme need not have the kind.
func eachClaim(set *appsv1.StatefulSet, pod int32, do func(*unstructured.Unstructured) error) error {
	for _, claim := range workload.Claims(set, pod) {
		claim.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"))
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(claim)
		if err == nil {
			err = do(&unstructured.Unstructured{Object: content})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// createWithStatus leaves an object that exists as it is.
func createWithStatus(ctx context.Context, c client.Client, obj *unstructured.Unstructured) error {
	wanted := obj.DeepCopy()
	if err := c.Create(ctx, obj); err != nil {
		return client.IgnoreAlreadyExists(err)
	}
	created := obj.DeepCopy()
	obj.Object["status"] = wanted.Object["status"]
	return client.IgnoreNotFound(c.Status().Patch(ctx, obj, client.MergeFrom(created)))
}
