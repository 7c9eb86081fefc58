package ecosystem

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/status/relay"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

type (
	widgetLink = relay.Link[*v1.Widget, *v1.Widget]
	widgetBody = func(context.Context, *v1.Widget) (reconcile.Result, error)
)

const (
	ready   = "Ready=True/Satisfied"
	pending = "Ready=Unknown/DownstreamPending"
)

func running() conditions.Set { return conditions.NewSet("Ready", conditions.Positive("Running")) }

func linkTo(c client.Client) widgetLink {
	return widgetLink{
		Client:     c,
		Conditions: map[string]string{"Running": "Ready"},
		Spec: func(origin, downstream *v1.Widget) error {
			downstream.Labels, downstream.Spec = origin.Labels, origin.Spec
			for key, value := range origin.Annotations { // one by one, since downstream has its own
				metav1.SetMetaDataAnnotation(&downstream.ObjectMeta, key, value)
			}
			return nil
		},
		Status: func(origin, downstream *v1.Widget) error {
			origin.Status = downstream.Status
			return nil
		},
	}
}

// serve is the body of the operator at the end of a chain.
func serve(_ context.Context, w *v1.Widget) (reconcile.Result, error) {
	w.Status.Count = int64(w.Spec.Size)
	conditions.MarkTrue(w, "Running", "Started", "")
	return reconcile.Result{}, nil
}

func ending(err error) widgetBody {
	return func(_ context.Context, w *v1.Widget) (reconcile.Result, error) {
		w.Status.Count = 1
		return reconcile.Result{}, err
	}
}

// pass runs one guarded pass by hand, and returns the object as stored.
func (s server) pass(t *testing.T, like client.Object, body widgetBody) (*v1.Widget, error) {
	t.Helper()
	_, err := newGuard[*v1.Widget](t, s, running()).Wrap(body).Reconcile(t.Context(), request(like))
	return s.widget(t, like), err
}

// expect is pass for a body that must return no error and leave these conditions.
func (s server) expect(t *testing.T, like client.Object, body widgetBody, want ...string) *v1.Widget {
	t.Helper()
	w, err := s.pass(t, like, body)
	must(t, errors.Join(err, shows(w, want...)))
	return w
}

func newOrigin(t *testing.T) *v1.Widget {
	t.Helper()
	w := &v1.Widget{ObjectMeta: named(namespace(t), "w"), Spec: v1.Spec{Size: 3}}
	must(t, home.Create(t.Context(), w))
	return w
}

// readyOrigin returns an origin whose copy runs in hub.
func readyOrigin(t *testing.T) (*v1.Widget, widgetLink) {
	t.Helper()
	w, link := newOrigin(t), linkTo(hub)
	home.expect(t, w, link.Sync, pending)
	hub.expect(t, w, serve, ready)
	return home.expect(t, w, link.Sync, ready), link
}

// watched returns a client of s that shows each request to see first.
func watched(t *testing.T, s server, see func(*http.Request) error) client.Client {
	config := rest.CopyConfig(s.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if err := see(r); err != nil {
				return nil, err
			}
			return next.RoundTrip(r)
		})
	})
	return newClient(t, config)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestStatusCountsOnlyForTheGenerationItDescribesOverTwoHops(t *testing.T) {
	t.Parallel()
	w, first, second := newOrigin(t), linkTo(hub), linkTo(edge)
	for size := 4; size <= 7; size++ {
		home.resize(t, w, size)
	}
	home.expect(t, w, first.Sync, pending)
	hub.resize(t, hub.widget(t, w), 99) // drift, which the next pass undoes
	home.expect(t, w, first.Sync, pending)
	hub.expect(t, w, second.Sync, pending)

	flowUp := func(count int64, generations ...int64) {
		t.Helper()
		last := edge.expect(t, w, serve, ready)
		home.expect(t, w, first.Sync, pending)
		middle := hub.expect(t, w, second.Sync, ready)
		origin := home.expect(t, w, first.Sync, ready)
		if diff := cmp.Diff(generations, []int64{origin.Status.ObservedGeneration, middle.Status.ObservedGeneration, last.Status.ObservedGeneration}); diff != "" {
			t.Errorf("observed generations (-want +got):\n%s", diff)
		}
		if origin.Status.Count != count {
			t.Errorf("the origin counts %d, want %d", origin.Status.Count, count)
		}
		if stamp, _ := relay.OriginOf(last); stamp.UID != middle.UID || stamp.Generation != middle.Generation {
			t.Errorf("the last copy is stamped %+v, want the middle one", stamp)
		}
	}
	flowUp(7, 5, 3, 1)

	// Both copies are still Ready, for the old spec.
	home.resize(t, w, 8)
	home.expect(t, w, first.Receive, pending)
	home.expect(t, w, first.Sync, pending)
	hub.expect(t, w, second.Sync, pending)
	home.expect(t, w, first.Sync, pending)
	flowUp(8, 6, 4, 2)
}

