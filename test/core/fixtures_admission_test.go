package core_test

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/go-logr/logr/funcr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// This file adds to the rig a server that alters or refuses what it is sent.

// admit gives the rig a new client, whose writes pass through the webhook while
// the returned switch is on. Call it before anything takes the client.
func (r *rig) admit(webhook admission.Webhook) *atomic.Bool {
	on := &atomic.Bool{}
	on.Store(true)
	r.config = admission.Config(r.config, func(request *admission.Request) *metav1.Status {
		if !on.Load() || request.Object != nil && request.Object.GetName() != r.name {
			return nil
		}
		return webhook(request)
	})
	r.connect(scheme)
	return on
}

func (r *rig) connect(scheme *runtime.Scheme) {
	var err error
	r.client, err = client.New(r.config, client.Options{Scheme: scheme, Mapper: admin.RESTMapper()})
	r.must(err)
	r.client = uncountedReads{r.client, r}
}

// uncountedReads stands in for a fresh cache: its reads are not among the rig's requests.
type uncountedReads struct {
	client.Client
	rig *rig
}

func (c uncountedReads) Get(ctx context.Context, key client.ObjectKey, obj client.Object, options ...client.GetOption) error {
	reader, err := client.New(server.Config, client.Options{Scheme: c.Scheme(), Mapper: admin.RESTMapper()})
	if err != nil {
		return err
	}
	return rigCache{reader, c.rig}.Get(ctx, key, obj, options...)
}

// mutating returns a webhook that only edits.
func mutating(edit func(*admission.Request)) admission.Webhook {
	return func(request *admission.Request) *metav1.Status { edit(request); return nil }
}

type schemaProps = apiextensionsv1.JSONSchemaProps

// conditionSchema edits the schema of one condition.
func conditionSchema(edit func(*schemaProps)) func(*schemaProps) {
	return func(s *schemaProps) { edit(s.Properties["conditions"].Items.Schema) }
}

func (r *rig) parseSchema(text string) (s schemaProps) {
	r.must(yaml.UnmarshalStrict([]byte(text), &s))
	return s
}

// typedVariant is installVariant for a Go type that differs from its CRD. It
// returns the object twice: for the guard, and as the server has it.
func typedVariant[T client.Object](r *rig, obj T, edit func(status *schemaProps)) (T, *unstructured.Unstructured) {
	_, u := installVariant(r, edit)
	own := runtime.NewScheme()
	own.AddKnownTypeWithName(u.GroupVersionKind(), obj)
	metav1.AddToGroupVersion(own, v1.GroupVersion)
	r.connect(own)
	obj.SetNamespace(u.GetNamespace())
	obj.SetName(u.GetName())
	return obj, u
}

// upgrade changes the schema of u's status, and waits until a dry run of the
// probe, a status, is accepted or refused as wanted.
func (r *rig) upgrade(u *unstructured.Unstructured, edit func(status *schemaProps), probe string, inForce func(reply *unstructured.Unstructured, err error) bool) {
	crds := runtime.NewScheme()
	r.must(apiextensionsv1.AddToScheme(crds))
	c, err := client.New(server.Config, client.Options{Scheme: crds})
	r.must(err)
	crd := &apiextensionsv1.CustomResourceDefinition{}
	r.must(c.Get(r.Context(), client.ObjectKey{Name: strings.ToLower(u.GetKind()) + "s." + v1.GroupVersion.Group}, crd))
	before, properties := crd.DeepCopy(), crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties
	schema := properties["status"]
	edit(&schema)
	properties["status"] = schema
	r.must(c.Patch(r.Context(), crd, client.MergeFrom(before)))
	r.eventually("the schema is in force", func() bool {
		reply := u.DeepCopy()
		return inForce(reply, admin.Status().Patch(r.Context(), reply, client.RawPatch(client.Merge.Type(), []byte(`{"status":`+probe+`}`)), client.DryRunAll))
	})
}

// storedJSON returns the stored value at a path in u's status, or "absent".
func (r *rig) storedJSON(u *unstructured.Unstructured, path ...string) string {
	value, found, err := unstructured.NestedFieldNoCopy(stored(r, u).Object, append([]string{"status"}, path...)...)
	if r.must(err); !found {
		return "absent"
	}
	data, err := json.Marshal(value)
	r.must(err)
	return string(data)
}

// wantAtRest runs more passes, and fails if the object changes.
func (r *rig) wantAtRest(obj client.Object, pass func()) {
	r.Helper()
	before := stored(r, obj).GetResourceVersion()
	for range 3 {
		pass()
	}
	r.equal("resourceVersion after three more passes", stored(r, obj).GetResourceVersion(), before)
}

// heartbeat has another writer change the status just before each of the rig's writes.
func (r *rig) heartbeat(w *v1.Widget) {
	r.setFault(func(request string, send func() (*http.Response, error)) (*http.Response, error) {
		if strings.HasPrefix(request, "PATCH") {
			patch, _ := json.Marshal(map[string]any{"status": map[string]any{"count": serial.Add(1)}})
			r.must(client.IgnoreNotFound(admin.Status().Patch(r.Context(), w.DeepCopy(), client.RawPatch(client.Merge.Type(), patch))))
		}
		return send()
	})
}

// logged returns a context whose log is kept.
func (r *rig) logged() (context.Context, *strings.Builder) {
	var lines strings.Builder
	return log.IntoContext(r.Context(), funcr.New(func(_, line string) { lines.WriteString(line + "\n") }, funcr.Options{})), &lines
}

// reporting adds a hook that keeps its reports.
func reporting[T client.Object](reports *[]status.Report) func(*status.Options[T]) {
	return func(o *status.Options[T]) {
		o.Hooks = append(o.Hooks, func(_ context.Context, report status.Report) { *reports = append(*reports, report) })
	}
}
