package gateway_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/statusguard/statusguard/crashtest"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/core/rig"
)

// race has two controllers on one route. They hear only of new specs, so neither would put back what it has lost.
func race(reconciler func(c client.Client, controller, prefix string) (reconcile.Reconciler, error)) crashtest.Scenario {
	shop := routeTo("a1", "b1")
	return crashtest.Scenario{
		Scheme: rig.Scheme, CRDFiles: crdFiles[:1], Objects: []client.Object{shop},
		Setup: func(mgr manager.Manager) error {
			for i, controller := range []string{ours, theirs} {
				prefix := []string{"a", "b"}[i]
				r, err := reconciler(mgr.GetClient(), controller, prefix)
				if err == nil {
					err = builder.ControllerManagedBy(mgr).Named(prefix).For(shop, builder.WithPredicates(predicate.GenerationChangedPredicate{})).Complete(r)
				}
				if err != nil {
					return err
				}
			}
			return nil
		},
		Steps:      []crashtest.Step{crashtest.Edit(shop, func(r route) { r.Spec = routeTo("a2", "b1", "b2").Spec })},
		Invariants: []crashtest.Invariant{crashtest.InvariantFunc(noEntryIsLost)},
		Normalize: func(u *unstructured.Unstructured) { // whoever comes first is first in the list
			if entries, found, _ := unstructured.NestedFieldNoCopy(u.Object, "status", "parents"); found {
				name := func(entry any) string { return fmt.Sprint(entry.(map[string]any)["parentRef"]) }
				slices.SortFunc(entries.([]any), func(a, b any) int { return strings.Compare(name(a), name(b)) })
			}
		},
		Expect: func(ctx context.Context, c client.Reader) error {
			got := &gatewayv1.HTTPRoute{}
			if err := c.Get(ctx, client.ObjectKeyFromObject(shop), got); err != nil {
				return err
			}
			slices.SortFunc(got.Status.Parents, func(a, b gatewayv1.RouteParentStatus) int {
				return strings.Compare(string(a.ParentRef.Name), string(b.ParentRef.Name))
			})
			if show(got) != attached("a2", ours, 2)+attached("b1", theirs, 2)+attached("b2", theirs, 2) {
				return fmt.Errorf("the route has %s", show(got))
			}
			return nil
		},
	}
}

func noEntryIsLost(_ context.Context, s *crashtest.State) error {
	var versions [2]gatewayv1.HTTPRoute
	before, after := s.Written()
	for i, u := range []*unstructured.Unstructured{before, after} {
		if u == nil {
			return nil
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &versions[i]); err != nil {
			return err
		}
	}
	for _, ref := range versions[1].Spec.ParentRefs {
		has := func(entry gatewayv1.RouteParentStatus) bool { return entry.ParentRef.Name == ref.Name }
		if slices.ContainsFunc(versions[0].Status.Parents, has) && !slices.ContainsFunc(versions[1].Status.Parents, has) {
			return fmt.Errorf("the entry for %s is lost", ref.Name)
		}
	}
	return nil
}

func TestTwoControllersRaceOnOneRouteAndNeitherLosesAnEntry(t *testing.T) {
	crashtest.Run(t, race(func(c client.Client, controller, prefix string) (reconcile.Reconciler, error) {
		guard, err := status.NewGuard(c, optionsOf(controller))
		return guard.Wrap(rig.Does(attaches(prefix, nil))), err
	}))
}

// unlocked writes the list that it has worked out with no lock, as a merge patch does.
type unlocked struct{ client.Client }

func (c unlocked) Status() client.SubResourceWriter { return unlockedStatus{c.Client.Status()} }

type unlockedStatus struct{ client.SubResourceWriter }

func (w unlockedStatus) Patch(ctx context.Context, obj client.Object, patch client.Patch, options ...client.SubResourcePatchOption) error {
	data, err := patch.Data(obj)
	if err != nil {
		return err
	}
	return w.SubResourceWriter.Patch(ctx, obj, client.RawPatch(patch.Type(), []byte(strings.Replace(string(data), `"metadata":{"resourceVersion"`, `"ignored":{"resourceVersion"`, 1))), options...)
}

func TestTheRaceIsCloseEnoughToLoseAnEntryWithoutTheLock(t *testing.T) {
	scenario := race(func(c client.Client, controller, prefix string) (reconcile.Reconciler, error) {
		guard, err := status.NewGuard(unlocked{c}, optionsOf(controller))
		return guard.Wrap(rig.Does(attaches(prefix, nil))), err
	})
	scenario.Skip = crashtest.Pairs | crashtest.StaleRestarts
	if _, err := crashtest.Explore(t.Context(), scenario); err == nil || !strings.Contains(err.Error(), "is lost") {
		t.Errorf("no entry was lost: %v", err)
	}
}
