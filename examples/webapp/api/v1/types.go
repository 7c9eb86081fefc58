// Package v1 is the API of the webapp example.
//
// +kubebuilder:object:generate=true
// +groupName=webapp.statusguard.dev
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// AddToScheme registers these types.
func AddToScheme(scheme *runtime.Scheme) error {
	version := schema.GroupVersion{Group: "webapp.statusguard.dev", Version: "v1"}
	scheme.AddKnownTypes(version, &WebApp{}, &WebAppList{})
	metav1.AddToGroupVersion(scheme, version)
	return nil
}

// WebApp is a web server with a database and a DNS name. Its settings come from the Secret of the same name.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,30}[a-z0-9])?$')",message="the name must be a DNS label of at most 32 characters, since it also names a Service and Jobs"
type WebApp struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec WebAppSpec `json:"spec"`
	// The default keeps a new WebApp in progress until the operator first runs.
	// +kubebuilder:default={"observedGeneration":-1}
	Status WebAppStatus `json:"status,omitzero"`
}

// WebAppSpec is the desired state of a WebApp.
type WebAppSpec struct {
	// Repository has the images server and migrate.
	// +kubebuilder:validation:MinLength=1
	Repository string `json:"repository"`
	// Version is the tag of both images.
	// +kubebuilder:validation:MaxLength=20
	// +kubebuilder:validation:Pattern=`^[a-z0-9]+([-.][a-z0-9]+)*$`
	Version string `json:"version"`
	// +kubebuilder:validation:Minimum=0
	Replicas int32 `json:"replicas"`
}

// WebAppStatus has the conditions Ready, Configured, Migrated, RolledOut and Exposed.
type WebAppStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// WebAppList is a list of WebApps.
//
// +kubebuilder:object:root=true
type WebAppList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []WebApp `json:"items"`
}
