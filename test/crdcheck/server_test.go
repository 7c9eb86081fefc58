// Package crdcheck_test holds the findings and fixes of crdcheck against a real API server and the real kstatus.
package crdcheck_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/yaml"

	"github.com/statusguard/statusguard/internal/crdcheck"
	"github.com/statusguard/statusguard/test/cluster"
)

var (
	server *cluster.Cluster
	groups atomic.Int64
)

func TestMain(m *testing.M) {
	var err error
	if server, err = cluster.Start(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	if err := server.Stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

type definition = apiextensionsv1.CustomResourceDefinition

// Pieces of schema, in YAML's flow style.
const (
	generation  = "observedGeneration: {type: integer, format: int64}"
	unobserved  = "default: {observedGeneration: -1}"
	condition   = "{type: object, required: [type], properties: {type: {type: string}, status: {type: string}}}"
	keyedByType = "x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [type]"
	conditions  = "conditions: {type: array, " + keyedByType + ", items: " + condition + "}"
	subresource = "subresources: {status: {}}"
	cleanStatus = "type: object, " + unobserved + ", properties: {" + generation + ", " + conditions + "}"
)

func schemaWith(status string) string {
	return "schema: {openAPIV3Schema: {type: object, properties: " +
		"{spec: {type: object, x-kubernetes-preserve-unknown-fields: true}, status: {" + status + "}}}}"
}

func v1(fields ...string) string {
	return "name: v1, served: true, storage: true, " + strings.Join(fields, ", ")
}

func withStatus(status string) string { return v1(subresource, schemaWith(status)) }

func define(t *testing.T, versions ...string) *definition {
	t.Helper()
	var crd definition
	text := "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, " +
		"spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, " +
		"versions: [{" + strings.Join(versions, "}, {") + "}]}}"
	if err := yaml.UnmarshalStrict([]byte(text), &crd); err != nil {
		t.Fatal(err)
	}
	return &crd
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// report checks the CRD, with a baseline if any types are given.
func report(t *testing.T, crd *definition, baseline ...string) crdcheck.Report {
	t.Helper()
	text := bytes.NewReader(must(yaml.Marshal(crd))(t))
	if len(baseline) == 0 {
		return crdcheck.Check(text, "-")
	}
	return must(crdcheck.CheckWithBaseline(baseline, text, "-"))(t)
}

func check(t *testing.T, crd *definition) []crdcheck.Finding {
	t.Helper()
	r := report(t, crd)
	if len(r.Errors) > 0 {
		t.Fatal(r.Errors)
	}
	return r.Findings
}

// follow applies the YAML of each finding, cut from the text that the command prints.
func follow(t *testing.T, crd *definition, findings ...crdcheck.Finding) *definition {
	t.Helper()
	for _, finding := range findings {
		if len(finding.Fix.Kubebuilder) == 0 {
			t.Fatalf("a fix has no kubebuilder form:\n%s", finding)
		}
		crd = merge(t, crd, finding.String())
	}
	return crd
}

// merge applies the YAML in the printed text of a finding or a baseline.
func merge(t *testing.T, crd *definition, text string) *definition {
	t.Helper()
	crd = crd.DeepCopy()
	_, printed, _ := strings.Cut(text, " in YAML, merged into the ")
	name, _, _ := strings.Cut(printed, " ")
	_, printed, _ = strings.Cut(printed, "\n")
	printed, _, _ = strings.Cut(printed, "  Take care:")
	patch := must(yaml.YAMLToJSON([]byte(printed)))(t)
	if string(patch) == "{}" {
		t.Fatalf("a fix is empty:\n%s", text)
	}
	for i, version := range crd.Spec.Versions {
		if version.Name != name {
			continue
		}
		merged := must(jsonpatch.MergePatch(must(json.Marshal(version))(t), patch))(t)
		crd.Spec.Versions[i] = apiextensionsv1.CustomResourceDefinitionVersion{}
		if err := yaml.UnmarshalStrict(merged, &crd.Spec.Versions[i]); err != nil {
			t.Fatal(err)
		}
	}
	return crd
}

// install gives the CRD a group of its own, and returns a client for its first version.
func install(t *testing.T, crd *definition) (objects, error) {
	t.Helper()
	crd = crd.DeepCopy()
	crd.Spec.Group = fmt.Sprintf("case%d.example.com", groups.Add(1))
	crd.Name = crd.Spec.Names.Plural + "." + crd.Spec.Group
	resource := schema.GroupVersionResource{Group: crd.Spec.Group, Version: crd.Spec.Versions[0].Name, Resource: crd.Spec.Names.Plural}
	client := must(dynamic.NewForConfig(server.Config))(t).Resource(resource).Namespace("default")
	return objects{t, client, resource.GroupVersion().WithKind(crd.Spec.Names.Kind)}, server.InstallCRDs(t.Context(), crd)
}

// objects works on the one object that a test needs.
type objects struct {
	t      *testing.T
	client dynamic.ResourceInterface
	kind   schema.GroupVersionKind
}

func (o objects) object(fields string) *unstructured.Unstructured {
	o.t.Helper()
	var object unstructured.Unstructured
	if err := yaml.Unmarshal([]byte("{"+fields+"}"), &object.Object); err != nil {
		o.t.Fatal(err)
	}
	object.SetGroupVersionKind(o.kind)
	object.SetName("one")
	return &object
}

func (o objects) create() (*unstructured.Unstructured, error) {
	return o.client.Create(o.t.Context(), o.object(""), metav1.CreateOptions{})
}

func (o objects) patch(fields string, subresources ...string) (*unstructured.Unstructured, error) {
	patch := must(yaml.YAMLToJSON([]byte("{" + fields + "}")))(o.t)
	return o.client.Patch(o.t.Context(), "one", types.MergePatchType, patch, metav1.PatchOptions{}, subresources...)
}

// created installs the CRD and creates its object.
func created(t *testing.T, crd *definition) (objects, *unstructured.Unstructured) {
	t.Helper()
	o := must(install(t, crd))(t)
	must(o.create())(t)
	return o, must(o.client.Get(t.Context(), "one", metav1.GetOptions{}))(t)
}

func wantHealth(t *testing.T, object *unstructured.Unstructured, want kstatus.Status) {
	t.Helper()
	if got := must(kstatus.Compute(object))(t).Status; got != want {
		t.Errorf("kstatus says %s of status %v, want %s", got, object.Object["status"], want)
	}
}
