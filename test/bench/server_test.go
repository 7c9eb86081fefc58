package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/cluster"
)

const namespace = "default"

var scheme = v1.NewScheme()

// startServer returns a new API server, whose CRDs have any edit of the schema of status.
func startServer(tb testing.TB, edit func(*apiextensionsv1.JSONSchemaProps)) *cluster.Cluster {
	server := must(cluster.Start(tb.Context()))(tb)
	crds := slices.DeleteFunc(v1.CRDs(), func(crd *apiextensionsv1.CustomResourceDefinition) bool {
		return crd.Spec.Names.Kind != "Widget" && crd.Spec.Names.Kind != "Plain"
	})
	for _, crd := range crds {
		if properties := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties; edit != nil {
			status := properties["status"]
			edit(&status)
			properties["status"] = status
		}
	}
	if err := server.InstallCRDs(tb.Context(), crds...); err != nil {
		_ = server.Stop()
		tb.Fatal(err)
	}
	return server
}

// server starts one with the contestant's default for status, as crdcheck --baseline gives it.
func (c contestant) server(tb testing.TB) *cluster.Cluster {
	if c.defaulted == nil {
		return startServer(tb, nil)
	}
	status, pending := v1.Status{ObservedGeneration: -1}, conditions.Set{}.Baseline()
	for _, name := range c.defaulted {
		status.Conditions = append(status.Conditions, metav1.Condition{
			Type: name, Status: pending.Status, Reason: pending.Reason, Message: pending.Message, LastTransitionTime: metav1.Unix(0, 0),
		})
	}
	return startServer(tb, func(schema *apiextensionsv1.JSONSchemaProps) {
		schema.Default = &apiextensionsv1.JSON{Raw: must(json.Marshal(status))(tb)}
	})
}

// traffic counts the requests for single objects, so all but discovery, lists
// and watches.
type traffic struct {
	mutex  sync.Mutex
	counts requests
}

type requests struct{ writes, reads, conflicts int }

func (r requests) total() int { return r.writes + r.reads + r.conflicts }

// take returns the counts, and starts again from zero.
func (t *traffic) take() (counts requests) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	counts, t.counts = t.counts, requests{}
	return counts
}

func (t *traffic) through(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return counter{t, next} })
	return config
}

type counter struct {
	*traffic
	next http.RoundTripper
}

func (c counter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(request)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	_, below, _ := strings.Cut(request.URL.Path, "/namespaces/"+namespace+"/")
	switch {
	case !strings.Contains(below, "/"):
	case err == nil && response.StatusCode == http.StatusConflict:
		c.counts.conflicts++
	case request.Method == http.MethodGet:
		c.counts.reads++
	default:
		c.counts.writes++
	}
	return response, err
}

// create stores a new object of the contestant's type. Its spec has the given
// number of map entries, each 100 bytes of JSON.
func create(tb testing.TB, c client.Client, who contestant, name string, entries int) reconcile.Request {
	data := map[string]any{}
	for i := range entries {
		data[fmt.Sprintf("key-%04d", i)] = strings.Repeat("x", 86)
	}
	obj := who.empty()
	kind := must(c.GroupVersionKindFor(obj))(tb)
	check(tb, runtime.DefaultUnstructuredConverter.FromUnstructured(map[string]any{
		"apiVersion": kind.GroupVersion().String(), "kind": kind.Kind,
		"metadata": map[string]any{"namespace": namespace, "name": name},
		"spec":     map[string]any{"data": data},
	}, obj))
	check(tb, c.Create(tb.Context(), obj))
	return reconcile.Request{NamespacedName: client.ObjectKeyFromObject(obj)}
}

// asWidget reads any of the types, which all have the same JSON.
func asWidget(tb testing.TB, obj client.Object) *v1.Widget {
	widget := &v1.Widget{}
	check(tb, runtime.DefaultUnstructuredConverter.FromUnstructured(must(runtime.DefaultUnstructuredConverter.ToUnstructured(obj))(tb), widget))
	return widget
}

// finished reports whether the whole job is stored, and nothing else.
func finished(w *v1.Widget) bool {
	for _, c := range w.Status.Conditions {
		if c.Status != "True" || c.ObservedGeneration != w.Generation || c.Type != ready && !slices.Contains(inputs, c.Type) {
			return false
		}
	}
	return len(w.Status.Conditions) == len(inputs)+1 && w.Status.ObservedGeneration == w.Generation &&
		slices.Equal(w.Finalizers, []string{finalizerName})
}

// finish runs passes until the job is done, and returns the stored object.
func finish(tb testing.TB, c client.Client, who contestant, r reconcile.Reconciler, request reconcile.Request) client.Object {
	var obj client.Object
	for range 2 { // some take a pass for the finalizer alone
		must(r.Reconcile(tb.Context(), request))(tb)
		obj = who.empty()
		check(tb, c.Get(tb.Context(), request.NamespacedName, obj))
		if w := asWidget(tb, obj); finished(w) || who.finished != nil && who.finished(w) {
			return obj
		}
	}
	tb.Fatalf("%s did not finish the job: %+v", who.name, obj)
	return nil
}
