package soak

import (
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/statusguard/statusguard/test/api/v1"
)

var groupVersion = schema.GroupVersion{Group: "soak.statusguard.dev", Version: "v1"}

// object is a Widget whose conditions have the type C.
type object[C any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              spec            `json:"spec"`
	Status            objectStatus[C] `json:"status,omitzero"`
}

type spec struct {
	Size int32 `json:"size"`
	// Broken is for a spec that must fail for good.
	Broken bool `json:"broken,omitempty"`
}

// fee is the payment that a Widget of this size needs. There is none for zero.
func (s spec) fee() int32 { return s.Size / 2 }

type objectStatus[C any] struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	Conditions         []C   `json:"conditions,omitempty"`
	// Count and LastPart are the result of a resize, and Paid that of a payment.
	Count    int64  `json:"count,omitempty"`
	LastPart string `json:"lastPart,omitempty"`
	Paid     int32  `json:"paid,omitempty"`
	// Details is the other party's.
	Details map[string]string `json:"details,omitempty"`
}

// ownCondition is a condition type from before metav1.Condition: it has named
// strings, a key of its own and no observedGeneration.
type ownCondition struct {
	Type               ownType                `json:"type"`
	Status             metav1.ConditionStatus `json:"status"`
	Severity           string                 `json:"severity,omitempty"`
	LastTransitionTime metav1.Time            `json:"lastTransitionTime"`
	Reason             string                 `json:"reason,omitempty"`
	Message            string                 `json:"message,omitempty"`
}

type ownType string

type objectList[C any] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []object[C] `json:"items"`
}

// Everything outside the operator reads a Widget so, whatever its condition type.
type (
	widget     = object[metav1.Condition]
	widgetList = objectList[metav1.Condition]
)

func (o *object[C]) DeepCopyObject() runtime.Object {
	out := *o
	o.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions, out.Status.Details = slices.Clone(o.Status.Conditions), maps.Clone(o.Status.Details)
	return &out
}

func (l *objectList[C]) DeepCopyObject() runtime.Object {
	out := objectList[C]{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].DeepCopyObject().(*object[C]))
	}
	return &out
}

func newScheme[C any](fullServer bool) *runtime.Scheme {
	scheme := runtime.NewScheme()
	addDeployments(scheme, fullServer)
	scheme.AddKnownTypeWithName(groupVersion.WithKind("Widget"), &object[C]{})
	scheme.AddKnownTypeWithName(groupVersion.WithKind("WidgetList"), &objectList[C]{})
	scheme.AddKnownTypes(v1.GroupVersion, &v1.Part{}, &v1.PartList{})
	scheme.AddKnownTypes(apiextensionsv1.SchemeGroupVersion, &apiextensionsv1.CustomResourceDefinition{})
	for _, version := range []schema.GroupVersion{groupVersion, v1.GroupVersion, apiextensionsv1.SchemeGroupVersion} {
		metav1.AddToGroupVersion(scheme, version)
	}
	return scheme
}
