package shapes

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Kind is a custom resource whose conditions are a list of type L.
type Kind[L any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Status            struct {
		ObservedGeneration int64  `json:"observedGeneration,omitempty"`
		Phase              string `json:"phase,omitempty"`
		Conditions         L      `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}

// GetConditions has the accessor's name, and seldom its type.
func (k *Kind[L]) GetConditions() L { return k.Status.Conditions }

// SetConditions has the accessor's name, and seldom its type.
func (k *Kind[L]) SetConditions(list L) { k.Status.Conditions = list }

// DeepCopyObject implements runtime.Object.
func (k *Kind[L]) DeepCopyObject() runtime.Object {
	out := *k
	k.DeepCopyInto(&out.ObjectMeta)
	unshare(reflect.ValueOf(&out.Status).Elem())
	return &out
}

func unshare(v reflect.Value) {
	switch kind := v.Kind(); {
	case !v.CanSet() || v.IsZero():
	case kind == reflect.Pointer:
		copied := reflect.New(v.Type().Elem())
		copied.Elem().Set(v.Elem())
		v.Set(copied)
		unshare(v.Elem())
	case kind == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
		for i := range v.Len() {
			unshare(v.Index(i))
		}
	case kind == reflect.Struct:
		for i := range v.NumField() {
			unshare(v.Field(i))
		}
	}
}

// Converting has accessors that convert to a type with no stamp, and that
// forget the severity of every entry.
type Converting struct{ Kind[[]Classic] }

// GetConditions converts from the kind's own type.
func (k *Converting) GetConditions() (list []metav1.Condition) {
	for _, c := range k.Status.Conditions {
		list = append(list, metav1.Condition{
			Type: string(c.Type), Status: metav1.ConditionStatus(c.Status), Reason: c.Reason, Message: c.Message, LastTransitionTime: c.LastTransitionTime,
		})
	}
	return list
}

// SetConditions builds each entry anew, in the old list's array.
func (k *Converting) SetConditions(list []metav1.Condition) {
	k.Status.Conditions = k.Status.Conditions[:0]
	for _, c := range list {
		k.Status.Conditions = append(k.Status.Conditions, Classic{
			Type: Name(c.Type), Status: Name(c.Status), Reason: c.Reason, Message: c.Message, LastTransitionTime: c.LastTransitionTime,
		})
	}
}

// DeepCopyObject implements runtime.Object.
func (k *Converting) DeepCopyObject() runtime.Object {
	return &Converting{*k.Kind.DeepCopyObject().(*Kind[[]Classic])}
}
