package readers_test

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/conditions/conditionstest"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// release is a Helm release of a local chart.
type release struct {
	t                    *testing.T
	program, home, chart string
	name                 string
}

func newRelease(t *testing.T, name string) release {
	t.Helper()
	program := filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "helm")
	if _, err := os.Stat(program); err != nil || !server.Full {
		t.Skip("needs a full server and Helm 4: set KUBEBUILDER_ASSETS to a folder that has helm too")
	}
	// The suffix lets -count repeat a test on one server.
	r := release{t: t, program: program, home: t.TempDir(), chart: t.TempDir(), name: name + "-" + rand.String(5)}
	r.write("Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}")
	return r
}

func (r release) write(path, content string) {
	r.t.Helper()
	path = filepath.Join(r.chart, path)
	must(r.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(r.t, os.WriteFile(path, []byte(content), 0o600))
}

// add puts obj in the chart, under the name of the release.
func (r release) add(obj client.Object, size int) {
	r.t.Helper()
	kind, err := api.GroupVersionKindFor(obj)
	must(r.t, err)
	obj.SetNamespace(metav1.NamespaceDefault)
	obj.SetName(r.name)
	r.write("templates/object.yaml", fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {size: %d}}", kind.GroupVersion(), kind.Kind, r.name, size))
}

// command inherits no environment, since variables such as HELM_KUBEAPISERVER override the kubeconfig.
func (r release) command(verb string, flags ...string) *exec.Cmd {
	cmd := exec.CommandContext(r.t.Context(), r.program, append([]string{verb, r.name, r.chart, "--namespace=default"}, flags...)...)
	cmd.Env = []string{
		"KUBECONFIG=" + server.Kubeconfig,
		"HOME=" + r.home,
		"HELM_CACHE_HOME=" + filepath.Join(r.home, "cache"),
		"HELM_CONFIG_HOME=" + filepath.Join(r.home, "config"),
		"HELM_DATA_HOME=" + filepath.Join(r.home, "data"),
	}
	return cmd
}

func (r release) mustRun(verb string, flags ...string) {
	r.t.Helper()
	if out, err := r.command(verb, flags...).CombinedOutput(); err != nil {
		r.t.Fatalf("helm %s: %v\n%s", verb, err, out)
	}
}

// wait runs Helm with --wait. Once Helm logs that it has found the object in progress, operator runs.
// The error has Helm's log.
func (r release) wait(verb, timeout string, operator func()) error {
	r.t.Helper()
	cmd := r.command(verb, "--wait", "--timeout="+timeout, "--debug")
	stderr, err := cmd.StderrPipe()
	must(r.t, err)
	must(r.t, cmd.Start())
	var log strings.Builder
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		log.WriteString(lines.Text() + "\n")
		if operator != nil && strings.Contains(lines.Text(), "actualStatus=InProgress") {
			operator()
			operator = nil
		}
	}
	err = cmd.Wait()
	if operator != nil {
		r.t.Fatalf("helm %s ended (error: %v) and never found the object in progress:\n%s", verb, err, &log)
	}
	if err != nil {
		return fmt.Errorf("helm %s: %w\n%s", verb, err, &log)
	}
	return nil
}

// wantDocumented checks that Helm's last words are the block in docs/readers.md that contains fragment.
func (r release) wantDocumented(err error, fragment string) {
	r.t.Helper()
	_, last, _ := strings.Cut(fmt.Sprint(err), "\nError: ")
	got := "Error: " + strings.ReplaceAll(last, r.name, "w")
	if want := documented(r.t, "text", fragment); got != want {
		r.t.Errorf("want the error\n%sgot %v", want, err)
	}
}

// reconcileWith returns an operator that reconciles the widget once, with a function that returns outcome.
func reconcileWith(t *testing.T, widget *v1.Widget, outcome error) func() {
	guard := newGuard(t, status.Options[*v1.Widget]{Conditions: conditions.NewSet("Ready")})
	return func() {
		if err := pass(t.Context(), guard, widget, func(*v1.Widget) error { return outcome }); !errors.Is(err, outcome) {
			must(t, err)
		}
	}
}

