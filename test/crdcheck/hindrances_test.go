package crdcheck_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	guardconditions "github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/crdcheck"
	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/status"
)

// usualWith is a clean CRD, with one piece of its list of conditions replaced.
func usualWith(t *testing.T, from, to string) *definition {
	return define(t, withStatus(statusWith(strings.Replace(listOf(usualFields), from, to, 1), unobserved)))
}

func withoutStamps(t *testing.T) *definition { return usualWith(t, generation, "") }

func withTypes(t *testing.T, enum string) *definition {
	return usualWith(t, "type: {type: string", "type: {type: string, enum: ["+enum+"]")
}

func withReasons(t *testing.T, enum ...string) *definition {
	return usualWith(t, "reason: {", "reason: {enum: ["+strings.Join(enum, ", ")+"], ")
}

func withSeverity(t *testing.T, schema string) *definition {
	list := listOf(usualFields + ", severity: " + schema)
	return define(t, withStatus(statusWith(strings.Replace(list, "required: [", "required: [severity, ", 1), unobserved)))
}

func withMaxItems(t *testing.T, limit int) *definition {
	return usualWith(t, "type: array", fmt.Sprint("type: array, maxItems: ", limit))
}

func withMaxLength(t *testing.T, limit int) *definition {
	return usualWith(t, "message: {", fmt.Sprintf("message: {maxLength: %d, ", limit))
}

func TestOnlyASchemaThatHindersAGuardGetsANote(t *testing.T) {
	for name, tc := range map[string]struct {
		crd      *definition
		baseline []string
		rule     crdcheck.Rule
		says     string
	}{
		"usual":         {crd: usualWith(t, "", "")},
		"no conditions": {crd: define(t, withStatus(statusWith("", unobserved)))},

		"no stamps":       {withoutStamps(t), nil, crdcheck.ConditionGeneration, "Add an optional integer observedGeneration"},
		"open conditions": {crd: usualWith(t, generation+"}", "}, x-kubernetes-preserve-unknown-fields: true")},

		"enum without two": {withTypes(t, "Ready, Stalled"), nil, crdcheck.ConditionTypes, "refuses: Reconciling, Paused."},
		"pattern":          {usualWith(t, "type: {", "type: {pattern: '^[RS]', "), nil, crdcheck.ConditionTypes, "refuses: Paused."},
		"enum with all":    {crd: withTypes(t, "Available, Reconciling, Stalled, Paused")},

		"reasons without one": {withReasons(t, decide.DefaultReasons()[1:]...), nil, crdcheck.ConditionReasons, "refuses: Pending."},
		"all reasons":         {crd: withReasons(t, decide.DefaultReasons()...)},

		"required key":          {withSeverity(t, "{type: string}"), nil, crdcheck.ConditionKeys, "does not set: severity."},
		"required with default": {crd: withSeverity(t, "{type: string, default: Info}")},

		"six items":             {withMaxItems(t, 6), nil, crdcheck.ConditionsMaxItems, "at least 7"},
		"seven items":           {crd: withMaxItems(t, 7)},
		"seven with five names": {withMaxItems(t, 7), strings.Fields("A B C D E"), crdcheck.ConditionsMaxItems, "at least 8"},

		"a short message": {crd: withMaxLength(t, 100)},
	} {
		r := report(t, tc.crd, tc.baseline...)
		switch {
		case tc.baseline == nil && r.Err() != nil:
			t.Errorf("%s: the check failed: %v", name, r.Err())
		case tc.rule == "" && len(r.Notes) == 0:
		case len(r.Notes) != 1 || r.Notes[0].Rule != tc.rule || !strings.Contains(r.Notes[0].Text, tc.says):
			t.Errorf("%s: got %v, want %q with %q", name, r.Notes, tc.rule, tc.says)
		}
	}
}

func noteSays(t *testing.T, crd *definition, consequence string) {
	t.Helper()
	if notes := report(t, crd).Notes; len(notes) != 1 || !strings.Contains(notes[0].Text, consequence) {
		t.Fatalf("no note says %q: %v", consequence, notes)
	}
}

var request = reconcile.Request{NamespacedName: client.ObjectKey{Namespace: "default", Name: "one"}}

// guarded is an object under a guard whose summary is Ready.
type guarded struct {
	objects
	guard *status.Guard[*unstructured.Unstructured]
}

func underGuard(t *testing.T, crd *definition, inputs ...string) guarded {
	t.Helper()
	o, _ := created(t, crd)
	var members []guardconditions.Member
	for _, input := range inputs {
		members = append(members, guardconditions.Positive(input))
	}
	return guarded{o, must(status.NewGuard(must(client.New(server.Config, client.Options{}))(t), status.Options[*unstructured.Unstructured]{
		Conditions: guardconditions.NewSet("Ready", members...), GroupVersionKind: o.kind,
	}))(t)}
}

