package memory

import (
	"os"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

var (
	gizmo     = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Gizmo"}
	configMap = schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}
)

// gizmoBodies are valid, invalid, incomplete and unknown to the schema. None has two faults, since those are
// reported in no fixed order.
var gizmoBodies = []string{
	`{}`, `{"spec":null}`, `{"spec":[]}`, `{"spec":{"unknown":true}}`, `{"extra":1}`,
	`{"spec":{"replicas":2}}`, `{"spec":{"replicas":2.0}}`, `{"spec":{"replicas":2.5}}`, `{"spec":{"replicas":"2"}}`,
	`{"spec":{"replicas":-1}}`, `{"spec":{"replicas":null}}`, `{"spec":{"note":null}}`, `{"spec":{"note":"medium"}}`,
	`{"spec":{"class":"small"}}`, `{"spec":{"class":"large"}}`, `{"spec":{"class":"medium"}}`, `{"spec":{"class":null}}`,
	`{"spec":{"limit":1}}`, `{"spec":{"limit":"1%"}}`, `{"spec":{"limit":true}}`, `{"spec":{"free":{"x":[1,2.5,3.0,null]}}}`,
	`{"spec":{"template":{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a","unknown":1}}}}`, `{"spec":{"template":{"kind":1}}}`,
	`{"spec":{"pair":{"a":1}}}`, `{"spec":{"pair":{"a":1,"b":2}}}`, `{"spec":{"pair":"{\"a\":1}"}}`,
	`{"spec":{"zones":{"a":{}}}}`, `{"spec":{"zones":{"a":{"weight":10}}}}`, `{"spec":{"zones":{"a":null}}}`,
	`{"spec":{"ports":[{"name":"a"}]}}`, `{"spec":{"ports":[{"name":"b","protocol":"UDP"}]}}`, `{"spec":{"ports":[{"name":"A"}]}}`,
	`{"spec":{"ports":[]}}`, `{"spec":{"ports":[{}]}}`, `{"spec":{"ports":[null]}}`, `{"spec":{"ports":{}}}`,
	`{"spec":{"ports":[{"name":"a"},{"name":"b"}]}}`, `{"spec":{"ports":[{"name":"a"},{"name":"b"},{"name":"c"}]}}`,
	`{"status":{"phase":"Up","replicas":1}}`, `{"status":{"phase":"far too long"}}`,
	`{"status":{"since":"2026-01-01T00:00:00Z"}}`, `{"status":{"since":"Up"}}`,
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func gizmoCRD(t testing.TB) *apiextensionsv1.CustomResourceDefinition {
	t.Helper()
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := yaml.Unmarshal(must(os.ReadFile("testdata/gizmos.yaml")), crd); err != nil {
		t.Fatal(err)
	}
	return crd
}

func gizmoSchema(t testing.TB) *apiextensions.JSONSchemaProps {
	t.Helper()
	external, props := gizmoCRD(t).Spec.Versions[0].Schema.OpenAPIV3Schema, &apiextensions.JSONSchemaProps{}
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(external, props, nil); err != nil {
		t.Fatal(err)
	}
	return props
}

func newServer(t testing.TB) *Server {
	t.Helper()
	return must(New(Kinds{Scheme: runtime.NewScheme(), CRDs: []*apiextensionsv1.CustomResourceDefinition{gizmoCRD(t)}}))
}

// requestFor returns a request for the object default/a. A patch is a merge patch.
func requestFor(verb store.Verb, gvk schema.GroupVersionKind, body string) store.Request {
	r := store.Request{Verb: verb, GVK: gvk, Namespace: "default", Name: "a", Body: []byte(body), FieldManager: "manager"}
	if verb == store.Patch {
		r.PatchType = types.MergePatchType
	}
	return r
}
