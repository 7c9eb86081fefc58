package model

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// object is the operator's Go type, with conditions of type C.
type object[C any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		Size int64 `json:"size"`
	} `json:"spec"`
	Status objectStatus[C] `json:"status,omitzero"`
}

type objectStatus[C any] struct {
	Conditions []C `json:"conditions,omitempty"`
	Fields     `json:",inline"`
}

// Fields are all of the status but its conditions.
type Fields struct {
	ObservedGeneration int64                 `json:"observedGeneration,omitempty"`
	Phase              string                `json:"phase,omitempty"`
	Count              int64                 `json:"count,omitempty"`
	Members            []string              `json:"members,omitempty"`
	Details            map[string]string     `json:"details,omitempty"`
	Volumes            map[string]item       `json:"volumes,omitempty"`
	Shared             map[string]item       `json:"shared,omitempty"`
	Ports              []item                `json:"ports,omitempty"`
	Steps              []item                `json:"steps,omitempty"`
	Leader             *item                 `json:"leader,omitempty"`
	Raw                *runtime.RawExtension `json:"raw,omitempty"`
	Parents            []entry               `json:"parents,omitempty"`
}

type item struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
	Zone  string `json:"zone,omitempty"`  // which a CRD may prune
	Class string `json:"class,omitempty"` // which a CRD may default
}

type entry struct {
	ParentRef      item               `json:"parentRef"`
	ControllerName string             `json:"controllerName"`
	Conditions     []metav1.Condition `json:"conditions"`
}

type stampedCondition struct {
	metav1.Condition `json:",inline"`
	Severity         string `json:"severity,omitempty"`
}

type unstampedCondition struct {
	Type               string      `json:"type"`
	Status             string      `json:"status"`
	Reason             string      `json:"reason"`
	Message            string      `json:"message"`
	LastTransitionTime metav1.Time `json:"lastTransitionTime"`
	Severity           string      `json:"severity,omitempty"`
}

func (o *object[C]) DeepCopyObject() runtime.Object {
	out := *o
	o.DeepCopyInto(&out.ObjectMeta)
	s := &out.Status
	s.Conditions, s.Members, s.Ports, s.Steps = slices.Clone(s.Conditions), slices.Clone(s.Members), slices.Clone(s.Ports), slices.Clone(s.Steps)
	s.Details, s.Volumes, s.Shared, s.Raw = maps.Clone(s.Details), maps.Clone(s.Volumes), maps.Clone(s.Shared), s.Raw.DeepCopy()
	s.Parents = slices.Clone(s.Parents)
	for i := range s.Parents {
		s.Parents[i].Conditions = slices.Clone(s.Parents[i].Conditions)
	}
	if s.Leader != nil {
		s.Leader = new(*s.Leader)
	}
	return &out
}

// typed is an object, whatever the type of its conditions.
type typed interface {
	client.Object
	fields() *Fields
	clearStatus()
	dropStamps()
}

func (o *object[C]) fields() *Fields { return &o.Status.Fields }

func (o *object[C]) clearStatus() { o.Status = objectStatus[C]{} }

func (o *object[C]) dropStamps() {
	o.Status.Conditions = slices.Clone(o.Status.Conditions)
	for i := range o.Status.Conditions {
		switch c := any(&o.Status.Conditions[i]).(type) {
		case *metav1.Condition:
			c.ObservedGeneration = 0
		case *stampedCondition:
			c.ObservedGeneration = 0
		}
	}
}
