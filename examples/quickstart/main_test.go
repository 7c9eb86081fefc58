package main

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/examples/internal/rig"
	v1 "github.com/statusguard/statusguard/examples/quickstart/api/v1"
	"github.com/statusguard/statusguard/internal/crdcheck"
	other "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/cluster"
)

func TestMain(m *testing.M) {
	if os.Getenv(cloudVariable) != "" {
		main() // this process is the operator
		return
	}
	m.Run()
}

func play(t *testing.T, args ...string) {
	t.Helper()
	var out strings.Builder
	if err := run(t.Context(), args, &out); err != nil {
		t.Fatalf("%v\n%s", err, out.String())
	}
	var verdicts []string
	for _, match := range regexp.MustCompile(`(?m)^ {9}(\w+)`).FindAllStringSubmatch(out.String(), -1) {
		verdicts = append(verdicts, match[1])
	}
	want := strings.Fields("InProgress InProgress Current InProgress InProgress Current Terminating NotFound")
	if diff := cmp.Diff(want, verdicts); diff != "" {
		t.Errorf("%s\n%s", diff, out.String())
	}
}

func TestStoryIgnoresTheAmbientKubeconfig(t *testing.T) {
	broken := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(broken, []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", broken)
	play(t)
}

// On a cluster in use, other kinds are written all the time, so the Widgets'
// watch cache is never at the newest version.
func TestStoryOnABusyClusterRemovesOnlyItsCRD(t *testing.T) {
	server, err := cluster.Start(t.Context())
	rig.Must(t, err)
	defer server.Stop() //nolint:errcheck // the cluster's own test covers it
	rig.Must(t, server.InstallCRDFiles(t.Context(), "../../test/api/v1/crds/test.statusguard.dev_parts.yaml"))
	scheme := other.NewScheme()
	rig.Must(t, apiextensionsv1.AddToScheme(scheme))
	c, err := client.New(server.Config, client.Options{Scheme: scheme})
	rig.Must(t, err)

	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			err := c.Create(ctx, &other.Part{ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "part-"}})
			if err != nil && ctx.Err() == nil {
				t.Error(err)
			}
		}, 50*time.Millisecond)
	})
	play(t, "--kubeconfig", server.Kubeconfig)

	var crds apiextensionsv1.CustomResourceDefinitionList
	rig.Must(t, c.List(t.Context(), &crds))
	var left []string
	for _, crd := range crds.Items {
		if crd.DeletionTimestamp == nil {
			left = append(left, crd.Spec.Names.Kind)
		}
	}
	if !slices.Equal(left, []string{"Part"}) {
		t.Errorf("left the CRDs of %v, want only Part", left)
	}
}

func TestEachLieIsCaught(t *testing.T) {
	for want, lie := range map[string]func(w *v1.Widget){
		"volume of 1 GiB, not 2": func(w *v1.Widget) { w.Spec.Size = 2 },
		"kstatus says Current":   func(w *v1.Widget) { w.Status.Conditions[0].ObservedGeneration = 9 },
		"no finalizer":           func(w *v1.Widget) { w.Finalizers = nil },
		"no conditions":          func(w *v1.Widget) { w.Status = v1.WidgetStatus{ObservedGeneration: -1} },
		"does not exist":         func(w *v1.Widget) { w.Status.ObservedGeneration, w.Status.Conditions[0].Status = 2, "False" },
	} {
		w := &v1.Widget{ObjectMeta: metav1.ObjectMeta{Generation: 1, Finalizers: []string{"f"}}, Spec: v1.WidgetSpec{Size: 1}}
		conditions.MarkTrue(w, "Ready", "Fine", "")
		lie(w)
		verdict, err := judge(w)
		if err == nil {
			err = check(w, verdict, 1)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCRDIsClean(t *testing.T) {
	if err := crdcheck.Verify("crd"); err != nil {
		t.Error(err)
	}
}