func TestTheStampTravelsWithTheSpecAndANoOpSendsNothing(t *testing.T) {
	t.Parallel()
	w, link := readyOrigin(t)
	var writes []string
	link.Client = watched(t, hub, func(r *http.Request) error {
		if r.Method != http.MethodGet {
			writes = append(writes, r.Method)
		}
		return nil
	})
	if after := home.expect(t, w, link.Sync, ready); after.ResourceVersion != w.ResourceVersion || writes != nil {
		t.Errorf("a no-op wrote %v downstream, and moved the origin from %s to %s", writes, w.ResourceVersion, after.ResourceVersion)
	}
	home.resize(t, w, 4)
	home.expect(t, w, link.Sync, pending)
	stored := hub.widget(t, w)
	if stamp, _ := relay.OriginOf(stored); len(writes) != 1 || stamp.Generation != 2 || stored.Spec.Size != 4 {
		t.Errorf("writes %v left size %d with the stamp %+v, want one write of both", writes, stored.Spec.Size, stamp)
	}
}

func TestARecreatedOriginDoesNotInheritReadiness(t *testing.T) {
	t.Parallel()
	old, link := readyOrigin(t)
	must(t, home.Delete(t.Context(), old))
	w := &v1.Widget{ObjectMeta: named(old.Namespace, old.Name), Spec: v1.Spec{Size: 9}}
	must(t, home.Create(t.Context(), w))

	// The name and the generation match; only the UID tells them apart.
	if got := home.expect(t, w, link.Receive, "Ready=Unknown/DownstreamForeign"); got.Status.Count != 0 {
		t.Errorf("the new origin took the count %d from the old one's copy", got.Status.Count)
	}
	home.expect(t, w, link.Sync, pending)
	hub.expect(t, w, serve, ready)
	if got := home.expect(t, w, link.Sync, ready); got.Status.Count != 9 {
		t.Errorf("the count is %d, want 9", got.Status.Count)
	}
	_, err := link.Delete(t.Context(), old)
	must(t, err)
	hub.widget(t, w) // the old origin's cleanup has spared it
}

func TestAnotherPartysObjectIsNeverTouched(t *testing.T) {
	t.Parallel()
	for name, annotations := range map[string]map[string]string{
		"unstamped":      nil,
		"unreadable":     {relay.OriginAnnotation: "{"},
		"another origin": {relay.OriginAnnotation: `{"namespace":"elsewhere","name":"w","uid":"u","generation":1}`},
	} {
		t.Run(name, func(t *testing.T) {
			w, link := newOrigin(t), linkTo(hub)
			theirs := &v1.Widget{ObjectMeta: named(w.Namespace, w.Name)}
			theirs.Annotations = annotations
			must(t, hub.Create(t.Context(), theirs))
			theirs = hub.expect(t, w, serve, ready)

			got, err := home.pass(t, w, link.Sync)
			if err == nil || !strings.Contains(err.Error(), "Link.Target") {
				t.Errorf("the error is %v, want advice", err)
			}
			must(t, shows(got, "Ready=False/DownstreamForeign", "Running=Unknown/DownstreamForeign"))
			_, err = link.Delete(t.Context(), got)
			must(t, err)
			if diff := cmp.Diff(theirs, hub.widget(t, w)); diff != "" {
				t.Errorf("their object changed:\n%s", diff)
			}
		})
	}
}

