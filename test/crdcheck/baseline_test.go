package crdcheck_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/internal/crdcheck"
)

// Pieces of a condition's schema, and of the baseline that goes with them.
const (
	typeAndStatus = "type: {type: string}, status: {type: string}"
	timeProperty  = "lastTransitionTime: {type: string, format: date-time}"
	usualFields   = typeAndStatus + ", " + timeProperty + ", reason: {type: string}, message: {type: string}, " + generation

	unknown     = "status: Unknown"
	placeholder = unknown + ", lastTransitionTime: '1970-01-01T00:00:00.000000Z'"
	pending     = placeholder + ", reason: Pending, message: the controller has not reported on this yet"
)

// listOf is a keyed list of conditions with the given properties, of which type and those named are required.
func listOf(properties string, required ...string) string {
	return "conditions: {type: array, " + keyedByType + ", items: {type: object, required: [" +
		strings.Join(append(required, "type"), ", ") + "], properties: {" + properties + "}}}"
}

func statusWith(properties string, keywords ...string) string {
	return strings.Join(append(keywords, "type: object, properties: {"+generation+", "+properties+"}"), ", ")
}

func withListKeyword(keyword, list string) string {
	return strings.Replace(list, "type: array", "type: array, "+keyword, 1)
}

// withBaseline merges in the printed YAML of every baseline.
func withBaseline(t *testing.T, crd *definition, types ...string) *definition {
	t.Helper()
	r := report(t, crd, types...)
	if len(r.Errors) > 0 {
		t.Fatal(r.Errors)
	}
	for _, baseline := range r.Baselines {
		crd = merge(t, crd, baseline.String())
	}
	return crd
}

func TestANewObjectHasThePrintedBaseline(t *testing.T) {
	both := func(fields string) string {
		return "conditions: [{type: Ready, " + fields + "}, {type: example.com/Up, " + fields + "}]"
	}
	const behind = "observedGeneration: -1, "
	usual := listOf(usualFields)
	for name, tc := range map[string]struct{ status, want string }{
		"usual":                  {statusWith(usual), behind + both(pending)},
		"only a type and status": {statusWith(listOf(typeAndStatus)), behind + both(unknown)},
		"open status":            {"type: object, x-kubernetes-preserve-unknown-fields: true", behind + both(pending)},
		"open conditions": {
			statusWith("conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}"), behind + both(pending),
		},
		"open list": {
			statusWith("conditions: {type: array, x-kubernetes-preserve-unknown-fields: true, items: {type: object}}"), behind + both(pending),
		},
		"no top-level generation": {"type: object, properties: {" + usual + "}", both(pending)},
		"just enough room":        {statusWith(withListKeyword("maxItems: 2", usual)), behind + both(pending)},
		"keyed by status too": {
			statusWith(strings.Replace(listOf(usualFields, "status"), "keys: [type]", "keys: [type, status]", 1)), behind + both(pending),
		},
		"optional fields that refuse the wording": {
			statusWith(listOf(typeAndStatus + ", reason: {type: string, enum: [Up]}, message: {type: string, maxLength: 20}")), behind + both(unknown),
		},
		"required fields that refuse the wording": {
			statusWith(listOf(typeAndStatus+", reason: {type: string, enum: [Up, Unknown]}, message: {type: string, maxLength: 20}", "reason", "message")),
			behind + both(unknown+", reason: Unknown, message: ''"),
		},
		"patterns and minimum lengths": {
			statusWith(listOf(typeAndStatus+", reason: {type: string, pattern: '^[a-z]+$'}, message: {type: string, minLength: 1, maxLength: 20}", "reason", "message")),
			behind + both(unknown+", reason: pending, message: Pending"),
		},
		"further required fields": {
			statusWith(listOf(usualFields+", severity: {type: string, enum: [Error, Info], default: Info}, tries: {type: integer}, "+
				"lastProbeTime: {type: string, format: date-time}, extra: {type: string}", "severity", "tries", "lastProbeTime", "observedGeneration")),
			behind + both(pending+", severity: Info, tries: 0, lastProbeTime: '1970-01-01T00:00:00.000000Z', observedGeneration: 0"),
		},
		"required status fields": {
			statusWith(usual+", ready: {type: boolean}, nodes: {type: array, items: {type: string}}", "required: [ready, nodes, conditions]"),
			behind + "ready: false, nodes: [], " + both(pending),
		},
		"other fields and conditions of a present default": {
			statusWith(usual+", phase: {type: string}, left: {type: integer, nullable: true}", "required: [left]",
				"default: {observedGeneration: 0, phase: New, left: null, conditions: [{type: Accepted, status: 'False'}]}"),
			behind + "phase: New, left: null, " + strings.Replace(both(pending), "[", "[{type: Accepted, status: 'False'}, ", 1),
		},
		"named conditions that are no baseline": {
			statusWith(listOf(usualFields+", severity: {type: string}"), "default: {conditions: ["+
				"{type: Ready, status: 'True', reason: Up, observedGeneration: 1, severity: Info}, {type: Ready, status: 'False'}, "+
				"{type: example.com/Up, status: Unknown, reason: New, lastTransitionTime: '2020-01-01T00:00:00Z'}]}"),
			behind + strings.Replace(both(pending), "Ready,", "Ready, severity: Info,", 1),
		},
		"a baseline in the user's own words": {
			statusWith(usual, "default: {conditions: [{type: Ready, status: Unknown, reason: Queued, lastTransitionTime: '1970-01-01T00:00:00Z'}]}"),
			behind + "conditions: [{type: Ready, status: Unknown, reason: Queued, lastTransitionTime: '1970-01-01T00:00:00Z'}, " +
				"{type: example.com/Up, " + pending + "}]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			crd := define(t, withStatus(tc.status))
			if report(t, crd, "Ready", "example.com/Up").Baselines[0].Present {
				t.Error("the baseline counts as present before it is set")
			}
			crd = withBaseline(t, crd, "Ready", "example.com/Up")
			o, object := created(t, crd)
			want := must(o.object("status: {" + tc.want + "}").MarshalJSON())(t)
			got := o.object("")
			got.Object["status"] = object.Object["status"]
			if diff := cmp.Diff(string(want), string(must(got.MarshalJSON())(t))); diff != "" {
				t.Error(diff)
			}
			wantHealth(t, object, kstatus.InProgressStatus)

			if again := report(t, crd, "Ready", "example.com/Up"); !again.Baselines[0].Present {
				t.Errorf("a second run would change it again:\n%s", again.Baselines[0])
			}
			for _, finding := range check(t, crd) {
				if strings.Contains(string(finding.Rule), "default") {
					t.Errorf("the baseline leaves a finding:\n%s", finding)
				}
			}
		})
	}
}

