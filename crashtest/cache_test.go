package crashtest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

func TestTheCacheHoldsWhatItsOptionsSay(t *testing.T) {
	ours := labels.Set{"app": "ours"}
	secrets := func(by cache.ByObject) map[client.Object]cache.ByObject {
		return map[client.Object]cache.ByObject{&corev1.Secret{}: by}
	}
	for name, c := range map[string]struct {
		options cache.Options
		want    string
	}{
		"none":           {cache.Options{}, "[default/a:1 default/b:1 other/c:1]"},
		"labels":         {cache.Options{ByObject: secrets(cache.ByObject{Label: ours.AsSelector()})}, "[default/a:1 other/c:1]"},
		"fields":         {cache.Options{ByObject: secrets(cache.ByObject{Field: fields.OneTermEqualSelector("metadata.name", "b")})}, "[default/b:1]"},
		"default labels": {cache.Options{DefaultLabelSelector: ours.AsSelector()}, "[default/a:1 other/c:1]"},
		"a kind's own labels": {
			cache.Options{DefaultLabelSelector: ours.AsSelector(), ByObject: secrets(cache.ByObject{Label: labels.Everything()})},
			"[default/a:1 default/b:1 other/c:1]",
		},
		"namespaces": {cache.Options{DefaultNamespaces: map[string]cache.Config{"default": {}}}, "[default/a:1 default/b:1]"},
		"a namespace's own labels": {
			cache.Options{ByObject: secrets(cache.ByObject{Namespaces: map[string]cache.Config{"default": {LabelSelector: ours.AsSelector()}, cache.AllNamespaces: {}}})},
			"[default/a:1 other/c:1]",
		},
		"a transform": {cache.Options{ByObject: secrets(cache.ByObject{Transform: func(obj any) (any, error) {
			obj.(*corev1.Secret).Data = nil
			return obj, nil
		}})}, "[default/a:0 default/b:0 other/c:0]"},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			s := withSetup(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
				var list corev1.SecretList
				err := c.List(ctx, &list)
				got = nil
				for _, secret := range list.Items {
					got = append(got, fmt.Sprintf("%s/%s:%d", secret.Namespace, secret.Name, len(secret.Data)))
				}
				return twinReport(ctx, c, w, err)
			}).setup)
			s.Cache, s.Replay = c.options, "clean"
			s.Objects[0].SetLabels(ours)
			for _, meta := range []metav1.ObjectMeta{{Namespace: "default", Name: "a", Labels: ours}, named("b"), {Namespace: "other", Name: "c", Labels: ours}} {
				s.Objects = append(s.Objects, &corev1.Secret{ObjectMeta: meta, StringData: map[string]string{"key": "value"}})
			}
			crashtest.Run(t, s)
			if slices.Sort(got); fmt.Sprint(got) != c.want {
				t.Errorf("got %v, want %s", got, c.want)
			}
		})
	}
}

func TestAChildThatTheSelectorMissesIsNeverFound(t *testing.T) {
	twinPair{func(fixed bool) twinOperator {
		o := twinOperator{owns: []client.Object{&corev1.ConfigMap{}}}
		o.Cache.ByObject = map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {Label: labels.Set{"app": "ours"}.AsSelector()}}
		o.pass = func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			child := &corev1.ConfigMap{ObjectMeta: named(w.Name)}
			if fixed {
				child.Labels = map[string]string{"app": "ours"}
			}
			if c.Get(ctx, client.ObjectKeyFromObject(child), child) == nil {
				return becomesReady(ctx, c, w)
			}
			return done(errors.Join(createOwned(ctx, c, w, child), setReady(ctx, c, w, false)))
		}
		return o
	}, crashtest.Unready, "clean", "never becomes True"}.differs(t)
}

func TestAResyncMakesUpForAMissingWatch(t *testing.T) {
	s := withSetup(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		return twinReport(ctx, c, w, ensureMap(ctx, c, w, w.Name, "set"))
	}).setup)
	s.Steps, s.Skip = []crashtest.Step{crashtest.Delete(&corev1.ConfigMap{ObjectMeta: named("a")})}, only(crashtest.Crashes)
	mustFail(t, s, crashtest.LostWakeUp)
	s.Cache.SyncPeriod = ptr.To(10 * time.Hour)
	crashtest.Run(t, s)
}

func TestMistakesInTheCachesOptionsAreNamed(t *testing.T) {
	for want, options := range map[string]cache.Options{
		"is not namespaced":               {ByObject: map[client.Object]cache.ByObject{&corev1.Node{}: {Namespaces: map[string]cache.Config{"default": {}}}}},
		"two entries":                     {ByObject: map[client.Object]cache.ByObject{&corev1.Secret{}: {}, &corev1.Secret{}: {}}},
		"would refuse the selector":       {DefaultFieldSelector: fields.OneTermEqualSelector("spec.size", "1")},
		"the transform in Scenario.Cache": {DefaultTransform: func(any) (any, error) { return nil, errors.New("broken") }},
		"it returns no object":            {DefaultTransform: func(any) (any, error) { return nil, nil }},
		"it panics":                       {DefaultTransform: func(obj any) (any, error) { return obj.(*corev1.Pod), nil }},
		"is not cached":                   {ReaderFailOnMissingInformer: true},
		"unknown namespace for the cache": {ByObject: map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {Namespaces: map[string]cache.Config{"other": {}}}}},
	} {
		s := withSetup(body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
			return done(ensureMap(ctx, c, w, w.Name, "set"))
		}).setup)
		s.Cache, s.Skip = options, only(crashtest.Crashes)
		_, err := crashtest.Explore(t.Context(), s)
		wantText(t, fmt.Sprint(err), want)
	}
}

func TestAnEventReplacesARequeueOnlyInAPriorityQueue(t *testing.T) {
	for _, priorities := range []bool{true, false} {
		s := withSetup(func(mgr manager.Manager) error {
			return forWidgets(mgr).WithOptions(controller.Options{UsePriorityQueue: &priorities}).
				Complete(body(func(_ context.Context, _ client.Client, w *Widget) (reconcile.Result, error) {
					if w.Spec.Size == 1 {
						return reconcile.Result{RequeueAfter: time.Hour}, nil
					}
					return done(nil)
				}).on(mgr))
		})
		s.Steps, s.Replay = []crashtest.Step{twinResize(2)}, "clean"
		s.Steps[0].After = 10 * time.Minute
		if timeline := crashtest.Run(t, s).Timeline; strings.Contains(timeline, "1h0m0s  widget(default/a) runs") == priorities {
			t.Errorf("with UsePriorityQueue %v:\n%s", priorities, timeline)
		}
	}
}
