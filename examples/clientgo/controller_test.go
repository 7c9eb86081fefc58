package clientgo

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/examples/internal/rig"
	v1 "github.com/statusguard/statusguard/examples/quickstart/api/v1"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/cluster"
)

// volumes answers as it is told to, and counts the calls since then.
type volumes struct {
	answer         atomic.Pointer[error]
	calls, deleted atomic.Int64
}

func (v *volumes) answers(err error) {
	v.answer.Store(&err)
	v.calls.Store(0)
}

func (v *volumes) Ensure(context.Context, string, int) error {
	v.calls.Add(1)
	return *v.answer.Load()
}

func (v *volumes) Delete(context.Context, string) error {
	v.deleted.Add(1)
	return nil
}

// start runs the controller on a server of its own, until the test ends.
func start(t *testing.T, outside Volumes) client.Client {
	server, err := cluster.Start(t.Context())
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, server.Stop()) })
	scheme := runtime.NewScheme()
	rig.Must(t, errors.Join(v1.AddToScheme(scheme), server.InstallCRDFiles(t.Context(), "../quickstart/crd")))
	c, err := client.NewWithWatch(server.Config, client.Options{Scheme: scheme})
	rig.Must(t, err)

	informer := cache.NewSharedIndexInformer(&cache.ListWatch{ // in an operator, a generated one
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list := &v1.WidgetList{}
			return list, c.List(ctx, list, &client.ListOptions{Raw: &options})
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return c.Watch(ctx, &v1.WidgetList{}, &client.ListOptions{Raw: &options})
		},
	}, &v1.Widget{}, 0, cache.Indexers{})
	controller, err := New(server.Config, scheme, informer, outside)
	rig.Must(t, err)
	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(t.Context()) })
	running.Go(func() { controller.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return c
}

func TestEachOutcomeReachesTheStatusAndTheQueue(t *testing.T) {
	outside, widget := &volumes{}, &v1.Widget{ObjectMeta: rig.Named("demo")}
	outside.answers(nil)
	c := start(t, outside)
	rig.Must(t, c.Create(t.Context(), widget))
	until := func(what string, done func() bool) {
		t.Helper()
		if wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil }) != nil {
			t.Fatalf("no %s after %d calls: %+v", what, outside.calls.Load(), widget.Status)
		}
	}
	// More calls than events can explain show that the queue has brought the object back.
	const retried = 7
	for _, step := range []struct {
		answer error
		reason string
		calls  int64
	}{
		{status.Waiting("Creating", "the volume is being created", 10*time.Millisecond), "Creating", retried},
		{errors.New("the cloud is down"), status.ReasonFailed, retried},
		{nil, conditions.ReasonSatisfied, 1},
		{reconcile.TerminalError(status.Failure("TooLarge", "no volume is that large", nil)), "TooLarge", 1},
	} {
		outside.answers(step.answer)
		rig.Edit(t, c, widget, func() { widget.Spec.Size++ })
		until(step.reason, func() bool {
			rig.Must(t, rig.Has(t.Context(), c, widget))
			ready := conditions.Get(widget, "Ready")
			return ready.Freshness == conditions.Fresh && ready.Stored.Reason == step.reason && outside.calls.Load() >= step.calls
		})
	}
	if time.Sleep(time.Second); outside.calls.Load() >= retried {
		t.Errorf("a terminal error was retried: %d calls", outside.calls.Load())
	}

	rig.Must(t, c.Delete(t.Context(), widget))
	until("deletion", func() bool { return rig.Gone(t.Context(), c, widget) == nil && outside.deleted.Load() > 0 })
}
