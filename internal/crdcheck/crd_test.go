package crdcheck

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The rules themselves are tested against a real API server, in test/crdcheck.

func withVersions(t *testing.T, versions ...string) Report {
	t.Helper()
	head, _, _ := strings.Cut(sample(t, "clean.yaml"), "  versions:")
	r := checkString(head + "  versions: [" + strings.Join(versions, ", ") + "]\n")
	if len(r.Errors) > 0 {
		t.Fatal(r.Errors)
	}
	return r
}

func withStatus(t *testing.T, status string) Report {
	t.Helper()
	return withVersions(t, `{name: v1, served: true, storage: true, subresources: {status: {}},
    schema: {openAPIV3Schema: {type: object, properties: {status: `+status+`}}}}`)
}

func TestAKindWithoutStatusIsANote(t *testing.T) {
	for _, rest := range []string{
		"schema: {openAPIV3Schema: {type: object}}",
		"schema: {openAPIV3Schema: {type: object}}, subresources: {status: {}}",
		"schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}",
	} {
		r := withVersions(t, "{name: v1, served: true, storage: true, "+rest+"}")
		if r.Err() != nil || len(r.Notes) != 1 || !strings.Contains(r.Notes[0].Text, "no status") {
			t.Errorf("%s: got %+v, want one note", rest, r)
		}
	}
}

func TestVersionsThatAreNeitherServedNorStoredArePassedOver(t *testing.T) {
	const bare = ", schema: {openAPIV3Schema: {type: object, properties: {status: {type: object}}}}}"
	r := withVersions(t, "{name: v1"+bare, "{name: v2, served: true"+bare, "{name: v3, storage: true"+bare)
	got := map[string][]Rule{}
	for _, f := range r.Findings {
		got[f.Version] = append(got[f.Version], f.Rule)
	}
	want := map[string][]Rule{
		"v2": {StatusSubresource, ObservedGeneration, StatusDefault},
		"v3": {ObservedGeneration, StatusDefault},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheDefaultMarkerKeepsPresentValuesAndInventsOnlyNeutralOnes(t *testing.T) {
	r := withStatus(t, `{type: object, required: [ready, phase, verdict, nodes],
    default: {conditions: [{type: Accepted, status: Unknown}]},
    properties: {observedGeneration: {type: integer}, ready: {type: boolean},
      phase: {type: string, enum: [Ready, Pending]}, verdict: {type: string, enum: [Passed, Failed]},
      nodes: {type: array, items: {type: string}},
      conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}`)
	var got []string
	for _, edit := range r.Findings[1].Fix.Kubebuilder {
		got = append(got, edit.Add...)
	}
	want := []string{
		`// +default={"conditions":[{"status":"Unknown","type":"Accepted"}],"nodes":[],"observedGeneration":-1,"phase":"Pending","ready":false}`,
		"// +optional",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheFixSaysWhenCELRulesWereNotEvaluated(t *testing.T) {
	r := withStatus(t, `{type: object, properties: {observedGeneration: {type: integer}},
    x-kubernetes-validations: [{rule: "self.observedGeneration > 0"}]}`)
	if len(r.Findings) != 1 || !strings.Contains(r.Findings[0].String(), "CEL rules") {
		t.Errorf("got %v", r.Findings)
	}
}
