package bench

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// own is a Widget with any condition type, no accessors, and a list and a map of structs.
type own[C any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              v1.Spec `json:"spec,omitempty"`
	Status            struct {
		ObservedGeneration int64 `json:"observedGeneration,omitempty"`
		Conditions         []C   `json:"conditions,omitempty"`
		Volumes
	} `json:"status,omitzero"`
}

// Volumes is exported, as an embedded struct must be for go-cmp.
type Volumes struct {
	List []volume          `json:"list,omitempty"`
	Map  map[string]volume `json:"map,omitempty"`
}

type volume struct {
	ID   string `json:"id"`
	Zone string `json:"zone,omitempty"`
}

// classicCondition has no observedGeneration.
type classicCondition struct {
	Type               string      `json:"type"`
	Status             string      `json:"status"`
	LastTransitionTime metav1.Time `json:"lastTransitionTime"`
	Reason             string      `json:"reason"`
	Message            string      `json:"message"`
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

func (o *own[C]) DeepCopyObject() runtime.Object {
	out := *o
	o.DeepCopyInto(&out.ObjectMeta)
	o.Spec.DeepCopyInto(&out.Spec)
	out.unshareStatus()
	return &out
}

func (o *own[C]) unshareStatus() {
	s := &o.Status
	s.Conditions, s.List, s.Map = slices.Clone(s.Conditions), slices.Clone(s.List), maps.Clone(s.Map)
}

func (o *own[C]) readFrom(stored client.Object) {
	*o = *stored.(*own[C])
	o.unshareStatus()
}

func (o *own[C]) setVolumes(v Volumes) { o.Status.Volumes = v }

func newOwn() client.Object { return &own[ownCondition]{} }

func ownScheme[C any]() *runtime.Scheme {
	types := runtime.NewScheme()
	types.AddKnownTypeWithName(v1.GroupVersion.WithKind("Widget"), &own[C]{})
	metav1.AddToGroupVersion(types, v1.GroupVersion)
	return types
}
