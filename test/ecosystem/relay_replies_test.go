package ecosystem

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status/relay"
	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func behind(t *testing.T, webhook admission.Webhook) client.Client {
	return newClient(t, admission.Config(hub.Config, webhook))
}

func wantOrdinaryError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		t.Fatalf("got the error %v, want an ordinary one with %q", err, text)
	}
}

func TestWebhooks404DownstreamIsAFailureAndLeaksNothing(t *testing.T) {
	t.Parallel()
	refusing := func(t *testing.T) widgetLink {
		return linkTo(behind(t, func(*admission.Request) *metav1.Status { return admission.NotFound("w") }))
	}
	t.Run("create", func(t *testing.T) {
		_, err := home.pass(t, newOrigin(t), refusing(t).Sync)
		wantOrdinaryError(t, err, `secrets "w" not found`)
	})
	t.Run("update", func(t *testing.T) {
		w, _ := readyOrigin(t)
		home.resize(t, w, 4)
		w, err := home.pass(t, w, refusing(t).Sync)
		wantOrdinaryError(t, err, `secrets "w" not found`)
		must(t, shows(w, "Ready=False/ReconcileFailed", "Running=Unknown/RelayFailed"))
	})
	t.Run("delete", func(t *testing.T) {
		w, _ := readyOrigin(t)
		_, err := refusing(t).Delete(t.Context(), w)
		wantOrdinaryError(t, err, `secrets "w" not found`)
	})
}

func TestCopyIsGoneWithItsKindButNotWithOneVersion(t *testing.T) {
	t.Parallel()
	unserved := schema.GroupVersionKind{Group: v1.GroupVersion.Group, Version: "v0", Kind: "Widget"}
	outdated := meta.NewDefaultRESTMapper(nil)
	outdated.Add(unserved, meta.RESTScopeNamespace)
	for name, c := range map[string]struct {
		kind   schema.GroupVersionKind
		mapper meta.RESTMapper
		want   string
	}{
		"a version that is not served":      {unserved, nil, "no matches for"},
		"one that the client has seen once": {unserved, outdated, "could not find the requested resource"},
		"a kind that the cluster lacks":     {v1.GroupVersion.WithKind("Unknown"), nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := readyOrigin(t)
			downstream, err := client.New(hub.Config, client.Options{Mapper: c.mapper})
			must(t, err)
			_, err = relay.Link[*v1.Widget, *unstructured.Unstructured]{
				Client: downstream, Conditions: map[string]string{"Running": "Ready"},
				Target: func(origin *v1.Widget) *unstructured.Unstructured {
					u := &unstructured.Unstructured{}
					u.SetGroupVersionKind(c.kind)
					u.SetNamespace(origin.Namespace)
					u.SetName(origin.Name)
					return u
				},
			}.Delete(t.Context(), w)
			if c.want == "" {
				must(t, err)
			} else {
				wantOrdinaryError(t, err, c.want)
			}
		})
	}
}

type blindClient struct{ client.Client }

func (blindClient) Get(_ context.Context, key client.ObjectKey, _ client.Object, _ ...client.GetOption) error {
	return apierrors.NewNotFound(schema.GroupResource{Resource: "widgets"}, key.Name) // as an empty cache does
}

func TestLinkReadsThroughItsAPIReader(t *testing.T) {
	t.Parallel()
	w, link := readyOrigin(t)
	link.Client, link.APIReader = blindClient{hub}, hub
	home.expect(t, w, link.Sync, ready)
	_, err := link.Delete(t.Context(), w)
	if must(t, err); !apierrors.IsNotFound(hub.Get(t.Context(), client.ObjectKeyFromObject(w), &v1.Widget{})) {
		t.Error("the copy is still there")
	}
}

func TestSpecOrStampThatDownstreamDoesNotKeepIsAFailure(t *testing.T) {
	t.Parallel()
	for named, edit := range map[string]func(*unstructured.Unstructured){
		"spec.size":            func(u *unstructured.Unstructured) { unstructured.RemoveNestedField(u.Object, "spec", "size") },
		relay.OriginAnnotation: func(u *unstructured.Unstructured) { u.SetAnnotations(nil) },
	} {
		t.Run(named, func(t *testing.T) {
			w, _ := readyOrigin(t)
			link := linkTo(behind(t, func(r *admission.Request) *metav1.Status {
				if r.Object != nil {
					edit(r.Object)
				}
				return nil
			}))
			home.resize(t, w, 4)
			for i, w := range []*v1.Widget{w, w, newOrigin(t)} {
				w, err := home.pass(t, w, link.Sync)
				if wantOrdinaryError(t, err, named); !conditions.IsFalse(w, "Ready") {
					t.Errorf("the origin has %v", w.Status.Conditions)
				}
				if i < 2 || named != relay.OriginAnnotation {
					hub.expect(t, w, serve, ready)
				} else if err := hub.Get(t.Context(), client.ObjectKeyFromObject(w), &v1.Widget{}); !apierrors.IsNotFound(err) {
					t.Errorf("the copy that never had its annotation is still there: %v", err)
				}
			}
		})
	}
}

func TestDownstreamsDefaultIsNoFailureAndIsNotTakenAwayInEveryPass(t *testing.T) {
	t.Parallel()
	var patches atomic.Int64
	w, guard := newOrigin(t), newGuard[*v1.Widget](t, home, running())
	link := linkTo(behind(t, func(r *admission.Request) *metav1.Status {
		if r.Method == http.MethodPatch {
			patches.Add(1)
		}
		must(t, unstructured.SetNestedField(r.Object.Object, "default", "spec", "data", "zone"))
		return nil
	}))
	for range 4 {
		_, err := guard.Wrap(link.Sync).Reconcile(t.Context(), request(w))
		must(t, err)
		hub.expect(t, w, serve, ready)
	}
	if must(t, shows(home.widget(t, w), ready)); patches.Load() != 1 {
		t.Errorf("%d patches", patches.Load())
	}
}
