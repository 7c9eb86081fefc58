// Package v1 is the API of the legacy example.
//
// +kubebuilder:object:generate=true
// +groupName=legacy.statusguard.dev
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// AddToScheme registers these types.
func AddToScheme(scheme *runtime.Scheme) error {
	version := schema.GroupVersion{Group: "legacy.statusguard.dev", Version: "v1"}
	scheme.AddKnownTypes(version, &Bucket{}, &BucketList{})
	metav1.AddToGroupVersion(scheme, version)
	return nil
}

// Bucket is a bucket in an object store outside the cluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=.status.phase
type Bucket struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   BucketSpec   `json:"spec"`
	Status BucketStatus `json:"status,omitempty"`
}

// BucketSpec is the desired state of a Bucket.
type BucketSpec struct {
	// Region defaults to the operator's own. The operator writes that here, so
	// that the bucket stays where it is if the operator's region changes.
	Region string `json:"region,omitempty"`
	// +kubebuilder:validation:Minimum=1
	QuotaGiB int32 `json:"quotaGiB"`
}

// Phase sums up a Bucket in one word.
//
// +kubebuilder:validation:Enum=Pending;Ready;Failed;Deleting
type Phase string

// The values of [Phase].
const (
	PhasePending  Phase = "Pending"
	PhaseReady    Phase = "Ready"
	PhaseFailed   Phase = "Failed"
	PhaseDeleting Phase = "Deleting"
)

// BucketStatus is the observed state of a Bucket.
type BucketStatus struct {
	ObservedGeneration int64  `json:"observedGeneration,omitempty"`
	Phase              Phase  `json:"phase,omitempty"`
	Endpoint           string `json:"endpoint,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []Condition `json:"conditions,omitempty"`
}

// BucketList is a list of Buckets.
//
// +kubebuilder:object:root=true
type BucketList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Bucket `json:"items"`
}
