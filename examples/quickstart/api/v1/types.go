// Package v1 is the quickstart's API.
//
// +kubebuilder:object:generate=true
// +groupName=quickstart.statusguard.dev
package v1

//go:generate go tool controller-gen object crd paths=. output:crd:dir=../../crd

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// WidgetSpec is what the user asks for.
type WidgetSpec struct {
	// Size is the size of the volume, in GiB.
	Size int `json:"size"`
}

// WidgetStatus is what the operator reports.
type WidgetStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Widget is backed by a volume in an outside system.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec WidgetSpec `json:"spec"`
	// A new Widget is Unknown and in progress before the operator first runs.
	// The default is from: crdcheck --baseline Ready crd
	// +kubebuilder:default={"conditions":{{"lastTransitionTime":"1970-01-01T00:00:00.000000Z","message":"the controller has not reported on this yet","reason":"Pending","status":"Unknown","type":"Ready"}},"observedGeneration":-1}
	Status WidgetStatus `json:"status,omitzero"`
}

// WidgetList is a list of Widgets.
//
// +kubebuilder:object:root=true
type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Widget `json:"items"`
}

// AddToScheme registers these types.
func AddToScheme(scheme *runtime.Scheme) error {
	version := schema.GroupVersion{Group: "quickstart.statusguard.dev", Version: "v1"}
	scheme.AddKnownTypes(version, &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(scheme, version)
	return nil
}