func TestHelmWaitsUntilTheObjectIsReady(t *testing.T) {
	r, widget := newRelease(t, "ready"), &v1.Widget{}
	succeed := reconcileWith(t, widget, nil)
	r.add(widget, 1)
	must(t, r.wait("install", "2m", succeed))
	r.add(widget, 2)
	must(t, r.wait("upgrade", "2m", succeed))
}

func TestHelmFailsOnATerminalFailureBeforeItsTimeout(t *testing.T) {
	r, widget := newRelease(t, "stalled"), &v1.Widget{}
	r.add(widget, 1)
	err := r.wait("install", "2m", reconcileWith(t, widget, reconcile.TerminalError(errors.New("the size is invalid"))))
	r.wantDocumented(err, "status: Failed")
}

func TestHelmWaitsUntilItsTimeout(t *testing.T) {
	for name, tc := range map[string]struct {
		outcome error
		stored  conditionstest.Expectation
	}{
		"created paused": {status.Paused("on hold"), conditionstest.True(status.ConditionPaused)},
		"to be retried":  {errors.New("the disk is full"), conditionstest.False("Ready")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, widget := newRelease(t, "unfinished"), &v1.Widget{}
			r.add(widget, 1)
			r.wantDocumented(r.wait("install", "10s", reconcileWith(t, widget, tc.outcome)), "status: InProgress")
			conditionstest.Assert(t, stored(t, widget), tc.stored)
		})
	}
}

func TestHelmDoesNotWaitForAnOperatorIfStatusHasNoDefault(t *testing.T) {
	r, plain := newRelease(t, "no-default"), &v1.Plain{}
	r.add(plain, 1)
	r.mustRun("install", "--wait", "--timeout=2m")
	if got, found := stored(t, plain).Object["status"]; found {
		t.Errorf("the object has the status %v, want none", got)
	}
}

func TestHelmsLegacyWaitIgnoresCustomResources(t *testing.T) {
	r, widget := newRelease(t, "legacy"), &v1.Widget{}
	r.add(widget, 1)
	r.mustRun("install", "--wait=legacy", "--timeout=2m")
	if result, err := kstatus.Compute(stored(t, widget)); err != nil || result.Status != kstatus.InProgressStatus {
		t.Errorf("kstatus says %v (error: %v), want InProgress", result, err)
	}
}

func TestHelmUpgradeLeavesTheCRDsFolderAlone(t *testing.T) {
	r := newRelease(t, "crds")
	group := r.name + ".example.com"
	writeCRD := func(statusSchema string) {
		r.write("crds/gadgets.yaml", fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {status: %[2]s}}}}
`, group, statusSchema))
	}
	storedDefault := func() string {
		out, err := server.Kubectl(t.Context(), "get", "crd", "gadgets."+group, "-o=jsonpath={..status.default}").Output()
		must(t, err)
		return string(out)
	}
	writeCRD("{type: object}")
	r.mustRun("install")
	writeCRD("{type: object, properties: {observedGeneration: {type: integer}}, default: {observedGeneration: -1}}")
	r.mustRun("upgrade")
	if got := storedDefault(); got != "" {
		t.Errorf("after helm upgrade, the default is %s, want none", got)
	}

	// This is what the page tells the reader to do.
	if out, err := server.Kubectl(t.Context(), "apply", "--server-side", "--force-conflicts", "-f", filepath.Join(r.chart, "crds")).CombinedOutput(); err != nil {
		t.Fatalf("kubectl apply: %v\n%s", err, out)
	}
	if got, want := storedDefault(), `{"observedGeneration":-1}`; got != want {
		t.Errorf("after kubectl apply, the default is %q, want %s", got, want)
	}
}
