package decide

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/property"
	"github.com/statusguard/statusguard/internal/value"
)

func asDefault(list []metav1.Condition) []metav1.Condition {
	for i := range list {
		list[i].LastTransitionTime = metav1.Unix(0, 0)
	}
	return list
}

func TestFirstReconcileEndsAlikeOnADefaultAndOnAStoredBaseline(t *testing.T) {
	property.Check(t, func(t *property.T) {
		members, names := []conditions.Member{conditions.Negative("Bad")}, "Ready=Unknown/Pending@0"
		if property.Bool().Draw(t, "a positive input") {
			members, names = append(members, conditions.Positive("Up")), names+property.SampledFrom([]string{"", " Up=Unknown/Pending@0"}).Draw(t, "in the default")
		}
		in := input("", -1, Starting)
		in.Set = conditions.NewSet("Ready", members...).WithBaseline(property.SampledFrom([]string{"", "New"}).Draw(t, "reason"), "")
		in.AlwaysPresent = property.SampledFrom([][]string{nil, {"Bad"}}).Draw(t, "always present")
		if in.AlwaysPresent != nil || property.Bool().Draw(t, "a negative one in the default") {
			names += " Bad=Unknown/Pending@0"
		}
		if property.Bool().Draw(t, "failure condition") {
			in.Failure, in.KeepSummary = "Bad", property.Bool().Draw(t, "keep the summary")
		}
		in.Rules = NewRules(*in.Rules)
		outcome := Outcome{Ending: Ending(property.IntRange(int(Flushed), int(Stalled)).Draw(t, "ending")), Reason: "Cause"}
		marks := list(property.SampledFrom([]string{"", "Up=True/Ok@2", "Up=Unknown/Busy@2", "Up=False/No@2", "Bad=True/Yes@2", "Bad=False/No@2"}).Draw(t, "the body's mark"))
		if outcome.Ending == Tolerated { // which only an object that has been healthy can be
			return
		}
		end := func(in Input) []string {
			in.Outcome, in.Edits.Set.Conditions = outcome, marks
			next := decide(in).Conditions
			if slices.ContainsFunc(next, func(c metav1.Condition) bool { return !value.HasTime(&c) }) {
				t.Fatalf("a placeholder time is left in %v", next)
			}
			return slices.Sorted(strings.FieldsSeq(brief(next)))
		}

		stored, defaulted := in, in
		stored.Stored = decide(in).State
		defaulted.Stored.Conditions = asDefault(list(names))
		if defaulted.NeedsBaseline() {
			t.Fatalf("%s is not taken for a baseline", names)
		}
		if want, got := end(stored), end(defaulted); !slices.Equal(got, want) {
			t.Fatalf("got %v\nwant %v", got, want)
		}
	})
}

func TestSmallestWriteLeavesNoPlaceholderTime(t *testing.T) {
	for _, text := range []string{"Ready=Unknown/Pending@0", "Ready=False/Pending@0"} {
		in := input(text, -1, Failed)
		asDefault(in.Stored.Conditions)
		choices := in.replacements()
		if len(choices) == 0 || slices.ContainsFunc(choices, func(c metav1.Condition) bool { return !c.LastTransitionTime.Time.Equal(now) }) {
			t.Errorf("over %s the choices are %v", text, choices)
		}
	}
}
