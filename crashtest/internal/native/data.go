package native

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

func defaultClaim(claim *corev1.PersistentVolumeClaim) {
	defaultClaimSpec(&claim.Spec)
	fill(&claim.Status.Phase, corev1.ClaimPending)
}

func defaultClaimSpec(s *corev1.PersistentVolumeClaimSpec) {
	point(&s.VolumeMode, corev1.PersistentVolumeFilesystem)
	roundUp(s.Resources.Limits, s.Resources.Requests)
}

// prepareClaim lets any claim grow. A real server wants it bound, which no controller here would see to.
func prepareClaim(claim, old *corev1.PersistentVolumeClaim) field.ErrorList {
	if old == nil {
		claim.Status.Phase = corev1.ClaimPending
		return nil
	}
	// allowed is the old spec, with each change that an update may make.
	allowed, is := old.Spec.DeepCopy(), &claim.Spec
	fill(&allowed.VolumeName, is.VolumeName)
	fill(&allowed.StorageClassName, is.StorageClassName)
	allowed.VolumeAttributesClassName = is.VolumeAttributesClassName
	size, capacity := is.Resources.Requests.Storage(), old.Status.Capacity.Storage()
	if size.Cmp(*allowed.Resources.Requests.Storage()) > 0 || !capacity.IsZero() && size.Cmp(*capacity) > 0 {
		allowed.Resources.Requests = is.Resources.Requests
	}
	return frozen(spec, is, allowed, "spec is immutable after creation, except that resources.requests may grow")
}

func defaultSecret(secret *corev1.Secret) {
	fill(&secret.Type, corev1.SecretTypeOpaque)
	for key, text := range secret.StringData {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[key] = []byte(text)
	}
	secret.StringData = nil
}

const sealed = "field is immutable when `immutable` is set"

var data = field.NewPath("data")

func prepareSecret(secret, old *corev1.Secret) field.ErrorList {
	errs, size := checkKeys(secret.Data)
	if old != nil && ptr.Deref(old.Immutable, false) {
		errs = slices.Concat(errs, frozen(field.NewPath("immutable"), secret.Immutable, old.Immutable, sealed), frozen(data, secret.Data, old.Data, sealed))
	}
	return append(errs, checkSize(size)...)
}

func prepareConfigMap(m, old *corev1.ConfigMap) field.ErrorList {
	errs, size := checkKeys(m.Data)
	binaryErrs, binarySize := checkKeys(m.BinaryData)
	if old != nil && ptr.Deref(old.Immutable, false) {
		errs = slices.Concat(errs, frozen(field.NewPath("immutable"), m.Immutable, old.Immutable, sealed),
			frozen(data, m.Data, old.Data, sealed), frozen(field.NewPath("binaryData"), m.BinaryData, old.BinaryData, sealed))
	}
	return slices.Concat(errs, binaryErrs, checkSize(size+binarySize))
}

func checkKeys[V string | []byte](values map[string]V) (errs field.ErrorList, size int) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		size += len(values[key])
		for _, message := range validation.IsConfigMapKey(key) {
			errs = append(errs, field.Invalid(data.Key(key), key, message))
		}
	}
	return errs, size
}

func checkSize(size int) field.ErrorList {
	if size <= corev1.MaxSecretSize {
		return nil
	}
	return field.ErrorList{field.TooLong(data, "", corev1.MaxSecretSize)}
}

func prepareNamespace(namespace, _ *corev1.Namespace) field.ErrorList {
	metav1.SetMetaDataLabel(&namespace.ObjectMeta, corev1.LabelMetadataName, namespace.Name)
	namespace.Spec.Finalizers = []corev1.FinalizerName{corev1.FinalizerKubernetes}
	fill(&namespace.Status.Phase, corev1.NamespaceActive)
	return nil
}

func defaultRoleBinding(b *rbacv1.RoleBinding) { defaultGroups(&b.RoleRef, b.Subjects) }

func defaultClusterRoleBinding(b *rbacv1.ClusterRoleBinding) { defaultGroups(&b.RoleRef, b.Subjects) }

func defaultGroups(role *rbacv1.RoleRef, subjects []rbacv1.Subject) {
	fill(&role.APIGroup, rbacv1.GroupName)
	for i, subject := range subjects {
		if subject.Kind != rbacv1.ServiceAccountKind {
			fill(&subjects[i].APIGroup, rbacv1.GroupName)
		}
	}
}
