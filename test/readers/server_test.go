// Package readers_test shows guarded objects to the programs that read status.
package readers_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/internal/crdcheck"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/cluster"
)

var (
	server *cluster.Cluster
	api    client.Client
)

func TestMain(m *testing.M) {
	if err := serve(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serve(m *testing.M) (err error) {
	ctx := context.Background()
	if server, err = cluster.Start(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	scheme, crds := v1.NewScheme(), v1.CRDs()
	pointers := slices.IndexFunc(crds, func(crd *apiextensionsv1.CustomResourceDefinition) bool { return crd.Spec.Names.Kind == "Pointer" })
	if err := setBaseline(crds[pointers], "Ready", "Provisioned"); err != nil {
		return err
	}
	if err := errors.Join(clusterv1.AddToScheme(scheme), server.InstallCRDs(ctx, crds...)); err != nil {
		return err
	}
	if api, err = client.New(server.Config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	m.Run() // its result becomes the exit code
	return nil
}

// setBaseline gives status the default that crdcheck --baseline prints.
func setBaseline(crd *apiextensionsv1.CustomResourceDefinition, conditionTypes ...string) error {
	manifest, err := json.Marshal(crd)
	if err != nil {
		return err
	}
	report, err := crdcheck.CheckWithBaseline(conditionTypes, bytes.NewReader(manifest), "-")
	if err != nil || len(report.Baselines) != 1 {
		return errors.Join(err, fmt.Errorf("want one baseline for %s, got %+v", crd.Name, report))
	}
	properties := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties
	schema := properties["status"]
	schema.Default = &apiextensionsv1.JSON{}
	schema.Default.Raw, err = json.Marshal(report.Baselines[0].Default)
	properties["status"] = schema
	return err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// documented returns the one code block in docs/readers.md that is in this language and contains fragment.
func documented(t *testing.T, language, fragment string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/readers.md")
	must(t, err)
	blocks := regexp.MustCompile("```"+language+"\n([^`]*"+regexp.QuoteMeta(fragment)+"[^`]*)```").FindAllSubmatch(page, -1)
	if len(blocks) != 1 {
		t.Fatalf("docs/readers.md has %d %s blocks with %q, want 1", len(blocks), language, fragment)
	}
	return string(blocks[0][1])
}

func create[T client.Object](t *testing.T, obj T) T {
	t.Helper()
	obj.SetNamespace(metav1.NamespaceDefault)
	obj.SetGenerateName("read-")
	must(t, api.Create(t.Context(), obj))
	return obj
}

func editSpec(t *testing.T, obj client.Object) {
	t.Helper()
	patch := fmt.Appendf(nil, `{"spec":{"size":%d}}`, obj.GetGeneration())
	must(t, api.Patch(t.Context(), obj, client.RawPatch(types.MergePatchType, patch)))
}

// stored returns the object as a reader gets it, with nothing added or dropped
// by a Go type.
func stored(t *testing.T, obj client.Object) *unstructured.Unstructured {
	t.Helper()
	kind, err := api.GroupVersionKindFor(obj)
	must(t, err)
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(kind)
	must(t, api.Get(t.Context(), client.ObjectKeyFromObject(obj), u))
	return u
}

func newGuard[T client.Object](t *testing.T, options status.Options[T]) *status.Guard[T] {
	t.Helper()
	guard, err := status.NewGuard(api, options)
	must(t, err)
	return guard
}

// pass runs body once under the guard, and returns the guard's error.
func pass[T client.Object](ctx context.Context, guard *status.Guard[T], obj T, body func(T) error) error {
	_, err := guard.Wrap(func(_ context.Context, obj T) (reconcile.Result, error) {
		return reconcile.Result{}, body(obj)
	}).Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(obj)})
	return err
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil })
	if err != nil {
		t.Fatalf("waiting for %s: %v", what, err)
	}
}
