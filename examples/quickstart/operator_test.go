package main

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest"
	v1 "github.com/statusguard/statusguard/examples/quickstart/api/v1"
)

// fakeVolumes has the size of each volume. crashtest stops the operator before
// and after each call that changes it.
type fakeVolumes map[string]int

func (f fakeVolumes) Ensure(ctx context.Context, id string, size int) error {
	if f[id] == size {
		return nil
	}
	return crashtest.SideEffect(ctx, crashtest.Effect{Name: "ensure", Key: strconv.Itoa(size)}, func() error { f[id] = size; return nil })
}

func (f fakeVolumes) Delete(ctx context.Context, id string) error {
	if _, exists := f[id]; !exists {
		return nil
	}
	return crashtest.SideEffect(ctx, crashtest.Effect{Name: "delete"}, func() error { delete(f, id); return nil })
}

func TestOperatorSurvivesACrashAtEveryWrite(t *testing.T) {
	volumes := fakeVolumes{}
	widget := &v1.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "demo"}, Spec: v1.WidgetSpec{Size: 1}}
	crashtest.Run(t, crashtest.Scenario{
		Scheme: newScheme(), CRDFiles: []string{"crd"}, Objects: []client.Object{widget},
		Setup:   (&WidgetReconciler{Volumes: volumes}).SetupWithManager,
		Steps:   []crashtest.Step{crashtest.Edit(widget, func(w *v1.Widget) { w.Spec.Size = 2 }), crashtest.Delete(widget)},
		Reset:   func() { clear(volumes) },
		Outside: func() any { return volumes },
		Expect: func(context.Context, client.Reader) error {
			if len(volumes) > 0 {
				return fmt.Errorf("volumes are left behind: %v", volumes)
			}
			return nil
		},
	})
}
