package workload

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// Claims returns those of a StatefulSet's Pod, counting from its first, with the status that a provisioner would give them.
func Claims(set *appsv1.StatefulSet, pod int32) (claims []*corev1.PersistentVolumeClaim) {
	ordinal := ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start + pod
	for _, template := range set.Spec.VolumeClaimTemplates {
		claim := template.DeepCopy()
		claim.Namespace, claim.Name = set.Namespace, fmt.Sprintf("%s-%s-%d", template.Name, set.Name, ordinal)
		claim.Labels = labels.Merge(claim.Labels, ptr.Deref(set.Spec.Selector, metav1.LabelSelector{}).MatchLabels)
		if retention(set).WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
			claim.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))}
		}
		claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests}
		claims = append(claims, claim)
	}
	return claims
}

// DeletesClaims reports whether a Pod's claims go with it when the StatefulSet is scaled down.
func DeletesClaims(set *appsv1.StatefulSet) bool {
	return retention(set).WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType
}

func retention(set *appsv1.StatefulSet) appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy {
	return ptr.Deref(set.Spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
}
