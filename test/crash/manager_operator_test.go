package crash

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	v1 "github.com/statusguard/statusguard/test/api/v1"
)

const (
	broadFinalizer = "example.com/part"
	// auditedLabel puts a widget under the second controller, and widgetLabel ties a Global to a widget.
	auditedLabel, widgetLabel = "audited", "widget"
	sourceIndex, ownerIndex   = "source", "owner"
)

// broadOperator is woken in every common way. Whom its own writes wake does not depend on how far its cache lags,
// so a real manager gives the same answer every time.
type broadOperator struct {
	passes  *passLog
	client  client.Client
	live    client.Reader
	notices chan event.GenericEvent
}

func (o *broadOperator) setup(mgr manager.Manager) error {
	*o = broadOperator{passes: o.passes, client: mgr.GetClient(), live: mgr.GetAPIReader(), notices: make(chan event.GenericEvent)}
	// A process that has crashed must not see the next one's client.
	process := *o

	audited, errSelector := predicate.LabelSelectorPredicate(metav1.LabelSelector{MatchLabels: map[string]string{auditedLabel: "true"}})
	audit, errAudit := controller.New("audit", mgr, controller.Options{Reconciler: o.passes.observe("audit", process.audit)})
	if err := errors.Join(errSelector, errAudit); err != nil {
		return err
	}
	return errors.Join(
		mgr.GetFieldIndexer().IndexField(context.Background(), &v1.Widget{}, sourceIndex, func(obj client.Object) []string {
			return []string{obj.(*v1.Widget).Spec.Data["source"]}
		}),
		mgr.GetFieldIndexer().IndexField(context.Background(), &v1.Part{}, ownerIndex, func(obj client.Object) []string {
			if owner := metav1.GetControllerOf(obj); owner != nil {
				return []string{owner.Name}
			}
			return nil
		}),
		builder.ControllerManagedBy(mgr).
			For(&v1.Widget{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
			Owns(&v1.Part{}).
			Watches(&v1.Plain{}, handler.EnqueueRequestsFromMapFunc(process.usersOf)).
			WatchesMetadata(&v1.Global{}, handler.EnqueueRequestsFromMapFunc(labelledWidget)).
			Watches(unstructuredOf("Bare"), &handler.EnqueueRequestForObject{}, builder.WithPredicates(predicate.NewPredicateFuncs(func(obj client.Object) bool {
				_, ok := obj.(*unstructured.Unstructured)
				return ok
			}))).
			Complete(o.passes.observe("widget", process.provide)),
		audit.Watch(source.Kind[client.Object](mgr.GetCache(), &v1.Widget{}, &handler.EnqueueRequestForObject{}, audited)),
		audit.Watch(source.Channel(o.notices, &handler.EnqueueRequestForObject{})),
	)
}

func unstructuredOf(kind string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(v1.GroupVersion.WithKind(kind))
	return u
}

func requestFor(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: "default", Name: name}}
}

func labelledWidget(_ context.Context, obj client.Object) []reconcile.Request {
	if _, ok := obj.(*metav1.PartialObjectMetadata); !ok {
		return nil
	}
	return []reconcile.Request{requestFor(obj.GetLabels()[widgetLabel])}
}

func (o *broadOperator) usersOf(ctx context.Context, plain client.Object) (requests []reconcile.Request) {
	if isSentinel(plain.GetName()) {
		return []reconcile.Request{requestFor(plain.GetName())}
	}
	var users v1.WidgetList
	if err := o.client.List(ctx, &users, client.MatchingFields{sourceIndex: plain.GetName()}); err != nil {
		return []reconcile.Request{requestFor(err.Error())}
	}
	for _, w := range users.Items {
		requests = append(requests, requestFor(w.Name))
	}
	return requests
}

