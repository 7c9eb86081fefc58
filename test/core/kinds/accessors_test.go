package kinds_test

import (
	"context"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/statusguard/statusguard/internal/fields/shapes"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/core/rig"
)

type pointerList struct {
	shapes.Kind[[]*metav1.Condition]
}

func (k *pointerList) GetConditions() (list []metav1.Condition) {
	for _, c := range k.Status.Conditions {
		list = append(list, *c)
	}
	return list
}

func (k *pointerList) SetConditions(list []metav1.Condition) {
	k.Status.Conditions = nil
	for _, c := range list {
		k.Status.Conditions = append(k.Status.Conditions, &c)
	}
}

func (k *pointerList) DeepCopyObject() runtime.Object {
	return &pointerList{*k.Kind.DeepCopyObject().(*shapes.Kind[[]*metav1.Condition])}
}

func TestAccessorsOverAListOfPointers(t *testing.T) {
	for _, name := range []string{"plain", "flush", "update"} {
		t.Run(name, func(t *testing.T) {
			o := rig.NewOwn[*pointerList](t, func(*rig.SchemaProps) {})
			o.Must(o.Reconcile(rig.Mark))
			err := o.Reconcile(func(ctx context.Context, obj *pointerList) error {
				switch obj.Status.Phase = "Working"; name {
				case "flush":
					return status.Flush(ctx)
				case "update":
					o.Must(o.Client.Update(ctx, obj))
					return rig.ErrBoom
				}
				return nil
			})
			if name == "update" {
				o.Equal("failed", err != nil, true)
				o.WantNotReady(o.Raw)
			} else {
				o.Must(err)
			}
		})
	}
}
