package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/examples/internal/rig"
	v1 "github.com/statusguard/statusguard/examples/quickstart/api/v1"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/cluster"
)

// unguarded is the usual reconciler: it does the work, and then updates the status.
type unguarded struct {
	client client.Client
	*WidgetReconciler
}

func (r unguarded) Reconcile(ctx context.Context, widget *v1.Widget) (ctrl.Result, error) {
	if result, err := r.reconcile(ctx, widget); err != nil {
		return result, err
	}
	meta.SetStatusCondition(&widget.Status.Conditions, metav1.Condition{
		Type: "Ready", Status: metav1.ConditionTrue, Reason: "Created", Message: "the volume exists",
	})
	return ctrl.Result{}, r.client.Status().Update(ctx, widget)
}

func TestTheReadmeShowsWhatAFailingWidgetStores(t *testing.T) {
	ctx := t.Context()
	server, err := cluster.Start(ctx)
	rig.Must(t, err)
	defer server.Stop() //nolint:errcheck // the cluster's own test covers it
	rig.Must(t, server.InstallCRDFiles(ctx, "crd"))
	c, err := client.New(server.Config, client.Options{Scheme: newScheme()})
	rig.Must(t, err)
	readme, err := os.ReadFile("../../README.md")
	rig.Must(t, err)

	volumes := cloud(t.TempDir())
	r := &WidgetReconciler{Volumes: volumes}
	guard, err := status.NewGuard(c, status.Options[*v1.Widget]{Conditions: conditions.NewSet("Ready", conditions.Positive("Provisioned"))})
	rig.Must(t, err)

	for title, operator := range map[string]reconcile.Reconciler{
		"Without the guard": reconcile.AsReconciler(c, unguarded{c, r}),
		"With the guard":    guard.Wrap(r.reconcile),
	} {
		widget := &v1.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "demo-"}, Spec: v1.WidgetSpec{Size: 1}}
		rig.Must(t, volumes.unset(outage))
		rig.Must(t, c.Create(ctx, widget))
		request := ctrl.Request{NamespacedName: client.ObjectKeyFromObject(widget)}
		_, err := operator.Reconcile(ctx, request)
		rig.Must(t, err)

		rig.Must(t, volumes.set(outage))
		rig.Must(t, c.Patch(ctx, widget, client.RawPatch(client.Merge.Type(), []byte(`{"spec":{"size":2}}`))))
		if _, err := operator.Reconcile(ctx, request); err == nil {
			t.Fatalf("%s, the resize did not fail", title)
		}

		rig.Must(t, c.Get(ctx, request.NamespacedName, widget))
		ready := conditions.Get(widget, "Ready").Stored
		row := fmt.Sprintf("| %s | `%s` | `%s` | %s |", title, ready.Status, ready.Reason, ready.Message)
		if !strings.Contains(string(readme), row) {
			t.Errorf("README.md lacks the row\n%s", row)
		}
	}
}
