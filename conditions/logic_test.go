package conditions_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/property"
)

// In Kleene's logic, with False < Unknown < True, and is min and or is max.
var truth = []metav1.ConditionStatus{"False", "Unknown", "True"}

// draw gives w the condition in some state, and returns its value, or -1 if absent.
func draw(t *property.T, w *Widget, conditionType string) int {
	value := property.IntRange(-1, 2).Draw(t, "value")
	if value < 0 {
		return value
	}
	c := metav1.Condition{Type: conditionType, Status: truth[value], Reason: "Is" + string(truth[value]), ObservedGeneration: w.Generation}
	if property.IntRange(0, 4).Draw(t, "stale") == 0 {
		c.ObservedGeneration, value = 9, 1
	}
	w.Status.Conditions = append(w.Status.Conditions, c)
	return value
}

func TestAllAndAnyAreThreeValuedAndIgnoreOrder(t *testing.T) {
	property.Check(t, func(t *property.T) {
		var objs []*Widget
		var values []int
		for i := range property.IntRange(0, 8).Draw(t, "count") {
			objs = append(objs, newWidget(fmt.Sprint("w", i)))
			value := draw(t, objs[i], "Ready")
			if value < 0 {
				if value = 1; property.Bool().Draw(t, "nil") {
					objs[i] = nil
				}
			}
			values = append(values, value)
		}
		var options []conditions.AggregateOptions
		expected := property.IntRange(-1, 4).Draw(t, "expected")
		if expected >= 0 {
			options = append(options, conditions.Expect(expected))
		}
		if len(objs) < expected || len(objs) == 0 && expected < 0 {
			values = append(values, 1)
		}
		all, some := conditions.All(objs, "Ready", options...), conditions.Any(objs, "Ready", options...)
		if all.Status != truth[slices.Min(append(values, 2))] || some.Status != truth[slices.Max(append(values, 0))] {
			t.Fatalf("over %v, All is %v and Any is %v", values, all, some)
		}
		if all.Status == "False" && all.Reason != "IsFalse" {
			t.Fatalf("the reason is not a culprit's: %v", all)
		}
		shuffled := property.Permutation(objs).Draw(t, "order")
		if conditions.All(shuffled, "Ready", options...) != all || conditions.Any(shuffled, "Ready", options...) != some {
			t.Fatal("the verdict depends on the order")
		}
	})
}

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

func TestAnyReasonAndMessageBecomeAValidCondition(t *testing.T) {
	text := property.Custom(func(t *property.T) string {
		piece := property.OneOf(property.String(), property.StringOf("AMZamz059_,: ", 0, 6), property.Bytes()).Draw(t, "piece")
		return strings.Repeat(piece, property.SampledFrom([]int{1, 1, 2, 1100, 12000}).Draw(t, "times"))
	})
	problems := func(c metav1.Condition) error {
		return validation.ValidateCondition(c, nil).ToAggregate()
	}
	property.Check(t, func(t *property.T) {
		w, reason, message := newWidget("w"), text.Draw(t, "reason"), text.Draw(t, "message")
		conditions.MarkFalse(w, "A", reason, message)
		got := w.Status.Conditions[0]
		if err := problems(got); err != nil || !utf8.ValidString(got.Message) {
			t.Fatalf("%+v is invalid: %v", got, err)
		}
		given := got
		if given.Reason = reason; problems(given) == nil && got.Reason != reason {
			t.Fatalf("the valid reason became %q", got.Reason)
		}
		kept, cut := strings.CutSuffix(got.Message, "… [cut]")
		if utf8.ValidString(message) && (cut != (len(message) > 32768) || !strings.HasPrefix(message, kept) || !cut && kept != message) {
			t.Fatalf("a message of %d bytes became %q", len(message), got.Message)
		}
	})
}

func TestAggregateMessageIsSortedAndBounded(t *testing.T) {
	var objs []*Widget
	for i := range 10000 {
		objs = append(objs, newWidget(fmt.Sprintf("w%04d", 9999-i)))
	}
	conditions.MarkFalse(objs[0], "Ready", "Broken", strings.Repeat("x", 30000))
	got := conditions.All(objs, "Ready").Message
	if len(got) > 6<<10 || !strings.HasPrefix(got, "Ready is True on 0 of 10000. w9999: Ready is False: xx") ||
		!strings.Contains(got, "[cut]; w0000: Ready is not reported; w0001:") || !strings.HasSuffix(got, "w0003: Ready is not reported; and 9995 more") {
		t.Errorf("got %d bytes: %s", len(got), got)
	}
}

func TestSetMistakesAreNamed(t *testing.T) {
	for want, set := range map[string]conditions.Set{
		"declares no conditions":     {},
		`"Ready" is declared twice`:  conditions.NewSet("Ready", conditions.Informational("Ready")),
		`"A" is declared twice`:      conditions.NewSet("", conditions.Positive("A"), conditions.Negative("A")),
		`"Not Ready" is not a valid`: conditions.NewSet("Not Ready"),
		`"" is not a valid`:          conditions.NewSet("Ready", conditions.Positive("")),
		"cannot be healthy":          conditions.NewSet("Ready", conditions.Member{Type: "A", Healthy: "Unknown"}),
	} {
		if err := set.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
