package decide

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/property"
)

// drawNearlySettled starts from a finished status, and spoils it a little.
func drawNearlySettled(t *property.T) Input {
	set := conditions.NewSet(property.SampledFrom([]string{"Ready", "Ready", ""}).Draw(t, "summary"),
		conditions.Positive("Up"), conditions.Negative("Bad"), conditions.Informational("Note"))
	in := input("Ready=True/Satisfied@2 Up=True/A@2 Bad=False/A@2 Note=Unknown/A@2 Their=False/A@1", property.SampledFrom([]int64{2, 2, 2, 1}).Draw(t, "observed"), Succeeded)
	in.Set = set
	in.Primary, in.NoObserved = property.Bool().Draw(t, "primary"), property.Bool().Draw(t, "no top-level generation")
	in.Kstatus = in.Primary && property.Bool().Draw(t, "kstatus")
	in.Failure = property.SampledFrom([]string{"", "Bad", "Note"}).Draw(t, "failure")
	in.AlwaysPresent = property.SampledFrom([][]string{nil, {"Bad"}, {"Note"}}).Draw(t, "always present")
	in.Retired = property.SampledFrom([][]string{nil, nil, {"Their"}}).Draw(t, "retired")
	in.Unstamped = property.SampledFrom([][]string{nil, nil, nil, {"Up"}}).Draw(t, "written by others")
	in.Observed, in.EditedObserved = ObservedPolicy(property.IntRange(0, 2).Draw(t, "policy")), in.Stored.Observed
	in.Rules = NewRules(*in.Rules)

	stored := in.Stored.Conditions
	if property.Bool().Draw(t, "shuffled") {
		stored = property.Permutation(stored).Draw(t, "order")
	}
	for range property.IntRange(0, 2).Draw(t, "faults") {
		i := property.IntRange(0, len(stored)-1).Draw(t, "place")
		switch c := &stored[i]; property.IntRange(0, 7).Draw(t, "fault") {
		case 0:
			stored = slices.Delete(stored, i, i+1)
		case 1:
			c.Type = property.SampledFrom([]string{"", "Ready", "Up", "Bad", "Their", ConditionStalled, ConditionReconciling, ConditionPaused}).Draw(t, "type")
		case 2:
			c.Status = property.SampledFrom([]metav1.ConditionStatus{"True", "False", "Unknown"}).Draw(t, "status")
		case 3:
			c.Reason = property.SampledFrom([]string{"B", ReasonNotReported}).Draw(t, "reason")
		case 4:
			c.Status, c.Reason = metav1.ConditionTrue, ReasonFailed
		case 5:
			c.Message = "text"
		case 6:
			c.ObservedGeneration = property.SampledFrom([]int64{0, 1, 5}).Draw(t, "stamp")
		case 7:
			c.LastTransitionTime.Time = property.SampledFrom([]time.Time{{}, time.Unix(0, 0)}).Draw(t, "time")
		}
	}
	in.Stored.Conditions, in.Edits = stored, slices.Clone(stored)
	return in
}

func TestSettledSkipsOnlyStepsThatWouldChangeNothing(t *testing.T) {
	settled := 0
	property.Check(t, func(t *property.T) {
		in := drawNearlySettled(t)
		if !in.Settled(in.Stored, in.Generation, !in.NoObserved) {
			return
		}
		settled++
		if in.NeedsBaseline() || in.HasDefault() {
			t.Fatalf("%s needs a baseline", brief(in.Stored.Conditions))
		}
		if in.StampInputs(fields.State{Conditions: in.Edits, Observed: in.Stored.Observed}, func(*metav1.Condition) bool { return true }) {
			t.Fatalf("%s needs stamps", brief(in.Stored.Conditions))
		}
		if next := decide(in); !next.Equal(in.Stored) || !next.Healthy {
			t.Fatalf("%v\nbecomes %v", in.Stored, next)
		}
	})
	if settled < 500 {
		t.Errorf("only %d states were settled", settled)
	}
}

func TestSummaryInTheUsersWordsIsNeverTakenForSettled(t *testing.T) {
	in := input("Ready=True/Satisfied@2 Up=True/A@2", 2, Succeeded)
	if !in.Settled(in.Stored, 2, true) {
		t.Fatal("a finished status is not settled")
	}
	if in.Summarize = conditions.Set.Summarize; in.Settled(in.Stored, 2, true) {
		t.Error("the user's function would not be asked")
	}
}
