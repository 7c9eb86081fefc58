package ecosystem

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status/relay"
	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func TestOriginLeavesTheCopyOfAnotherKindsNamesakeAlone(t *testing.T) {
	t.Parallel()
	w, _ := readyOrigin(t)
	namesake := &v1.Plain{ObjectMeta: named(w.Namespace, w.Name)}
	must(t, home.Create(t.Context(), namesake))
	link := relay.Link[*v1.Plain, *v1.Widget]{
		Client: hub, Conditions: map[string]string{"Running": "Ready"},
		Spec: func(_ *v1.Plain, downstream *v1.Widget) error { downstream.Spec.Size = 99; return nil },
	}
	_, err := newGuard[*v1.Plain](t, home, running()).Wrap(link.Sync).Reconcile(t.Context(), request(w))
	wantOrdinaryError(t, err, "is a copy of another object, Widget.test.statusguard.dev ")
	_, err = link.Delete(t.Context(), namesake)
	if must(t, err); hub.widget(t, w).Spec.Size != 3 {
		t.Errorf("the copy has %+v", hub.widget(t, w).Spec)
	}
}

func TestCopyWithNoKindInItsAnnotationStaysValidAndGainsOne(t *testing.T) {
	t.Parallel()
	w, link := readyOrigin(t)
	earlier := hub.widget(t, w)
	earlier.Annotations = nil
	relay.Stamp(&w.ObjectMeta, earlier)
	must(t, hub.Update(t.Context(), earlier))
	home.expect(t, w, link.Receive, ready)
	home.expect(t, w, link.Sync, ready)
	before, _ := relay.OriginOf(earlier)
	if after, _ := relay.OriginOf(hub.widget(t, w)); before.GroupKind != "" || after.GroupKind != "Widget.test.statusguard.dev" {
		t.Errorf("the annotation went from %+v to %+v", before, after)
	}
}

func TestStrayCopyIsDeletedEvenIfTheFirstTryFails(t *testing.T) {
	t.Parallel()
	var deletes atomic.Int64
	link := linkTo(behind(t, func(r *admission.Request) *metav1.Status {
		if r.Object != nil {
			r.Object.SetAnnotations(nil)
		} else if deletes.Add(1) == 1 {
			return admission.Deny(http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, "busy")
		}
		return nil
	}))
	w, guard := newOrigin(t), newGuard[*v1.Widget](t, home, running())
	for _, want := range []string{"could not be deleted again", "did not keep the annotation"} {
		_, err := guard.Wrap(link.Sync).Reconcile(t.Context(), request(w))
		wantOrdinaryError(t, err, want)
	}
	if err := hub.Get(t.Context(), client.ObjectKeyFromObject(w), &v1.Widget{}); !apierrors.IsNotFound(err) {
		t.Errorf("the copy is still there: %v", err)
	}
}

func TestRelayWithNoInputFailsAndSendsNothing(t *testing.T) {
	t.Parallel()
	w, link := newOrigin(t), linkTo(hub)
	for _, body := range []widgetBody{link.Sync, link.Receive} {
		_, err := newGuard[*v1.Widget](t, home, conditions.NewSet("Ready", conditions.Informational("Running"))).Wrap(body).Reconcile(t.Context(), request(w))
		wantOrdinaryError(t, err, "no key of Link.Conditions is an input")
	}
	if err := hub.Get(t.Context(), client.ObjectKeyFromObject(w), &v1.Widget{}); !apierrors.IsNotFound(err) {
		t.Errorf("a copy was made: %v", err)
	}
}

// ownKind installs a kind downstream in a group of its own, and returns a link to it.
func ownKind(t *testing.T, config *rest.Config, spec map[string]any) (*apiextensionsv1.CustomResourceDefinition, relay.Link[*v1.Widget, *unstructured.Unstructured]) {
	crd := v1.CRDs()[0]
	crd.Spec.Group = strings.ToLower(t.Name()) + ".example.com"
	crd.Name = crd.Spec.Names.Plural + "." + crd.Spec.Group
	must(t, hub.InstallCRDs(t.Context(), crd))
	return crd, relay.Link[*v1.Widget, *unstructured.Unstructured]{
		Client: newClient(t, config), Conditions: map[string]string{"Running": "Ready"},
		Spec: func(_ *v1.Widget, downstream *unstructured.Unstructured) error {
			downstream.Object["spec"] = spec
			return nil
		},
		Target: func(origin *v1.Widget) *unstructured.Unstructured {
			u := &unstructured.Unstructured{}
			u.SetAPIVersion(crd.Spec.Group + "/v1")
			u.SetKind(crd.Spec.Names.Kind)
			u.SetNamespace(origin.Namespace)
			u.SetName(origin.Name)
			return u
		},
	}
}

func TestPrunedFalseIsAFailure(t *testing.T) {
	t.Parallel()
	_, link := ownKind(t, hub.Config, map[string]any{"size": int64(1), "public": false})
	_, err := home.pass(t, newOrigin(t), link.Sync)
	wantOrdinaryError(t, err, "did not keep spec.public")
}

func TestDeleteEndsOnceTheCRDIsGone(t *testing.T) {
	t.Parallel()
	var discoveryFails atomic.Bool
	config := rest.CopyConfig(hub.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return transport(func(request *http.Request) (*http.Response, error) {
			if discoveryFails.Load() && !strings.Contains(request.URL.Path, "/namespaces/") {
				return admission.Response(apierrors.NewServiceUnavailable("down").Status())
			}
			return next.RoundTrip(request)
		})
	})
	crd, link := ownKind(t, config, map[string]any{"size": int64(1)})
	w := home.expect(t, newOrigin(t), link.Sync, pending)

	crds := runtime.NewScheme()
	must(t, apiextensionsv1.AddToScheme(crds))
	admin, err := client.New(hub.Config, client.Options{Scheme: crds})
	must(t, errors.Join(err, admin.Delete(t.Context(), crd)))
	discoveryFails.Store(true)
	eventually(t, func() error {
		if _, err := link.Delete(t.Context(), w); err == nil || !strings.Contains(err.Error(), "could not find the requested resource") {
			return errors.Join(errors.New("the cleanup does not fail on a bare 404 while discovery is down"), err)
		}
		return nil
	})
	discoveryFails.Store(false)
	eventually(t, func() error { _, err := link.Delete(t.Context(), w); return err })
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }
