// Package sample gives the Examples their kinds and an in-memory client.
package sample

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

// Widget is an ordinary custom resource.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Status            WidgetStatus `json:"status,omitempty"`
}

// WidgetStatus is the status of a Widget.
type WidgetStatus struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	Result             string             `json:"result,omitempty"`
	Phase              string             `json:"phase,omitempty"`
}

// DeepCopyObject implements runtime.Object.
func (w *Widget) DeepCopyObject() runtime.Object {
	out := *w
	w.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(w.Status.Conditions)
	return &out
}

// Client returns a fake client that holds one new Widget, and that Widget.
func Client() (client.Client, *Widget) {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	scheme.AddKnownTypes(schema.GroupVersion{Group: "example.com", Version: "v1"}, &Widget{}, &Application{}, &Route{})
	c := fake.NewClientBuilder().WithScheme(scheme).WithStatusSubresource(&Widget{}, &Application{}, &Route{}).Build()
	widget := &Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "demo", UID: "1", Generation: 1}}
	utilruntime.Must(c.Create(context.Background(), widget))
	return c, widget
}

// Stored returns the Widget's stored conditions, on one line.
func Stored(c client.Client) string {
	var widget Widget
	if err := c.Get(context.Background(), client.ObjectKey{Namespace: "default", Name: "demo"}, &widget); err != nil {
		return err.Error()
	}
	var parts []string
	for _, condition := range widget.Status.Conditions {
		parts = append(parts, fmt.Sprintf("%s=%s(%s)", condition.Type, condition.Status, condition.Reason))
	}
	return fmt.Sprint(parts)
}
