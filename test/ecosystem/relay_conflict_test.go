package ecosystem

import (
	"context"
	"net/http"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// beforeEach returns a client of hub that runs f before each request with this method.
func beforeEach(t *testing.T, method string, f func()) client.Client {
	return watched(t, hub, func(r *http.Request) error {
		if r.Method == method {
			f()
		}
		return nil
	})
}

func TestNothingIsSentWhileEitherEndIsBeingDeleted(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]server{"origin": home, "copy": hub} {
		t.Run(name, func(t *testing.T) {
			w, link := readyOrigin(t)
			home.resize(t, w, 4)
			s.merge(t, s.widget(t, w), `{"metadata":{"finalizers":["example.com/hold"]}}`)
			must(t, s.Delete(t.Context(), s.widget(t, w)))
			_, err := link.Sync(t.Context(), home.widget(t, w))
			if must(t, err); hub.widget(t, w).Spec.Size != 3 {
				t.Error("the new spec was sent")
			}
		})
	}
}

func TestACopyThatIsTakenOverInMidPassIsSpared(t *testing.T) {
	t.Parallel()
	for method, act := range map[string]func(widgetLink, context.Context, *v1.Widget) (reconcile.Result, error){
		http.MethodPatch: widgetLink.Sync, http.MethodDelete: widgetLink.Delete,
	} {
		t.Run(method, func(t *testing.T) {
			w, link := readyOrigin(t)
			home.resize(t, w, 4)
			link.Client = beforeEach(t, method, func() { hub.merge(t, hub.widget(t, w), `{"metadata":{"annotations":null}}`) })
			if _, err := act(link, t.Context(), w); err == nil || hub.widget(t, w).Spec.Size != 3 {
				t.Errorf("got the error %v, and the object has size %d", err, hub.widget(t, w).Spec.Size)
			}
		})
	}
}

func TestSyncStartsOverWhenTheCopyComesOrGoesInMidPass(t *testing.T) {
	t.Parallel()
	w, link := newOrigin(t), linkTo(hub)
	link.Client = beforeEach(t, http.MethodPost, func() {
		_, err := linkTo(hub).Sync(t.Context(), w.DeepCopy())
		must(t, err)
	})
	home.expect(t, w, link.Sync, pending)

	home.resize(t, w, 4)
	link.Client = beforeEach(t, http.MethodPatch, func() { must(t, hub.Delete(t.Context(), hub.widget(t, w))) })
	if home.expect(t, w, link.Sync, pending); hub.widget(t, w).Spec.Size != 4 {
		t.Error("the copy was not sent again")
	}
}

func TestSyncGivesUpAgainstABusyWriterAndCallsItNoFailure(t *testing.T) {
	t.Parallel()
	w, link := readyOrigin(t)
	attempts := 0
	link.Client = beforeEach(t, http.MethodPatch, func() {
		if attempts++; attempts < 20 {
			hub.resize(t, hub.widget(t, w), 100+attempts)
		}
	})
	home.merge(t, w, `{"metadata":{"labels":{"a":"b"}}}`)
	got, err := home.pass(t, w, link.Sync)
	if !apierrors.IsConflict(err) || attempts != 5 {
		t.Errorf("got %v after %d attempts, want a conflict after 5", err, attempts)
	}
	must(t, shows(got, ready, "Running=True/Satisfied"))
}

func TestDownstreamsOwnOwnersSurvive(t *testing.T) {
	t.Parallel()
	w, link := readyOrigin(t)
	const owners = `{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"K","name":"n","uid":%q}]}}`
	home.merge(t, w, owners, "upstream")
	hub.merge(t, hub.widget(t, w), owners, "downstream")
	home.expect(t, w, link.Sync, ready)
	if got := hub.widget(t, w).OwnerReferences; len(got) != 1 || got[0].UID != "downstream" {
		t.Errorf("the owners are %v", got)
	}
}

func TestDownstreamsOwnAnnotationsSurviveAndAHealthyCopyIsPolled(t *testing.T) {
	t.Parallel()
	w, link := readyOrigin(t)
	link.Interval = time.Minute
	home.merge(t, w, `{"metadata":{"annotations":{"ours":"sent"}}}`)
	hub.merge(t, hub.widget(t, w), `{"metadata":{"annotations":{"theirs":"kept"}}}`)
	result, err := link.Sync(t.Context(), w)
	must(t, err)
	if got := hub.widget(t, w).Annotations; got["theirs"] != "kept" || got["ours"] != "sent" || result.RequeueAfter != time.Minute {
		t.Errorf("the annotations are %v, and the next pass is after %s", got, result.RequeueAfter)
	}
}