func TestAMissingCopyReadsUnknownAndIsSentAgain(t *testing.T) {
	t.Parallel()
	w, link := readyOrigin(t)
	hub.merge(t, hub.widget(t, w), `{"metadata":{"finalizers":["example.com/hold"]}}`)
	must(t, hub.Delete(t.Context(), hub.widget(t, w)))
	home.expect(t, w, link.Sync, "Ready=Unknown/DownstreamMissing")
	hub.merge(t, hub.widget(t, w), `{"metadata":{"finalizers":null}}`)
	home.expect(t, w, link.Receive, "Ready=Unknown/DownstreamMissing")
	home.expect(t, w, link.Sync, pending)
	hub.expect(t, w, serve, ready)
	home.expect(t, w, link.Sync, ready)
}

func TestDownstreamsWaitsAndFailuresReachTheOrigin(t *testing.T) {
	t.Parallel()
	w, link := newOrigin(t), linkTo(hub)
	home.expect(t, w, link.Sync, pending)

	// A waiting controller holds its top-level generation back.
	hub.expect(t, w, ending(status.Waiting("Starting", "1 of 3", 0)))
	if got := home.expect(t, w, link.Sync, "Ready=False/Starting"); got.Status.Count != 1 {
		t.Errorf("the count is %d, want the partial 1", got.Status.Count)
	}
	_, _ = hub.pass(t, w, ending(errors.New("disk full")))
	if got := home.expect(t, w, link.Sync, "Ready=False/ReconcileFailed"); !strings.Contains(conditions.Get(got, "Ready").Stored.Message, "disk full") {
		t.Errorf("the cause is missing from %+v", got.Status.Conditions)
	}

	_, _ = hub.pass(t, w, ending(reconcile.TerminalError(status.Failure("InvalidSize", "too big", nil))))
	got, err := home.pass(t, w, link.Sync)
	if !errors.Is(err, reconcile.TerminalError(nil)) {
		t.Errorf("the error is %v, want a terminal one", err)
	}
	must(t, shows(got, "Ready=False/InvalidSize", "Stalled=True/InvalidSize"))

	home.resize(t, w, 1)
	if got := home.expect(t, w, link.Sync, pending); conditions.Get(got, "Stalled").Freshness != conditions.Absent {
		t.Errorf("the old spec's failure still stands: %+v", got.Status.Conditions)
	}
}

func TestLocalConditionsSurviveAWholeStatusCopy(t *testing.T) {
	t.Parallel()
	w, link := readyOrigin(t)
	conditions.MarkFalse(w, "Billed", "NoCard", "")
	must(t, home.Status().Update(t.Context(), w))
	hub.expect(t, w, func(_ context.Context, w *v1.Widget) (reconcile.Result, error) {
		w.Status.Phase = "Serving"
		conditions.MarkTrue(w, "Billed", "Free", "")
		conditions.MarkTrue(w, "Private", "Downstream", "")
		return reconcile.Result{}, nil
	})
	got := home.expect(t, w, link.Sync, ready, "Billed=False/NoCard")
	if got.Status.Phase != "Serving" || conditions.Get(got, "Private").Freshness != conditions.Absent {
		t.Errorf("want the field and no unmapped condition, got %+v", got.Status)
	}
}

