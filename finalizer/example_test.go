package finalizer_test

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/internal/sample"
)

// say returns a function that prints what it is and the finalizers that it runs under.
func say(what string) func(context.Context, *sample.Widget) (reconcile.Result, error) {
	return func(_ context.Context, widget *sample.Widget) (reconcile.Result, error) {
		fmt.Println(what, widget.Finalizers)
		return reconcile.Result{}, nil
	}
}

// live reconciles the widget, deletes it, and reconciles it again.
func live(c client.Client, widget *sample.Widget, body func(context.Context, *sample.Widget) (reconcile.Result, error)) {
	ctx, key := context.Background(), client.ObjectKeyFromObject(widget)
	_, _ = body(ctx, widget)
	_ = c.Delete(ctx, widget)
	_ = c.Get(ctx, key, widget)
	_, _ = body(ctx, widget)
	fmt.Println(c.Get(ctx, key, widget))
}

func ExampleWrap() {
	c, widget := sample.Client() // in an operator, mgr.GetClient()
	wrapped := finalizer.Wrap(c, "example.com/volume", say("create the volume"), say("delete the volume"))
	live(c, widget, wrapped)
	// Output:
	// create the volume [example.com/volume]
	// delete the volume [example.com/volume]
	// widgets.example.com "demo" not found
}

func ExampleOptions() {
	c, widget := sample.Client()
	createBoth, deleteDNS, deleteVolume := say("create both"), say("delete the DNS record"), say("delete the volume")
	wrapped := finalizer.Wrap(c, "example.com/dns", createBoth, deleteDNS, finalizer.Options[*sample.Widget]{
		OldNames: []string{"dns.finalizers.example.com"},
		Then:     []finalizer.Step[*sample.Widget]{{Name: "example.com/volume", Cleanup: deleteVolume}},
	})
	live(c, widget, wrapped)
	// Output:
	// create both [example.com/dns example.com/volume]
	// delete the DNS record [example.com/dns example.com/volume]
	// delete the volume [example.com/volume]
	// widgets.example.com "demo" not found
}

func ExampleEnsure() {
	c, widget := sample.Client()
	err := finalizer.Ensure(context.Background(), c, widget, "example.com/in-use")
	fmt.Println(widget.Finalizers, err)
	err = finalizer.Remove(context.Background(), c, widget, "example.com/in-use")
	fmt.Println(widget.Finalizers, err)
	// Output:
	// [example.com/in-use] <nil>
	// [] <nil>
}

func ExampleOptions_addWhen() {
	c, widget := sample.Client()
	sync, deleteDNS := say("reconcile"), say("delete the DNS record")
	wrapped := finalizer.Wrap(c, "example.com/dns", sync, deleteDNS, finalizer.Options[*sample.Widget]{
		AddWhen: func(w *sample.Widget) bool { return w.Labels["example.com/public"] == "true" },
	})
	_, _ = wrapped(context.Background(), widget)
	widget.Labels = map[string]string{"example.com/public": "true"}
	_ = c.Update(context.Background(), widget)
	live(c, widget, wrapped)
	// Output:
	// reconcile []
	// reconcile [example.com/dns]
	// delete the DNS record [example.com/dns]
	// widgets.example.com "demo" not found
}
