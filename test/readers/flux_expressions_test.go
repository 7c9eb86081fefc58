package readers_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/apis/kustomize"
	"github.com/fluxcd/pkg/runtime/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// documentedHealthCheck returns the healthCheckExprs entry in docs/readers.md, with the edits that the page
// asks of its reader: the kind, and the name of the summary condition.
func documentedHealthCheck(t *testing.T, obj client.Object, summary string) kustomize.CustomHealthCheck {
	t.Helper()
	var kustomization struct {
		Spec struct {
			Wait             bool                          `json:"wait"`
			HealthCheckExprs []kustomize.CustomHealthCheck `json:"healthCheckExprs"`
		} `json:"spec"`
	}
	must(t, yaml.UnmarshalStrict([]byte(documented(t, "yaml", "healthCheckExprs:")), &kustomization))
	if n := len(kustomization.Spec.HealthCheckExprs); n != 1 {
		t.Fatalf("the block has %d health checks, want 1", n)
	}
	kind, err := api.GroupVersionKindFor(obj)
	must(t, err)
	check := kustomization.Spec.HealthCheckExprs[0]
	check.APIVersion, check.Kind = kind.ToAPIVersionAndKind()
	check.Current = strings.Replace(check.Current, "'Ready'", "'"+summary+"'", 1)
	return check
}

// fluxHealth asks the reader that Flux makes from healthCheckExprs.
func fluxHealth(t *testing.T, check kustomize.CustomHealthCheck, u *unstructured.Unstructured) (kstatus.Status, error) {
	t.Helper()
	newReader, err := cel.NewStatusReader([]kustomize.CustomHealthCheck{check})
	must(t, err)
	result, err := newReader(api.RESTMapper()).ReadStatusForObject(t.Context(), nil, u)
	must(t, err)
	return kstatus.Status(result.Status), result.Error
}

func wantFluxHealth(t *testing.T, what string, check kustomize.CustomHealthCheck, obj client.Object, want kstatus.Status) {
	t.Helper()
	u := stored(t, obj)
	if got, err := fluxHealth(t, check, u); got != want || err != nil {
		t.Errorf("%s: got %s (error: %v), want %s\n%v", what, got, err, want, u.Object["status"])
	}
}

func TestFluxFailsOnAMereWaitIfFailedTestsReady(t *testing.T) {
	guard := newGuard(t, status.Options[*v1.Widget]{Conditions: conditions.NewSet("Ready")})
	widget := create(t, &v1.Widget{})
	// Flux runs no expression until status.observedGeneration is current.
	must(t, pass(t.Context(), guard, widget, func(*v1.Widget) error { return nil }))
	must(t, pass(t.Context(), guard, widget, func(*v1.Widget) error { return status.Waiting("Rebooting", "", 0) }))

	check := documentedHealthCheck(t, widget, "Ready")
	wantFluxHealth(t, "the documented expressions", check, widget, kstatus.InProgressStatus)
	check.InProgress, check.Failed = "", "status.conditions.exists(c, c.type == 'Ready' && c.status == 'False')"
	wantFluxHealth(t, "failed when Ready is False", check, widget, kstatus.FailedStatus)
}

func TestFluxExpressionsReplaceKstatus(t *testing.T) {
	guard := newGuard(t, status.Options[*v1.Widget]{Conditions: conditions.NewSet("Ready")})
	widget, broken := create(t, &v1.Widget{}), errors.New("broken")
	if err := pass(t.Context(), guard, widget, func(*v1.Widget) error { return reconcile.TerminalError(broken) }); !errors.Is(err, broken) {
		t.Fatalf("the reconcile returned %v", err)
	}
	check := documentedHealthCheck(t, widget, "Ready")
	wantFluxHealth(t, "the documented expressions", check, widget, kstatus.FailedStatus)
	check.Failed = ""
	wantFluxHealth(t, "Stalled, with no expression for it", check, widget, kstatus.InProgressStatus)
}

func TestFluxExpressionsWaitOnAStatusWithNoConditions(t *testing.T) {
	plain := create(t, &v1.Plain{})
	plain.Status.Phase = "Pending"
	must(t, api.Status().Update(t.Context(), plain))
	wantFluxHealth(t, "only a phase", documentedHealthCheck(t, plain, "Ready"), plain, kstatus.InProgressStatus)
}

func TestFluxExpressionsUnderOtherGuardOptions(t *testing.T) {
	type options = status.Options[*v1.Plain]
	broken := errors.New("broken")
	for name, tc := range map[string]struct {
		options options
		stalled kstatus.Status
	}{
		// Ready stays True, so only Reconciling and Stalled show the failures.
		"KeepSummaryOnFailure": {options{
			Conditions: conditions.NewSet("Ready", conditions.Negative("Degraded")), FailureCondition: "Degraded", KeepSummaryOnFailure: true,
		}, kstatus.FailedStatus},
		// kstatus has nothing to read here but status.observedGeneration.
		"DisableKstatus and another name": {options{Conditions: conditions.NewSet("Available"), DisableKstatus: true}, kstatus.InProgressStatus},
	} {
		t.Run(name, func(t *testing.T) {
			guard, plain := newGuard(t, tc.options), create(t, &v1.Plain{})
			check := documentedHealthCheck(t, plain, tc.options.Conditions.Summary())
			for _, step := range []struct {
				what string
				err  error
				want kstatus.Status
			}{
				{"a success", nil, kstatus.CurrentStatus},
				{"a failure", broken, kstatus.InProgressStatus},
				{"a terminal failure", reconcile.TerminalError(broken), tc.stalled},
				{"a recovery", nil, kstatus.CurrentStatus},
			} {
				if err := pass(t.Context(), guard, plain, func(*v1.Plain) error { return step.err }); !errors.Is(err, step.err) {
					t.Fatalf("the reconcile returned %v, want %v", err, step.err)
				}
				wantFluxHealth(t, step.what, check, plain, step.want)
			}
		})
	}
}
