// Package native has the API server's rules for the kinds that Kubernetes itself defines. The real ones live in
// k8s.io/kubernetes, which cannot be imported. The differential test in test/crash holds these to them.
package native

import (
	"cmp"
	"reflect"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/util/compatibility"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

// Rules are what sets one kind apart. The zero value fits most.
type Rules struct {
	ClusterScoped bool
	// Generation is set if a change to the spec raises metadata.generation.
	Generation bool
	// AnnotationsCount is set if a change to those does too.
	AnnotationsCount bool
	// StatusKeeps is the path of some metadata that a write to status cannot change.
	StatusKeeps []string
	// Scale is set if spec.replicas has the scale subresource.
	Scale bool
	// Orphans is set if a delete leaves the dependents behind by default.
	Orphans bool
	// UpdateCreates is set if an update may create the object.
	UpdateCreates bool
	// Review is set if a create only asks a question about access, and stores nothing.
	Review bool
	// Selectable maps the fields that a field selector may name to their paths. All kinds also
	// have metadata.name and metadata.namespace.
	Selectable map[string]string

	// name checks a name. The default is a DNS subdomain.
	name validation.ValidateNameFunc
	// immutable lists the fields that no update may change.
	immutable []string
	// defaults are set on whatever is sent. prepare then runs on a create or on an update that is not to a subresource.
	defaults defaulter
	prepare  preparer
}

func fields(names ...string) map[string]string {
	paths := map[string]string{}
	for _, name := range names {
		name, path, _ := strings.Cut(name, "=")
		paths[name] = cmp.Or(path, name)
	}
	return paths
}

var (
	clusterScoped = Rules{ClusterScoped: true}
	policy        = Rules{ClusterScoped: true, Generation: true}
	review        = Rules{ClusterScoped: true, Review: true}
	anyName       = Rules{ClusterScoped: true, name: pathSegment}
)

// table is indexed by kind and group, as in "Deployment.apps".
var table = map[string]Rules{
	"Pod": {
		Generation: true, defaults: defaultsOf(defaultPod), prepare: prepareWith(preparePod),
		Selectable: fields("spec.nodeName", "spec.restartPolicy", "spec.schedulerName", "spec.serviceAccountName", "spec.hostNetwork",
			"status.phase", "status.podIP", "status.nominatedNodeName"),
	},
	"Deployment.apps": {
		Generation: true, AnnotationsCount: true, Scale: true, immutable: []string{selector}, defaults: defaultsOf(defaultDeployment),
		StatusKeeps: []string{"metadata", "labels"},
	},
	"ReplicaSet.apps": {Generation: true, Scale: true, immutable: []string{selector}, defaults: defaultsOf(defaultReplicaSet), Selectable: fields("status.replicas")},
	"StatefulSet.apps": {
		Generation: true, Scale: true, name: validation.NameIsDNSLabel, defaults: defaultsOf(defaultStatefulSet),
		immutable: []string{selector, "spec.serviceName", "spec.podManagementPolicy", "spec.volumeClaimTemplates"},
	},
	"DaemonSet.apps": {
		Generation: true, immutable: []string{selector}, defaults: defaultsOf(defaultDaemonSet), prepare: prepareWith(prepareDaemonSet),
		StatusKeeps: []string{"metadata", "annotations", appsv1.DeprecatedTemplateGeneration},
	},
	"Job.batch": {
		Generation: true, Orphans: true, name: subdomainOf(63), defaults: defaultsOf(defaultJob), prepare: prepareWith(prepareJob),
		immutable:  []string{selector, "spec.completionMode", "spec.podFailurePolicy", "spec.successPolicy", "spec.backoffLimitPerIndex", "spec.managedBy"},
		Selectable: fields("status.successful=status.succeeded"),
	},
	"CronJob.batch":         {Generation: true, name: subdomainOf(52), defaults: defaultsOf(defaultCronJob)},
	"ReplicationController": {Generation: true, Scale: true, Orphans: true, defaults: defaultsOf(defaultReplicationController), Selectable: fields("status.replicas")},
	"Service": {
		UpdateCreates: true, name: validation.NameIsDNS1035Label, defaults: defaultsOf(defaultService), prepare: prepareWith(prepareService),
		Selectable: fields("spec.clusterIP", "spec.type"),
	},
	"PersistentVolumeClaim": {defaults: defaultsOf(defaultClaim), prepare: prepareWith(prepareClaim)},
	"Secret":                {immutable: []string{"type"}, defaults: defaultsOf(defaultSecret), prepare: prepareWith(prepareSecret), Selectable: fields("type")},
	"ConfigMap":             {prepare: prepareWith(prepareConfigMap)},
	"Namespace":             {ClusterScoped: true, name: validation.NameIsDNSLabel, prepare: prepareWith(prepareNamespace), Selectable: fields("status.phase")},
	"Node":                  {ClusterScoped: true, Selectable: fields("spec.unschedulable")},
	"Event": {name: pathSegment, Selectable: fields("involvedObject.kind", "involvedObject.namespace", "involvedObject.name", "involvedObject.uid",
		"involvedObject.apiVersion", "involvedObject.resourceVersion", "involvedObject.fieldPath", "reason", "reportingComponent", "source=source.component", "type")},
	"Event.events.k8s.io": {name: pathSegment, Selectable: fields("regarding.kind", "regarding.namespace", "regarding.name", "regarding.uid",
		"regarding.apiVersion", "regarding.resourceVersion", "regarding.fieldPath", "reason", "reportingController", "type")},

	"Role.rbac.authorization.k8s.io":               {UpdateCreates: true, name: pathSegment},
	"RoleBinding.rbac.authorization.k8s.io":        {UpdateCreates: true, name: pathSegment, immutable: []string{"roleRef"}, defaults: defaultsOf(defaultRoleBinding)},
	"ClusterRole.rbac.authorization.k8s.io":        {ClusterScoped: true, UpdateCreates: true, name: pathSegment},
	"ClusterRoleBinding.rbac.authorization.k8s.io": {ClusterScoped: true, UpdateCreates: true, name: pathSegment, immutable: []string{"roleRef"}, defaults: defaultsOf(defaultClusterRoleBinding)},

	"Endpoints":                       {UpdateCreates: true},
	"Lease.coordination.k8s.io":       {UpdateCreates: true},
	"PodTemplate":                     {Generation: true},
	"PodDisruptionBudget.policy":      {Generation: true, name: pathSegment},
	"EndpointSlice.discovery.k8s.io":  {Generation: true},
	"Ingress.networking.k8s.io":       {Generation: true},
	"NetworkPolicy.networking.k8s.io": {Generation: true, defaults: defaultsOf(defaultNetworkPolicy)},
	"IngressClass.networking.k8s.io":  policy,
	"IPAddress.networking.k8s.io":     anyName,
	"ServiceCIDR.networking.k8s.io":   clusterScoped,

	"CertificateSigningRequest.certificates.k8s.io": {ClusterScoped: true, name: pathSegment, Selectable: fields("spec.signerName")},
	"ClusterTrustBundle.certificates.k8s.io":        {ClusterScoped: true, name: pathSegment, Selectable: fields("spec.signerName")},
	"ResourceSlice.resource.k8s.io":                 {ClusterScoped: true, Selectable: fields("spec.nodeName", "spec.driver")},

	"MutatingWebhookConfiguration.admissionregistration.k8s.io":     policy,
	"ValidatingWebhookConfiguration.admissionregistration.k8s.io":   policy,
	"MutatingAdmissionPolicy.admissionregistration.k8s.io":          policy,
	"MutatingAdmissionPolicyBinding.admissionregistration.k8s.io":   policy,
	"ValidatingAdmissionPolicy.admissionregistration.k8s.io":        policy,
	"ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io": policy,
	"FlowSchema.flowcontrol.apiserver.k8s.io":                       policy,
	"PriorityLevelConfiguration.flowcontrol.apiserver.k8s.io":       policy,
	"PriorityClass.scheduling.k8s.io":                               policy,

	"PersistentVolume":                                clusterScoped,
	"ComponentStatus":                                 clusterScoped,
	"StorageClass.storage.k8s.io":                     clusterScoped,
	"VolumeAttachment.storage.k8s.io":                 clusterScoped,
	"VolumeAttributesClass.storage.k8s.io":            clusterScoped,
	"CSIDriver.storage.k8s.io":                        anyName,
	"CSINode.storage.k8s.io":                          clusterScoped,
	"RuntimeClass.node.k8s.io":                        clusterScoped,
	"DeviceClass.resource.k8s.io":                     clusterScoped,
	"DeviceTaintRule.resource.k8s.io":                 clusterScoped,
	"StorageVersion.internal.apiserver.k8s.io":        clusterScoped,
	"StorageVersionMigration.storagemigration.k8s.io": clusterScoped,
	"TokenReview.authentication.k8s.io":               clusterScoped,
	"SelfSubjectReview.authentication.k8s.io":         clusterScoped,
	"SubjectAccessReview.authorization.k8s.io":        review,
	"SelfSubjectAccessReview.authorization.k8s.io":    review,
	"LocalSubjectAccessReview.authorization.k8s.io":   {Review: true},
	"SelfSubjectRulesReview.authorization.k8s.io":     clusterScoped,

	// client-go has no Go type for these two.
	"CustomResourceDefinition.apiextensions.k8s.io": clusterScoped,
	"APIService.apiregistration.k8s.io":             clusterScoped,
}

// Of returns the rules for a kind.
func Of(kind schema.GroupKind) Rules { return table[kind.String()] }

// Release is that of Kubernetes whose packages serve the requests.
var Release = sync.OnceValue(func() *version.Version { return compatibility.DefaultBuildEffectiveVersion().BinaryVersion() })

// Removed reports whether that release no longer serves a built-in kind in a version.
func Removed(gvk schema.GroupVersionKind) bool {
	t := Type(gvk)
	if t == nil {
		return false
	}
	old, ok := reflect.New(t).Interface().(interface{ APILifecycleRemoved() (major, minor int) })
	if !ok {
		return false
	}
	_, minor := old.APILifecycleRemoved()
	return minor <= int(Release().Minor())
}

// Type returns the Go type of a built-in kind, or nil. It checks the package, because programs add their own types
// to client-go's scheme.
func Type(gvk schema.GroupVersionKind) reflect.Type {
	t := clientgoscheme.Scheme.AllKnownTypes()[gvk]
	if t == nil || !strings.HasPrefix(t.PkgPath(), "k8s.io/api/") || !reflect.PointerTo(t).Implements(reflect.TypeFor[metav1.Object]()) {
		return nil
	}
	return t
}

// Is reports whether a kind is built in.
func Is(gvk schema.GroupVersionKind) bool { return Type(gvk) != nil }
