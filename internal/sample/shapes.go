package sample

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Application has a state field and no conditions.
type Application struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Status            struct {
		ObservedGeneration int64  `json:"observedGeneration,omitempty"`
		State              string `json:"state,omitempty"`
		Message            string `json:"message,omitempty"`
	} `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (a *Application) DeepCopyObject() runtime.Object {
	out := *a
	a.DeepCopyInto(&out.ObjectMeta)
	return &out
}

// Route has conditions for each parent, like an HTTPRoute.
type Route struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		ParentRefs []ParentReference `json:"parentRefs"`
	} `json:"spec"`
	Status struct {
		Parents []ParentStatus `json:"parents"`
	} `json:"status"`
}

// ParentReference names a gateway.
type ParentReference struct {
	Name string `json:"name"`
}

// ParentStatus is what one controller says of one parent.
type ParentStatus struct {
	ParentRef      ParentReference    `json:"parentRef"`
	ControllerName string             `json:"controllerName"`
	Conditions     []metav1.Condition `json:"conditions"`
}

// DeepCopyObject implements runtime.Object.
func (r *Route) DeepCopyObject() runtime.Object {
	out := *r
	r.DeepCopyInto(&out.ObjectMeta)
	out.Spec.ParentRefs, out.Status.Parents = slices.Clone(r.Spec.ParentRefs), slices.Clone(r.Status.Parents)
	for i := range out.Status.Parents {
		out.Status.Parents[i].Conditions = slices.Clone(out.Status.Parents[i].Conditions)
	}
	return &out
}

// ClientWith returns a fake client that holds obj too.
func ClientWith[T client.Object](obj T) (client.Client, T) {
	c, _ := Client()
	obj.SetNamespace("default")
	obj.SetName("demo")
	obj.SetGeneration(1)
	utilruntime.Must(c.Create(context.Background(), obj))
	return c, obj
}