func TestUIDsAreTranslatedForTheCopy(t *testing.T) {
	t.Parallel()
	w, link := newOrigin(t), linkTo(hub)
	home.merge(t, w, `{"metadata":{"labels":{"uid":%q,"app":"web"},"ownerReferences":[{"apiVersion":"v1","kind":"K","name":"n","uid":"parent"}]}}`, w.UID)
	link.Spec = func(origin, downstream *v1.Widget) error {
		downstream.Labels = origin.Labels
		downstream.OwnerReferences = origin.OwnerReferences
		downstream.OwnerReferences = append(downstream.OwnerReferences, *metav1.NewControllerRef(origin, v1.GroupVersion.WithKind("Widget")))
		return nil
	}
	_, err := link.Sync(t.Context(), w)
	must(t, err)

	stored, found := hub.widget(t, w), &v1.WidgetList{}
	must(t, hub.List(t.Context(), found, client.MatchingLabels{"uid": string(stored.UID), "app": "web"}))
	if len(found.Items) != 1 || stored.OwnerReferences != nil {
		t.Errorf("want the copy selected by its own UID and with no owner, got %+v", stored.ObjectMeta)
	}
	if w.Labels["uid"] != string(w.UID) {
		t.Errorf("the origin's own label became %q", w.Labels["uid"])
	}
}

func TestSyncSurvivesARaceWithDownstreamsController(t *testing.T) {
	t.Parallel()
	w, link := readyOrigin(t)
	raced := false
	link.Client = watched(t, hub, func(r *http.Request) error {
		if r.Method == http.MethodPatch && !raced {
			raced = true
			hub.merge(t, hub.widget(t, w), `{"metadata":{"finalizers":["example.com/theirs"]}}`)
		}
		return nil
	})
	home.resize(t, w, 4)
	home.expect(t, w, link.Sync, pending)
	if stored := hub.widget(t, w); stored.Spec.Size != 4 || len(stored.Finalizers) != 1 {
		t.Errorf("want both writes, got %+v", stored)
	}
}

func TestASilentClusterTimesOutButAShutdownIsNoOutage(t *testing.T) {
	t.Parallel()
	w, link := readyOrigin(t)
	ctx, shutDown := context.WithCancel(t.Context())
	link.Client = watched(t, hub, func(r *http.Request) error {
		if !strings.Contains(r.URL.Path, "widgets") {
			return nil
		}
		shutDown()
		<-r.Context().Done()
		return r.Context().Err()
	})
	if _, err := link.Sync(ctx, w); !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v, want the cancellation", err)
	}
	must(t, shows(w, "Running=True/Satisfied"))

	link.Timeout = 50 * time.Millisecond
	got := home.expect(t, w, link.Sync, "Ready=Unknown/DownstreamUnreachable")
	if text := fmt.Sprint(got.Status.Conditions); strings.Contains(text, "127.0.0.1") {
		t.Errorf("status shows downstream's address: %s", text)
	}
}

func TestARefusedCopyFailsThePassWithTheCause(t *testing.T) {
	t.Parallel()
	w, link := readyOrigin(t)
	link.Spec = func(_, downstream *v1.Widget) error {
		downstream.Labels = map[string]string{"not a key": ""}
		return nil
	}
	got, err := home.pass(t, w, link.Sync)
	if !apierrors.IsInvalid(err) || !strings.Contains(conditions.Get(got, "Ready").Stored.Message, "not a key") {
		t.Errorf("got the error %v and %+v, want the server's refusal in both", err, got.Status.Conditions)
	}
	must(t, shows(got, "Ready=False/ReconcileFailed", "Running=Unknown/RelayFailed"))
}

func TestDeletionWaitsForTheCopyAndItsCluster(t *testing.T) {
	t.Parallel()
	w, link := readyOrigin(t)
	wire := newWire(t, hub)
	link.Client = newClient(t, wire.config)
	body := finalizer.Wrap(home, "example.com/relay", link.Sync, link.Delete)
	home.expect(t, w, body, ready)
	hub.merge(t, hub.widget(t, w), `{"metadata":{"finalizers":["example.com/hold"]}}`)
	must(t, home.Delete(t.Context(), w))

	wire.cut()
	home.expect(t, w, body, "Ready=False/DownstreamUnreachable")
	wire.mend()
	eventually(t, func() error {
		got, err := home.pass(t, w, body)
		return errors.Join(err, shows(got, "Ready=False/Deleting"))
	})
	hub.merge(t, hub.widget(t, w), `{"metadata":{"finalizers":null}}`)
	_, err := newGuard[*v1.Widget](t, home, running()).Wrap(body).Reconcile(t.Context(), request(w))
	must(t, err)
	for _, s := range []server{home, hub} {
		if err := s.Get(t.Context(), client.ObjectKeyFromObject(w), &v1.Widget{}); !apierrors.IsNotFound(err) {
			t.Errorf("got %v, want the object gone", err)
		}
	}
}

