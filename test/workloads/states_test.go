package workloads

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/test/kubelet"
)

// otherStates brings about those that no stand-in plays.
func otherStates(ctx context.Context) error {
	return errors.Join(refusedPods(ctx), podsThatMustProveThemselves(ctx), lostClaim(ctx), loadBalancer(ctx))
}

func in(namespace string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: "w"}
}

// until plays the kubelet until obj, which it reads anew, is as wanted.
func until(ctx context.Context, obj client.Object, wanted func() bool) error {
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		err := errors.Join(kubelet.Sync(ctx, admin, obj.GetNamespace(), released), admin.Get(ctx, client.ObjectKeyFromObject(obj), obj))
		return wanted(), err
	})
	if err != nil {
		return fmt.Errorf("%w, in %s with %+v", err, obj.GetNamespace(), conditions.One(obj, "Ready"))
	}
	return nil
}

func refusedPods(ctx context.Context) error {
	d := deployment(1, "v1", appsv1.DeploymentStrategy{})
	d.ObjectMeta = in("refused-pods")
	if err := createWithNamespace(ctx, d, map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}); err != nil {
		return err
	}
	return until(ctx, d, func() bool {
		verdict := conditions.One(d, "Ready")
		return verdict.Reason == "FailedCreate" && strings.Contains(verdict.Message, "violates PodSecurity") && !verdict.Failed
	})
}

func podsThatMustProveThemselves(ctx context.Context) error {
	set := statefulSet("v1", appsv1.StatefulSetSpec{MinReadySeconds: 3600, PodManagementPolicy: appsv1.ParallelPodManagement})
	set.ObjectMeta = in("min-ready")
	if err := createWithNamespace(ctx, set, nil); err != nil {
		return err
	}
	return until(ctx, set, func() bool { return set.Status.ReadyReplicas == 3 })
}

func lostClaim(ctx context.Context) error {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: in("lost-claim"), Spec: *claimSpec.DeepCopy()}
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "volume"}, Spec: corev1.PersistentVolumeSpec{
		Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, StorageClassName: "by-hand",
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "example.com", VolumeHandle: "volume"}},
	}}
	claim.Spec.StorageClassName = &volume.Spec.StorageClassName
	if err := errors.Join(admin.Create(ctx, volume), createWithNamespace(ctx, claim, nil)); err != nil {
		return err
	}
	return errors.Join(
		until(ctx, claim, func() bool { return claim.Status.Phase == corev1.ClaimBound }),
		update(ctx, admin, volume, func(obj client.Object) { obj.SetFinalizers(nil) }),
		admin.Delete(ctx, volume),
		until(ctx, claim, func() bool { return claim.Status.Phase == corev1.ClaimLost }))
}

// loadBalancer also plays the cloud, as no controller here gives out addresses.
func loadBalancer(ctx context.Context) error {
	service := &corev1.Service{ObjectMeta: in("load-balancer"), Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80}}}}
	if err := createWithNamespace(ctx, service, nil); err != nil {
		return err
	}
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: "w.example.com"}}
	return admin.Status().Update(ctx, service)
}