func TestASchemaThatRefusesTheBaselineIsAnErrorThatNamesTheCause(t *testing.T) {
	usual := listOf(usualFields)
	edited := func(from, to string) string { return statusWith(strings.Replace(usual, from, to, 1)) }
	for name, tc := range map[string]struct{ status, cause string }{
		"no conditions":       {statusWith(""), "status has no list of conditions"},
		"map of conditions":   {statusWith("conditions: {type: object, additionalProperties: {type: string}}"), "status has no list of conditions"},
		"enum on type":        {edited("type: {type: string}", "type: {type: string, enum: [Ready]}"), "status.conditions[1].type should be one of [Ready]"},
		"pattern on type":     {edited("type: {type: string}", "type: {type: string, pattern: '^R'}"), "status.conditions[1].type should match"},
		"no Unknown":          {edited("status: {type: string}", "status: {type: string, enum: ['True', 'False']}"), "status.conditions[0].status should be one of"},
		"no status":           {edited("status: {type: string}, ", ""), "status.conditions[0].status is not in the schema"},
		"time is a number":    {edited(timeProperty, "lastTransitionTime: {type: integer}"), "lastTransitionTime must be of type integer"},
		"too few items":       {statusWith(withListKeyword("maxItems: 1", usual)), "status.conditions should have at most 1 items"},
		"too many items":      {statusWith(withListKeyword("minItems: 3", usual)), "status.conditions should have at least 3 items"},
		"required reason":     {statusWith(listOf(typeAndStatus+", reason: {type: string, enum: [Up]}", "reason")), "a condition requires reason"},
		"required in status":  {statusWith(usual+", size: {type: integer, minimum: 1}", "required: [size]"), "status requires size"},
		"minimum generation":  {"type: object, properties: {observedGeneration: {type: integer, minimum: 1}, " + usual + "}", "status.observedGeneration should be greater"},
		"generation as words": {"type: object, properties: {observedGeneration: {type: string}, " + usual + "}", "status.observedGeneration must be of type string"},
	} {
		t.Run(name, func(t *testing.T) {
			crd := define(t, withStatus(tc.status))
			r := report(t, crd, "Ready", "Up")
			if len(r.Baselines) > 0 || len(r.Errors) != 1 || r.Errors[0].Version != "v1" || !strings.Contains(r.Errors[0].Text, tc.cause) {
				t.Errorf("got %v and %v, want only an error with %q", r.Baselines, r.Errors, tc.cause)
			}
			// The server agrees: it takes the schema, but not with the baseline of a usual one.
			must(install(t, crd))(t)
			forced := merge(t, crd, report(t, define(t, withStatus(statusWith(usual))), "Ready", "Up").Baselines[0].String())
			if _, err := install(t, forced); !apierrors.IsInvalid(err) {
				t.Errorf("installing it with the baseline gave %v", err)
			}
		})
	}
}

