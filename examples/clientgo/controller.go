// Package clientgo is a controller that has an informer and a work queue, and no manager.
package clientgo

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/listers"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	v1 "github.com/statusguard/statusguard/examples/quickstart/api/v1"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
)

// Volumes is the outside system. Both calls are safe to repeat.
type Volumes interface {
	Ensure(ctx context.Context, id string, size int) error
	Delete(ctx context.Context, id string) error
}

// Controller keeps one volume for each Widget.
type Controller struct {
	volumes Volumes
	lister  listers.ResourceIndexer[*v1.Widget]
	synced  cache.InformerSynced
	queue   workqueue.TypedRateLimitingInterface[cache.ObjectName]

	guard    *status.Guard[*v1.Widget]
	function func(context.Context, *v1.Widget) (reconcile.Result, error)
}

// New returns a controller for the Widgets of an informer, which the caller runs.
func New(config *rest.Config, scheme *runtime.Scheme, informer cache.SharedIndexInformer, volumes Volumes) (*Controller, error) {
	// This client has no cache, and starts nothing.
	writer, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	guard, err := status.NewGuard(writer, status.Options[*v1.Widget]{
		Conditions: conditions.NewSet("Ready", conditions.Positive("Provisioned")),
	})
	if err != nil {
		return nil, err
	}
	c := &Controller{
		volumes: volumes, guard: guard, synced: informer.HasSynced,
		lister: listers.New[*v1.Widget](informer.GetIndexer(), schema.GroupResource{Resource: "widgets"}),
		queue:  workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[cache.ObjectName]()),
	}
	c.function = finalizer.Wrap(writer, "example.com/widget", c.reconcile, c.cleanup)
	enqueue := func(obj any) { c.queue.Add(cache.MetaObjectToName(obj.(*v1.Widget))) }
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, obj any) { enqueue(obj) }})
	return c, err
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	context.AfterFunc(ctx, c.queue.ShutDown)
	if !cache.WaitForCacheSync(ctx.Done(), c.synced) {
		return
	}
	for name, stopped := c.queue.Get(); !stopped && ctx.Err() == nil; name, stopped = c.queue.Get() {
		c.process(ctx, name)
	}
}

func (c *Controller) process(ctx context.Context, name cache.ObjectName) {
	defer c.queue.Done(name)
	result, err := c.sync(ctx, name)
	if err != nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Could not reconcile", "widget", name)
	}
	if err != nil && !errors.Is(err, reconcile.TerminalError(nil)) {
		c.queue.AddRateLimited(name)
		return
	}
	c.queue.Forget(name)
	if result.RequeueAfter > 0 {
		c.queue.AddAfter(name, result.RequeueAfter)
	}
}

func (c *Controller) sync(ctx context.Context, name cache.ObjectName) (reconcile.Result, error) {
	widget, err := listers.NewNamespaced(c.lister, name.Namespace).Get(name.Name)
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return c.guard.Run(ctx, widget.DeepCopy(), c.function)
}

func (c *Controller) reconcile(ctx context.Context, widget *v1.Widget) (reconcile.Result, error) {
	if err := c.volumes.Ensure(ctx, string(widget.UID), widget.Spec.Size); err != nil {
		return reconcile.Result{}, err
	}
	conditions.MarkTrue(widget, "Provisioned", "Created", "the volume exists")
	return reconcile.Result{}, nil
}

func (c *Controller) cleanup(ctx context.Context, widget *v1.Widget) (reconcile.Result, error) {
	return reconcile.Result{}, c.volumes.Delete(ctx, string(widget.UID))
}