// pass reconciles once with a body that marks the given inputs True, and returns the stored conditions.
func (g guarded) pass(ending error, inputs ...string) map[string]metav1.Condition {
	g.t.Helper()
	// Most of these passes fail on purpose, and are judged by what they store.
	_, _ = g.guard.Wrap(func(_ context.Context, object *unstructured.Unstructured) (reconcile.Result, error) {
		for _, input := range inputs {
			guardconditions.MarkTrue(object, input, "Done", "")
		}
		return reconcile.Result{}, ending
	}).Reconcile(g.t.Context(), request)
	stored := map[string]metav1.Condition{}
	for _, condition := range guardconditions.List(must(g.client.Get(g.t.Context(), "one", metav1.GetOptions{}))(g.t)) {
		stored[condition.Type] = condition
	}
	return stored
}

func TestWithoutStampsAConditionThatWasNotSetAgainIsStoredAsUnknown(t *testing.T) {
	noteSays(t, withoutStamps(t), "as Unknown")
	for crd, want := range map[*definition]metav1.ConditionStatus{withoutStamps(t): "Unknown", usualWith(t, "", ""): "True"} {
		g := underGuard(t, crd, "A", "B")
		g.pass(nil, "A", "B")
		must(g.patch("spec: {size: 2}"))(t)
		if got := g.pass(nil, "A")["B"]; got.Status != want {
			t.Errorf("B is %+v, want %s", got, want)
		}
	}
}

func TestWithAnEnumThatLacksTheGuardsTypesNeitherAStallNorAPauseShows(t *testing.T) {
	hindering := withTypes(t, "Ready")
	noteSays(t, hindering, "Flux waits on a terminal error instead of failing, and without Paused, a pause does not show")
	for crd, want := range map[*definition]kstatus.Status{
		hindering: kstatus.InProgressStatus, withTypes(t, "Ready, Reconciling, Stalled, Paused"): kstatus.FailedStatus,
	} {
		g := underGuard(t, crd)
		g.pass(reconcile.TerminalError(errors.New("no such size")))
		wantHealth(t, must(g.client.Get(t.Context(), "one", metav1.GetOptions{}))(t), want)
		if stored := g.pass(status.Paused("by hand")); strings.Contains(fmt.Sprint(stored), "by hand") == (crd == hindering) {
			t.Errorf("a pause stored %v", stored)
		}
	}
}

func TestWithARequiredKeyANewObjectGetsNoConditions(t *testing.T) {
	crd := withSeverity(t, "{type: string}")
	noteSays(t, crd, "a new object may get no status at all")
	if stored := underGuard(t, crd).pass(nil); len(stored) > 0 {
		t.Errorf("stored %v", stored)
	}
}

func TestARefusedReasonIsReplaced(t *testing.T) {
	crd := withReasons(t, "Available")
	noteSays(t, crd, "stores the nearest that it allows")
	if ready := underGuard(t, crd).pass(nil)["Ready"]; ready.Status != "True" || ready.Reason != "Available" {
		t.Errorf("stored %v", ready)
	}
}

func TestTheReasonsThatTheNoteAsksForAreEnough(t *testing.T) {
	g := underGuard(t, withReasons(t, append(decide.DefaultReasons(), "Done")...), "A")
	for _, step := range []struct {
		ending error
		inputs []string
		want   string
	}{
		{nil, nil, "Pending"},
		{nil, []string{"A"}, "Satisfied"},
		{status.Paused("by hand"), nil, "Stale"},
		{reconcile.TerminalError(errors.New("no such size")), nil, status.ReasonFailed},
	} {
		if got := g.pass(step.ending, step.inputs...)["Ready"]; got.Reason != step.want {
			t.Errorf("after %v, Ready is %+v, want the reason %s", step.ending, got, step.want)
		}
		must(g.patch("spec: {size: " + fmt.Sprint(len(step.want)) + "}"))(t)
	}
}

func TestWithNoRoomForTheGuardsConditionsOnlyTheyAreLost(t *testing.T) {
	inputs := []string{"A", "B", "C"}
	const cause = "the disk is full"
	for name, tc := range map[string]struct {
		crd  *definition
		lost bool
	}{
		"maxItems":         {withMaxItems(t, 4), true},
		"pattern on type":  {usualWith(t, "type: {", "type: {pattern: '^(Ready|.)$', "), true},
		"advised maxItems": {withMaxItems(t, 7), false},
	} {
		if tc.lost {
			noteSays(t, tc.crd, "guard leaves")
		}
		g := underGuard(t, tc.crd, inputs...)
		for _, ending := range []error{errors.New(cause), status.WaitingForEvent("Disk", cause), status.Paused(cause)} {
			g.pass(nil, inputs...)
			stored := g.pass(ending, inputs...)
			paused := status.OutcomeOf(ending).Kind == status.OutcomePaused
			if (len(stored) == 1+len(inputs)) != tc.lost || !paused && stored["Ready"].Message != cause {
				t.Errorf("%s: %T stored %v", name, ending, stored)
			}
		}
	}
}

func TestAMessageOverTheLimitIsOnlyCut(t *testing.T) {
	stored := underGuard(t, withMaxLength(t, 100), "A").pass(errors.New(strings.Repeat("x", 2000)), "A")
	if ready := stored["Ready"]; stored["A"].Status != "True" || ready.Reason != status.ReasonFailed || !strings.HasSuffix(ready.Message, "[cut]") {
		t.Errorf("got %+v", stored)
	}
}
