package conditions_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/property"
)

func TestSummaryIsTheWorstOfItsInputs(t *testing.T) {
	set := conditions.NewSet("Ready", conditions.Positive("P"), conditions.Negative("N"), conditions.Positive("Q"), conditions.Informational("I"))
	property.Check(t, func(t *property.T) {
		w, want := newWidget("w"), 2
		for _, ignored := range []string{"I", "Undeclared", "Ready"} {
			draw(t, w, ignored)
		}
		for _, positive := range []string{"P", "Q"} {
			value := draw(t, w, positive)
			want = min(want, max(value, -value))
		}
		want = min(want, 2-max(draw(t, w, "N"), 0))
		if got := set.Summarize(w); got.Status != truth[want] {
			t.Fatalf("got %v for %v, want %s", got, w.Status.Conditions, truth[want])
		}
	})
	if got := conditions.NewSet("Ready").Summarize((*Widget)(nil)); got.Status != "Unknown" {
		t.Errorf("a nil object is %v", got)
	}
}

func TestSetMistakesAreNamed(t *testing.T) {
	for want, set := range map[string]conditions.Set{
		"declares no conditions":     {},
		`"Ready" is declared twice`:  conditions.NewSet("Ready", conditions.Informational("Ready")),
		`"A" is declared twice`:      conditions.NewSet("", conditions.Positive("A"), conditions.Negative("A")),
		`"Not Ready" is not a valid`: conditions.NewSet("Not Ready"),
		`"" is not a valid`:          conditions.NewSet("Ready", conditions.Positive("")),
		"give its name to NewSet":    conditions.NewSet("", conditions.Positive("A")).WithOwnSummary(),
		`"A" is good news`:           conditions.NewSet("Ready", conditions.Informational("A")).WithFinal("A"),
		`"B" is good news`:           conditions.NewSet("Ready").WithFinal("B").WithFinal("Ready"),
		"cannot be healthy":          conditions.NewSet("Ready", conditions.Member{Type: "A", Healthy: "Unknown"}),
	} {
		if err := set.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestChosenBaselineIsUsedAndMadeValid(t *testing.T) {
	want := conditions.Verdict{Status: "Unknown", Reason: "NotYet", Message: "queued"}
	if got := conditions.NewSet("Ready").WithBaseline("not yet", "queued").Baseline(); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestSummaryTakesItsFirstCulpritsReasonAndNamesOnlyFive(t *testing.T) {
	w := newWidget("w")
	var members []conditions.Member
	for i := range 8 {
		members = append(members, conditions.Positive(fmt.Sprint("C", i)))
		conditions.MarkFalse(w, fmt.Sprint("C", i), fmt.Sprint("Reason", i), "")
	}
	if got := conditions.NewSet("Ready", members...).Summarize(w); got.Reason != "Reason0" || !strings.HasSuffix(got.Message, "C4 is False: Reason4; and 3 more") {
		t.Errorf("got %+v", got)
	}
}

func TestStaleNegativeInputIsNotTakenForAbsent(t *testing.T) {
	for _, status := range []metav1.ConditionStatus{"True", "False"} {
		w := newWidget("w")
		conditions.Mark(w, "Degraded", conditions.Verdict{Status: status, Reason: "Checked"})
		w.Generation++
		if got := conditions.NewSet("Ready", conditions.Negative("Degraded")).Summarize(w); got.Status != "Unknown" || got.Reason != "Stale" {
			t.Errorf("with a stale %s, got %+v", status, got)
		}
	}
}

func TestSetSharesNoMembersWithItsCaller(t *testing.T) {
	members := []conditions.Member{conditions.Positive("A")}
	set := conditions.NewSet("Ready", members...)
	members[0].Type = "EditedArgument"
	set.Members()[0].Type = "EditedResult"
	if got := set.Members()[0].Type; got != "A" {
		t.Errorf("the member became %s", got)
	}
}
