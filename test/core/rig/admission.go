package rig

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

// Admit gives the rig a new client, whose writes pass through the webhook while
// the returned switch is on. Call it before anything takes the client.
func (r *Rig) Admit(webhook admission.Webhook) *atomic.Bool {
	on := &atomic.Bool{}
	on.Store(true)
	r.Config = admission.Config(r.Config, func(request *admission.Request) *metav1.Status {
		if !on.Load() || request.Object != nil && request.Object.GetName() != r.ObjectName {
			return nil
		}
		return webhook(request)
	})
	r.Connect(Scheme)
	return on
}

// Connect gives the rig a new client.
func (r *Rig) Connect(scheme *runtime.Scheme) {
	var err error
	r.Client, err = client.New(r.Config, client.Options{Scheme: scheme, Mapper: Admin.RESTMapper()})
	r.Must(err)
	r.Client = uncountedReads{r.Client, r}
}

// uncountedReads stands in for a fresh cache: its reads are not among the rig's requests.
type uncountedReads struct {
	client.Client
	rig *Rig
}

func (c uncountedReads) Get(ctx context.Context, key client.ObjectKey, obj client.Object, options ...client.GetOption) error {
	reader, err := client.New(Server.Config, client.Options{Scheme: c.Scheme(), Mapper: Admin.RESTMapper()})
	if err != nil {
		return err
	}
	return rigCache{reader, c.rig}.Get(ctx, key, obj, options...)
}

// Mutating returns a webhook that only edits.
func Mutating(edit func(*admission.Request)) admission.Webhook {
	return func(request *admission.Request) *metav1.Status { edit(request); return nil }
}

// SchemaProps is a schema.
type SchemaProps = apiextensionsv1.JSONSchemaProps

// ConditionSchema edits the schema of one condition.
func ConditionSchema(edit func(*SchemaProps)) func(*SchemaProps) {
	return func(s *SchemaProps) { edit(s.Properties["conditions"].Items.Schema) }
}

// ParseSchema reads one from YAML.
func (r *Rig) ParseSchema(text string) (s SchemaProps) {
	r.Must(yaml.UnmarshalStrict([]byte(text), &s))
	return s
}

// TypedVariant is installVariant for a Go type that differs from its CRD. It
// returns the object twice: for the guard, and as the server has it.
func TypedVariant[T client.Object](r *Rig, obj T, edit func(status *SchemaProps)) (T, *unstructured.Unstructured) {
	_, u := InstallVariant(r, edit)
	own := runtime.NewScheme()
	own.AddKnownTypeWithName(u.GroupVersionKind(), obj)
	metav1.AddToGroupVersion(own, v1.GroupVersion)
	r.Connect(own)
	obj.SetNamespace(u.GetNamespace())
	obj.SetName(u.GetName())
	return obj, u
}

// Upgrade changes the schema of u's status, and waits until a dry run of the
// probe, a status, is accepted or refused as wanted.
func (r *Rig) Upgrade(u *unstructured.Unstructured, edit func(status *SchemaProps), probe string, inForce func(reply *unstructured.Unstructured, err error) bool) {
	crds := runtime.NewScheme()
	r.Must(apiextensionsv1.AddToScheme(crds))
	c, err := client.New(Server.Config, client.Options{Scheme: crds})
	r.Must(err)
	crd := &apiextensionsv1.CustomResourceDefinition{}
	r.Must(c.Get(r.Context(), client.ObjectKey{Name: strings.ToLower(u.GetKind()) + "s." + v1.GroupVersion.Group}, crd))
	before, properties := crd.DeepCopy(), crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties
	schema := properties["status"]
	edit(&schema)
	properties["status"] = schema
	r.Must(c.Patch(r.Context(), crd, client.MergeFrom(before)))
	r.Eventually("the schema is in force", func() bool {
		reply := u.DeepCopy()
		return inForce(reply, Admin.Status().Patch(r.Context(), reply, client.RawPatch(client.Merge.Type(), []byte(`{"status":`+probe+`}`)), client.DryRunAll))
	})
}

// StoredJSON returns the stored value at a path in u's status, or "absent".
func (r *Rig) StoredJSON(u *unstructured.Unstructured, path ...string) string {
	value, found, err := unstructured.NestedFieldNoCopy(Stored(r, u).Object, append([]string{"status"}, path...)...)
	if r.Must(err); !found {
		return "absent"
	}
	data, err := json.Marshal(value)
	r.Must(err)
	return string(data)
}

// WantAtRest runs more passes, and fails if the object changes.
func (r *Rig) WantAtRest(obj client.Object, pass func()) {
	r.Helper()
	before := Stored(r, obj).GetResourceVersion()
	for range 3 {
		pass()
	}
	r.Equal("resourceVersion after three more passes", Stored(r, obj).GetResourceVersion(), before)
}

// Heartbeat has another writer change the status just before each of the rig's writes.
func (r *Rig) Heartbeat(w *v1.Widget) {
	r.SetFault(func(request string, send func() (*http.Response, error)) (*http.Response, error) {
		if strings.HasPrefix(request, "PATCH") {
			patch, _ := json.Marshal(map[string]any{"status": map[string]any{"count": Serial.Add(1)}})
			r.Must(client.IgnoreNotFound(Admin.Status().Patch(r.Context(), w.DeepCopy(), client.RawPatch(client.Merge.Type(), patch))))
		}
		return send()
	})
}

// Logged returns a context whose log is kept.
func (r *Rig) Logged() (context.Context, *strings.Builder) {
	var lines strings.Builder
	return log.IntoContext(r.Context(), funcr.New(func(_, line string) { lines.WriteString(line + "\n") }, funcr.Options{})), &lines
}

// Reporting adds a hook that keeps its reports.
func Reporting[T client.Object](reports *[]status.Report) func(*status.Options[T]) {
	return func(o *status.Options[T]) {
		o.Hooks = append(o.Hooks, func(_ context.Context, report status.Report) { *reports = append(*reports, report) })
	}
}
