package relay_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status/relay"
)

type link = relay.Link[*unstructured.Unstructured, *unstructured.Unstructured]

func newWorkload() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Workload",
		"metadata": map[string]any{"namespace": "shop", "name": "web", "uid": "6f1c", "generation": int64(7)},
		"spec":     map[string]any{"replicas": int64(3)},
	}}
}

func newLink(c client.Client) link {
	return link{
		Client: c, Conditions: map[string]string{"Running": "Ready"},
		Spec: func(origin, downstream *unstructured.Unstructured) error {
			downstream.Object["spec"] = origin.Object["spec"]
			return nil
		},
	}
}

func TestMisuseIsNamedAndSendsNothing(t *testing.T) {
	type object = *unstructured.Unstructured
	for want, misuse := range map[string]func(*link){
		"no Client":             func(l *link) { l.Client = nil },
		"no Conditions":         func(l *link) { l.Conditions = nil },
		"not a valid condition": func(l *link) { l.Conditions["Running"] = "" },
		`"Stalled" itself`:      func(l *link) { l.Conditions["Stalled"] = "Stalled" },
		"needs Link.Spec":       func(l *link) { l.Spec = nil },
		"negative Interval":     func(l *link) { l.Interval = -1 },
		"has no name":           func(l *link) { l.Target = func(object) object { return nil } },
		"set its kind": func(l *link) {
			l.Target = func(origin object) object {
				return &unstructured.Unstructured{Object: map[string]any{"metadata": origin.Object["metadata"]}}
			}
		},
		"not all the metadata": func(l *link) {
			l.Spec = func(origin, downstream object) error { *downstream = *origin; return nil }
		},
		// A timeout in the user's own code is no outage downstream.
		"in Link.Spec": func(l *link) { l.Spec = func(_, _ object) error { return context.DeadlineExceeded } },
	} {
		l := newLink(fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
			Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error {
				t.Errorf("%s: a copy was sent", want)
				return nil
			},
		}).Build())
		misuse(&l)
		if _, err := l.Sync(t.Context(), newWorkload()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
	if err := relay.Source(nil, newWorkload()).Start(t.Context(), nil); err == nil {
		t.Error("a source with no cache started")
	}
}

func TestAnOutageIsUnknownAndARefusalIsAnError(t *testing.T) {
	for cause, want := range map[error]string{
		apierrors.NewServiceUnavailable("starting"):       relay.ReasonUnreachable,
		apierrors.NewTooManyRequests("busy", 1):           relay.ReasonUnreachable,
		apierrors.NewTimeoutError("slow", 1):              relay.ReasonUnreachable,
		context.DeadlineExceeded:                          relay.ReasonUnreachable,
		apierrors.NewUnauthorized("expired"):              relay.ReasonFailed,
		apierrors.NewInternalError(errors.New("webhook")): relay.ReasonFailed,
	} {
		origin := newWorkload()
		result, err := newLink(fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
			Get: func(context.Context, client.WithWatch, client.ObjectKey, client.Object, ...client.GetOption) error {
				return cause
			},
		}).Build()).Sync(t.Context(), origin)
		reason, outage := conditions.Get(origin, "Running").Stored.Reason, want == relay.ReasonUnreachable
		if reason != want || errors.Is(err, cause) == outage || (result.RequeueAfter > 0) != outage {
			t.Errorf("%v gave the reason %s, %+v and the error %v; want %s", cause, reason, result, err, want)
		}
	}
}