func TestEachVersionInUseGetsTheBaselineThatFitsIt(t *testing.T) {
	version := func(head, fields string) string {
		return head + ", " + subresource + ", " + schemaWith(statusWith(listOf(fields)))
	}
	crd := define(t, version("name: v1, served: true", typeAndStatus), version("name: v2, storage: true", usualFields), version("name: v3", usualFields))
	var versions []string
	for _, baseline := range report(t, crd, "Ready").Baselines {
		versions = append(versions, baseline.Version)
	}
	if diff := cmp.Diff([]string{"v1", "v2"}, versions); diff != "" {
		t.Error(diff)
	}
	_, object := created(t, withBaseline(t, crd, "Ready"))
	if diff := cmp.Diff([]any{map[string]any{"type": "Ready", "status": "Unknown"}}, statusField(object, "conditions")); diff != "" {
		t.Error(diff)
	}

	crd = define(t, version("name: v1, served: true", usualFields), "name: v2, storage: true, schema: {openAPIV3Schema: {type: object}}")
	if errs := report(t, crd, "Ready").Errors; len(errs) != 1 || errs[0].Version != "v2" {
		t.Errorf("a storage version with no status gave %v", errs)
	}
}

func TestTheBaselineSaysWhatItCouldNotSettle(t *testing.T) {
	rule := strings.Replace(usualFields, "reason: {type: string", `reason: {x-kubernetes-validations: [{rule: "self != 'Pending'"}], type: string`, 1)
	for status, want := range map[string]string{
		statusWith(listOf(rule)):                                  "CEL rules",
		"type: object, properties: {" + listOf(usualFields) + "}": "leaves out observedGeneration",
	} {
		if got := report(t, define(t, withStatus(status)), "Ready").Baselines[0].Fix.Caveat; !strings.Contains(got, want) {
			t.Errorf("the caveat is %q, want one with %q", got, want)
		}
	}
}

func TestAPlaceholderThatIsNoLongerNamedGetsANote(t *testing.T) {
	crd := withBaseline(t, usualWith(t, "", ""), "Ready", "Old")
	for names, want := range map[string]bool{"Ready New": true, "Ready Old": false} {
		noted := slices.ContainsFunc(report(t, crd, strings.Fields(names)...).Notes, func(note crdcheck.Message) bool {
			return note.Rule == crdcheck.BaselineUnnamed && strings.Contains(note.Text, "holds Old")
		})
		if noted != want {
			t.Errorf("for %s, a note on Old is there: %v", names, noted)
		}
	}
}

func TestAMissingDefaultPointsToTheBaselineWhereThereAreConditions(t *testing.T) {
	for properties, want := range map[string]bool{conditions: true, "": false} {
		finding := claim(t, define(t, withStatus(statusWith(properties))), crdcheck.StatusDefault, "Current")
		if strings.Contains(finding.Fix.Caveat, "--baseline") != want {
			t.Errorf("with the properties {%s}, got:\n%s", properties, finding)
		}
	}
}

func TestAGuardWritesNothingBeforeItsFunctionOnlyIfTheDefaultHasTheSummary(t *testing.T) {
	for names, wantWrite := range map[string]bool{"Ready Up": false, "Ready": false, "Up": true} {
		g := underGuard(t, withBaseline(t, usualWith(t, "", ""), strings.Fields(names)...), "Up")
		version := func() string {
			return must(g.client.Get(t.Context(), "one", metav1.GetOptions{}))(t).GetResourceVersion()
		}
		atCreation, inBody := version(), ""
		must(g.guard.Wrap(func(context.Context, *unstructured.Unstructured) (reconcile.Result, error) {
			inBody = version()
			return reconcile.Result{}, nil
		}).Reconcile(t.Context(), request))(t)
		if inBody == "" || (inBody != atCreation) != wantWrite {
			t.Errorf("with %s in the default, the version went from %q to %q", names, atCreation, inBody)
		}
	}
}