func TestAnUnstructuredCopyMayHaveAnotherKindAndName(t *testing.T) {
	t.Parallel()
	w := newOrigin(t)
	link := relay.Link[*v1.Widget, *unstructured.Unstructured]{
		Client: hub, Conditions: map[string]string{"Running": "Up"},
		Target: func(origin *v1.Widget) *unstructured.Unstructured {
			u := &unstructured.Unstructured{}
			u.SetGroupVersionKind(v1.GroupVersion.WithKind("Global"))
			u.SetName(origin.Namespace + "-" + origin.Name)
			return u
		},
		Spec: func(origin *v1.Widget, downstream *unstructured.Unstructured) error {
			return unstructured.SetNestedField(downstream.Object, int64(origin.Spec.Size), "spec", "size")
		},
	}
	home.expect(t, w, link.Sync, pending)
	stored := &v1.Global{ObjectMeta: named("", w.Namespace+"-w")}
	hub.reload(t, stored)
	stored.Status.Conditions = []metav1.Condition{{Type: "Up", Status: metav1.ConditionTrue, Reason: "Unstamped", LastTransitionTime: metav1.Now()}}
	must(t, hub.Status().Update(t.Context(), stored))
	home.expect(t, w, link.Sync, ready)

	// With no stamp of either sort, nothing shows that it has seen a second spec.
	home.resize(t, w, 4)
	home.expect(t, w, link.Sync, pending)
	if hub.reload(t, stored); stored.Spec.Size != 4 {
		t.Errorf("the copy's size is %d, want 4", stored.Spec.Size)
	}
}

func TestADeploymentIsRelayedWithTheDocumentedRBAC(t *testing.T) {
	needsFullServer(t)
	t.Parallel()
	w := &v1.Widget{ObjectMeta: named(namespace(t), "w")}
	must(t, hub.Create(t.Context(), w))
	stranger := rest.CopyConfig(home.Config)
	stranger.Impersonate.UserName = "stranger"
	link := relay.Link[*v1.Widget, *appsv1.Deployment]{
		Client: newClient(t, stranger), Conditions: map[string]string{"Running": "Available"},
		Spec: func(origin *v1.Widget, d *appsv1.Deployment) error {
			labels := map[string]string{"app": origin.Name}
			d.Spec.Replicas, d.Spec.Selector, d.Spec.Template.Labels = &origin.Spec.Size, &metav1.LabelSelector{MatchLabels: labels}, labels
			d.Spec.Template.Spec.Containers = []corev1.Container{{Name: "app", Image: "app"}}
			return nil
		},
	}
	if _, err := hub.pass(t, w, link.Sync); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "RBAC") {
		t.Errorf("the error is %v, want one about RBAC", err)
	}

	link.Client = newClient(t, grant(t, w.Namespace, rule("apps", "deployments", "get", "create", "patch", "delete")))
	hub.expect(t, w, link.Sync, pending)
	d := &appsv1.Deployment{ObjectMeta: named(w.Namespace, w.Name)}
	home.reload(t, d)
	d.Status.ObservedGeneration = d.Generation
	d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue}}
	must(t, home.Status().Update(t.Context(), d))
	hub.expect(t, w, link.Sync, ready) // the server's defaults are no new spec
	hub.resize(t, w, 2)
	hub.expect(t, w, link.Sync, pending)
	_, err := link.Delete(t.Context(), w)
	must(t, err)
}
