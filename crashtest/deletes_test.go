package crashtest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

func TestDestructiveDeleteAfterAnyFailedUpdate(t *testing.T) {
	twinPair{replacedOnAnyError, crashtest.DestructiveDelete, "", "deleted ConfigMap default/a"}.differs(t)
}

func TestDestructiveDeleteAfterEachRestart(t *testing.T) {
	twinPair{appliedSizeInMemory, crashtest.DestructiveDelete, "crash-", "deleted Pod default/a"}.differs(t)
}

func deleteThatCopy(ctx context.Context, c client.Client, obj client.Object) error {
	return client.IgnoreNotFound(c.Delete(ctx, obj, client.Preconditions{UID: ptr.To(obj.GetUID())}))
}

// replacedOnAnyError takes every refused update for a change to an immutable field.
func replacedOnAnyError(fixed bool) twinOperator {
	o := twinOperator{owns: []client.Object{&corev1.ConfigMap{}}}
	o.Steps = []crashtest.Step{twinResize(2)}
	o.pass = func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		config := &corev1.ConfigMap{ObjectMeta: named(w.Name)}
		_, err := controllerutil.CreateOrUpdate(ctx, c, config, func() error {
			config.Data = map[string]string{"size": fmt.Sprint(w.Spec.Size)}
			return controllerutil.SetControllerReference(w, config, c.Scheme())
		})
		if err != nil && config.UID != "" && (!fixed || apierrors.IsInvalid(err)) {
			err = errors.Join(err, deleteThatCopy(ctx, c, config))
		}
		return twinReport(ctx, c, w, err)
	}
	return o
}

// appliedSizeInMemory replaces its Pod when the size differs from the one that it last applied, which a restart
// makes it forget. The twin reads that from the Pod.
func appliedSizeInMemory(fixed bool) twinOperator {
	o := twinOperator{owns: []client.Object{&corev1.Pod{}}}
	o.Uncached = []client.Object{&Widget{}}
	o.start = func() body {
		var applied string
		return func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			size := fmt.Sprint(w.Spec.Size)
			pod := &corev1.Pod{}
			err := c.Get(ctx, client.ObjectKeyFromObject(w), pod)
			if fixed {
				applied = pod.Labels["size"]
			}
			switch {
			case apierrors.IsNotFound(err):
				pod = &corev1.Pod{ObjectMeta: named(w.Name), Spec: twinPodSpec(corev1.RestartPolicyAlways)}
				pod.Labels, applied = map[string]string{"size": size}, size
				err = createOwned(ctx, c, w, pod)
			case err == nil && applied != size:
				return done(errors.Join(deleteThatCopy(ctx, c, pod), twinNotReady(ctx, c, w, "Replacing")))
			}
			return twinReport(ctx, c, w, err)
		}
	}
	return o
}

func TestRightfulDeletesAreNotCalledDestructive(t *testing.T) {
	for name, build := range map[string]func() twinOperator{
		"a Pod is replaced for a new spec, and again for the old one": func() twinOperator {
			o := appliedSizeInMemory(true)
			o.Steps = []crashtest.Step{twinResize(2), twinResize(1)}
			return o
		},
		"a finalizer removes a copy that has no owner": unownedCopyRemoved,
		"a repeatable lock is dropped after each pass": lockDroppedAfterEachPass,
	} {
		t.Run(name, func(t *testing.T) { twinPassesWithFewPairs(t, build().withSetup()) })
	}
}

func unownedCopyRemoved() twinOperator {
	var o twinOperator
	o.Uncached = []client.Object{&Widget{}}
	o.Steps = []crashtest.Step{crashtest.Delete(widget())}
	o.pass = func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		exported := &corev1.ConfigMap{ObjectMeta: named(w.Name)}
		exported.Namespace = "kube-public"
		if w.DeletionTimestamp.IsZero() {
			if err := twinHold(ctx, c, w); err != nil {
				return done(err)
			}
			return twinReport(ctx, c, w, client.IgnoreAlreadyExists(c.Create(ctx, exported)))
		}
		if err := c.Delete(ctx, exported); client.IgnoreNotFound(err) != nil {
			return twinReport(ctx, c, w, err)
		}
		return done(twinRelease(ctx, c, w))
	}
	return o
}

func lockDroppedAfterEachPass() twinOperator {
	var o twinOperator
	o.Repeatable = []client.Object{&coordinationv1.Lease{}}
	o.pass = func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		lock := &coordinationv1.Lease{ObjectMeta: named(w.Name)}
		if err := createOwned(ctx, c, w, lock); err != nil {
			return twinReport(ctx, c, w, err)
		}
		err := createOwned(ctx, c, w, &corev1.ConfigMap{ObjectMeta: named(w.Name)})
		return twinReport(ctx, c, w, errors.Join(err, client.IgnoreNotFound(c.Delete(ctx, lock))))
	}
	return o
}

func TestDestructiveDeleteOfAClusterScopedChild(t *testing.T) {
	s := withSetup(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		if len(w.Status.Conditions) > 0 {
			return done(nil)
		}
		volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "v"}}
		volume.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Widget", Name: w.Name, UID: w.UID}}
		return done(errors.Join(client.IgnoreNotFound(c.Delete(ctx, volume)), c.Create(ctx, volume), setReady(ctx, c, w, true)))
	}).setup)
	s.Skip = only(crashtest.Crashes)
	mustFail(t, s, crashtest.DestructiveDelete, "PersistentVolume v")
}
