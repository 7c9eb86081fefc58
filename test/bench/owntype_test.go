package bench

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// own is a Widget with a condition type of its own, and no accessors.
type own struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              v1.Spec `json:"spec,omitempty"`
	Status            struct {
		ObservedGeneration int64          `json:"observedGeneration,omitempty"`
		Conditions         []ownCondition `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}

type ownCondition struct {
	Type               string      `json:"type"`
	Status             string      `json:"status"`
	Severity           string      `json:"severity,omitempty"`
	ObservedGeneration int64       `json:"observedGeneration,omitempty"`
	LastTransitionTime metav1.Time `json:"lastTransitionTime"`
	Reason             string      `json:"reason"`
	Message            string      `json:"message"`
}

type ownList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []own `json:"items"`
}

func (o *own) DeepCopyObject() runtime.Object {
	out := *o
	o.DeepCopyInto(&out.ObjectMeta)
	o.Spec.DeepCopyInto(&out.Spec)
	out.Status.Conditions = slices.Clone(o.Status.Conditions)
	return &out
}

func (l *ownList) DeepCopyObject() runtime.Object {
	out := &ownList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].DeepCopyObject().(*own))
	}
	return out
}

func newOwn() client.Object { return &own{} }

func ownScheme() *runtime.Scheme {
	types := runtime.NewScheme()
	types.AddKnownTypeWithName(v1.GroupVersion.WithKind("Widget"), &own{})
	types.AddKnownTypeWithName(v1.GroupVersion.WithKind("WidgetList"), &ownList{})
	metav1.AddToGroupVersion(types, v1.GroupVersion)
	return types
}
