package readers_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/runtime/conditions/check"
	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// fluxObjections returns the rules of Flux's checker that u breaks.
func fluxObjections(t *testing.T, u *unstructured.Unstructured, midPass bool) []string {
	t.Helper()
	checker := check.NewChecker(nil, &check.Conditions{NegativePolarity: []string{"Stalled", "Degraded", "Reconciling"}})
	if midPass {
		checker = check.NewInProgressChecker(nil)
	}
	checker.DisableFetch = true
	var widget v1.Widget // for its accessors; the other kinds' JSON fits it
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &widget))
	fail, warn := checker.Check(t.Context(), &widget)

	var rules []string
	for _, result := range []error{fail, warn} {
		if all, ok := errors.AsType[kerrors.Aggregate](result); ok {
			for _, err := range all.Errors() {
				rules = append(rules, fluxRule(err.Error()))
			}
		} else {
			must(t, result)
		}
	}
	slices.Sort(rules)
	return rules
}

// fluxRule names a rule as Flux's source does. Its errors carry only the text.
func fluxRule(text string) string {
	for fragment, rule := range map[string]string{
		"cannot be True when Ready":             "FAIL0001",
		"must always be present":                "FAIL0002",
		"must be False when Reconciling":        "FAIL0003",
		"must be False when Stalled":            "FAIL0004",
		"False when the ObservedGeneration":     "FAIL0007",
		"False when any of the status":          "FAIL0008",
		"must be equal to the root":             "FAIL0009",
		"condition present when Ready":          "WARN0001",
		"should have the value of the negative": "WARN0002",
	} {
		if strings.Contains(text, fragment) {
			return rule
		}
	}
	return text
}

// Each case is in the table of differences in docs/readers.md.
func TestFluxObjectsOnlyWhereWeDifferOnPurpose(t *testing.T) {
	type options = status.Options[*v1.Widget]
	set := conditions.NewSet("Ready", conditions.Negative("Degraded"), conditions.Informational("Note"))
	broken := errors.New("broken")
	succeed, fail := func(*v1.Widget) error { return nil }, func(*v1.Widget) error { return broken }
	mark := func(conditionType string, verdict conditions.Verdict) func(*v1.Widget) error {
		return func(w *v1.Widget) error { conditions.Mark(w, conditionType, verdict); return nil }
	}
	for name, tc := range map[string]struct {
		options       options
		first, second func(*v1.Widget) error
		edit          bool // between the two passes
		want          []string
	}{
		"a failure condition": {options{Conditions: set, FailureCondition: "Degraded"}, succeed, fail, false, nil},
		"a summary kept on failure": {options{Conditions: set, FailureCondition: "Degraded", KeepSummaryOnFailure: true},
			succeed, fail, false, []string{"FAIL0001", "FAIL0003", "WARN0001"}},
		"another summary": {options{Conditions: conditions.NewSet("Available")}, succeed, succeed, false, []string{"FAIL0002"}},
		"an Unknown input": {options{Conditions: conditions.NewSet("Ready", conditions.Positive("Provisioned"))},
			succeed, succeed, false, []string{"FAIL0003"}},
		"an Unknown input past the deadline": {options{Conditions: conditions.NewSet("Ready", conditions.Positive("Provisioned")), ProgressDeadline: 1},
			succeed, succeed, false, []string{"FAIL0004"}},
		"a stale condition that does not count": {options{Conditions: set},
			mark("Note", conditions.Verdict{Status: "True", Reason: "Noted"}), succeed, true, []string{"FAIL0008", "FAIL0009"}},
		"a negative condition that is False": {options{Conditions: set},
			succeed, mark("Degraded", conditions.Verdict{Status: "False", Reason: "Fine"}), false, []string{"WARN0001"}},
		"a summary that names its input": {options{Conditions: set},
			succeed, mark("Degraded", conditions.Verdict{Status: "True", Reason: "Slow", Message: "slow"}), false, []string{"WARN0002"}},
	} {
		t.Run(name, func(t *testing.T) {
			guard, widget := newGuard(t, tc.options), create(t, &v1.Widget{})
			must(t, pass(t.Context(), guard, widget, tc.first))
			if tc.edit {
				editSpec(t, widget)
			}
			if err := pass(t.Context(), guard, widget, tc.second); !errors.Is(err, broken) {
				must(t, err)
			}
			if diff := cmp.Diff(tc.want, fluxObjections(t, stored(t, widget), false)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
	t.Run("no top-level generation", func(t *testing.T) {
		guard, bare := newGuard(t, status.Options[*v1.Bare]{Conditions: set}), create(t, &v1.Bare{})
		must(t, pass(t.Context(), guard, bare, func(*v1.Bare) error { return nil }))
		if diff := cmp.Diff([]string{"FAIL0007", "FAIL0009"}, fluxObjections(t, stored(t, bare), false)); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}