func (o *broadOperator) notify(ctx context.Context, name string) error {
	select {
	case o.notices <- event.GenericEvent{Object: &v1.Widget{ObjectMeta: named(name)}}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (o *broadOperator) provide(ctx context.Context, key client.ObjectKey) error {
	w := &v1.Widget{}
	if err := o.live.Get(ctx, key, w); err != nil {
		return client.IgnoreNotFound(err)
	}
	part, before := &v1.Part{ObjectMeta: named(w.Name)}, w.DeepCopy()
	if w.DeletionTimestamp != nil {
		if err := o.client.Delete(ctx, part); client.IgnoreNotFound(err) != nil {
			return err
		}
		controllerutil.RemoveFinalizer(w, broadFinalizer)
		return client.IgnoreNotFound(o.client.Patch(ctx, w, client.MergeFrom(before)))
	}
	if controllerutil.AddFinalizer(w, broadFinalizer) {
		if err := o.client.Patch(ctx, w, client.MergeFrom(before)); err != nil {
			return err
		}
	}
	if err := o.ensurePart(ctx, w, part); err != nil {
		return err
	}
	if w.Status.ObservedGeneration != w.Generation {
		if err := o.notify(ctx, "notice-of-"+w.Name); err != nil {
			return err
		}
	}
	return o.report(ctx, w)
}

func (o *broadOperator) ensurePart(ctx context.Context, w *v1.Widget, part *v1.Part) error {
	switch err := o.client.Get(ctx, client.ObjectKeyFromObject(part), part); {
	case apierrors.IsNotFound(err):
		part.Spec.Size = w.Spec.Size
		if err := controllerutil.SetControllerReference(w, part, o.client.Scheme()); err != nil {
			return err
		}
		return client.IgnoreAlreadyExists(o.client.Create(ctx, part))
	case err != nil || part.Spec.Size == w.Spec.Size:
		return err
	}
	before := part.DeepCopy()
	part.Spec.Size = w.Spec.Size
	return o.client.Patch(ctx, part, client.MergeFrom(before))
}

// report stores what each kind of read returns.
func (o *broadOperator) report(ctx context.Context, w *v1.Widget) error {
	plain, bare, parts, globals := &v1.Plain{}, unstructuredOf("Bare"), &v1.PartList{}, &metav1.PartialObjectMetadataList{}
	globals.SetGroupVersionKind(v1.GroupVersion.WithKind("GlobalList"))
	if err := errors.Join(
		client.IgnoreNotFound(o.client.Get(ctx, requestFor(w.Spec.Data["source"]).NamespacedName, plain)),
		client.IgnoreNotFound(o.client.Get(ctx, client.ObjectKeyFromObject(w), bare)),
		o.client.List(ctx, parts, client.MatchingFields{ownerIndex: w.Name}),
		o.client.List(ctx, globals, client.MatchingLabels{widgetLabel: w.Name}),
	); err != nil {
		return err
	}
	before := w.DeepCopy()
	w.Status.ObservedGeneration, w.Status.Members = w.Generation, nil
	w.Status.Details = map[string]string{"source": fmt.Sprint(plain.Spec.Size), "bare": fmt.Sprint(bare.Object["spec"]), "globals": fmt.Sprint(len(globals.Items))}
	for _, part := range parts.Items {
		if part.Name != w.Name {
			w.Status.Members = append(w.Status.Members, part.Name)
		}
	}
	slices.Sort(w.Status.Members)
	return o.client.Status().Patch(ctx, w, client.MergeFrom(before))
}

func (o *broadOperator) audit(ctx context.Context, key client.ObjectKey) error {
	w := &v1.Widget{}
	if err := o.client.Get(ctx, key, w); err != nil || w.Annotations["audited-phase"] == w.Status.Phase {
		return client.IgnoreNotFound(err)
	}
	before := w.DeepCopy()
	metav1.SetMetaDataAnnotation(&w.ObjectMeta, "audited-phase", w.Status.Phase)
	return client.IgnoreNotFound(o.client.Patch(ctx, w, client.MergeFrom(before)))
}
