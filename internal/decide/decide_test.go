package decide

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/property"
)

func TestMain(m *testing.M) {
	_ = flag.Set("property.checks", "5000")
	m.Run()
}

var (
	then = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	now  = then.Add(time.Hour)
)

// list reads conditions such as "Ready=True/Satisfied@1".
func list(text string) (parsed []metav1.Condition) {
	for word := range strings.FieldsSeq(text) {
		c := metav1.Condition{LastTransitionTime: metav1.NewTime(then)}
		if _, err := fmt.Sscan(strings.NewReplacer("=", " ", "/", " ", "@", " ").Replace(word), &c.Type, &c.Status, &c.Reason, &c.ObservedGeneration); err != nil {
			panic(err)
		}
		parsed = append(parsed, c)
	}
	return parsed
}

func brief(list []metav1.Condition) string {
	var words []string
	for _, c := range list {
		words = append(words, fmt.Sprintf("%s=%s/%s@%d", c.Type, c.Status, c.Reason, c.ObservedGeneration))
	}
	return strings.Join(words, " ")
}

// input is a primary guard's pass at generation 2, with no edits.
func input(stored string, observed int64, ending Ending) Input {
	set := conditions.NewSet("Ready", conditions.Positive("Up"), conditions.Negative("Bad"))
	return Input{
		Owner:  Owner{Rules: NewRules(Rules{Set: set, Primary: true, Kstatus: true})},
		Stored: fields.State{Conditions: list(stored), Observed: observed}, Edits: list(stored),
		Outcome: Outcome{Ending: ending, Reason: "Cause"}, Generation: 2, Latest: &metav1.ObjectMeta{Generation: 2},
		Now: func() time.Time { return now },
	}
}

func decide(in Input) Decision { return new(Decider).Decide(in) }

func TestHowEachEndingMovesAnObject(t *testing.T) {
	const (
		up      = "Up=True/Ok@2"
		healthy = "Ready=True/Satisfied@2 " + up
		stuck   = "Ready=False/Old@2 " + up + " Stalled=True/Old@2 Paused=True/Old@2 Bad=True/ReconcileFailed@2"
		failed  = "Ready=False/Cause@2 " + up + " Bad=True/ReconcileFailed@2"
		waiting = "Ready=False/Cause@2 " + up + " Reconciling=True/Cause@2"
	)
	for ending, want := range map[Ending]struct {
		fromHealthy, fromStuck string
		observed               int64
	}{
		Starting:    {healthy, stuck, 1},
		Flushed:     {healthy, stuck, 1},
		Working:     {healthy, strings.Replace(stuck, " Paused=True/Old@2", "", 1), 1},
		Paused:      {healthy + " Paused=True/Cause@2", strings.Replace(stuck, "Paused=True/Old", "Paused=True/Cause", 1), 1},
		Interrupted: {healthy, stuck, 1},
		Conflicted:  {healthy, strings.Replace(stuck, " Paused=True/Old@2", "", 1), 1},
		Tolerated:   {healthy, strings.Replace(stuck, " Paused=True/Old@2", "", 1), 1},
		Succeeded:   {healthy, healthy, 2},
		Waiting:     {waiting, waiting, 1},
		Failed:      {failed + " Reconciling=True/Cause@2", failed + " Reconciling=True/Cause@2", 1},
		Stalled:     {failed + " Stalled=True/Cause@2", "Ready=False/Cause@2 " + up + " Stalled=True/Cause@2 Bad=True/ReconcileFailed@2", 2},
	} {
		for stored, next := range map[string]string{healthy: want.fromHealthy, stuck: want.fromStuck} {
			in := input(stored, 1, ending)
			in.Failure = "Bad"
			if got := decide(in); brief(got.Conditions) != next || got.Observed != want.observed {
				t.Errorf("ending %d on %s:\n got %s, observed %d\nwant %s, observed %d", ending, stored, brief(got.Conditions), got.Observed, next, want.observed)
			}
		}
	}
}

func TestHeldGenerationIsDroppedOnlyIfItIsFromABackup(t *testing.T) {
	for stored, want := range map[int64]int64{-1: -1, 1: 1, 9: 0} { // -1 is the CRD's default
		if got := decide(input("", stored, Failed)).Observed; got != want {
			t.Errorf("%d became %d", stored, got)
		}
	}
}

func TestWhatBecomesOfEditsAndStoredEntries(t *testing.T) {
	for why, c := range map[string]struct {
		stored, edits string
		ending        Ending
		adjust        func(*Input)
		want          string
	}{
		"the baseline has the summary and positive inputs": {"", "", Starting, nil, "Ready=Unknown/Pending@2 Up=Unknown/Pending@2 Reconciling=True/Pending@2"},
		"a deleting object gets none":                      {"", "", Starting, func(in *Input) { in.Latest.SetDeletionTimestamp(&metav1.Time{Time: then}) }, ""},
		"an edit of the summary is ignored":                {"Ready=False/Old@2", "Ready=True/Mine@2", Interrupted, func(in *Input) { in.Kstatus = false }, "Ready=False/Old@2"},
		"an appended duplicate is the edit":                {"Up=False/Old@2", "Up=False/Old@2 Up=True/Ok@0", Succeeded, nil, "Up=True/Ok@2 Ready=True/Satisfied@2"},
		"an inherited duplicate is not":                    {"Up=False/Old@2 Up=False/Older@1", "Up=True/Ok@2 Up=False/Older@1", Succeeded, nil, "Up=True/Ok@2 Ready=True/Satisfied@2"},
		"a secondary guard stores only its own": {
			"Their=True/Old@1", "Their=False/Mine@2 Up=True/Ok@2", Succeeded, func(in *Input) { in.Primary, in.Kstatus = false, false },
			"Their=True/Old@1 Up=True/Ok@2 Ready=True/Satisfied@2",
		},
		"a flush follows the inputs that the summary restates": {
			"Ready=False/A@2 Up=False/A@2", "Up=False/B@2", Flushed, func(in *Input) { in.Kstatus = false }, "Ready=False/B@2 Up=False/B@2",
		},
		"but leaves the cause of a wait": {
			"Ready=False/Wait@2 Up=False/A@2", "Up=False/B@2", Flushed, func(in *Input) { in.Kstatus = false }, "Ready=False/Wait@2 Up=False/B@2",
		},
		"with no stamps, a stale input becomes Unknown": {
			"Ready=True/Satisfied@0 Up=True/Ok@0", "Up=True/Ok@1", Succeeded, func(in *Input) { in.NoStamps, in.Kstatus = true, false },
			"Ready=Unknown/Stale@2 Up=Unknown/Stale@2",
		},
	} {
		in := input(c.stored, 1, c.ending)
		if in.Edits = list(c.edits); c.adjust != nil {
			c.adjust(&in)
		}
		if got := brief(decide(in).Conditions); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", why, got, c.want)
		}
	}
}

func TestWhichWritesNeedADryRun(t *testing.T) {
	for why, c := range map[string]struct {
		stored, edits string
		want          bool
	}{
		"a stale input rests on a stamp that may be pruned": {"Up=True/Ok@0", "Up=True/Ok@1", true},
		"another stamp shows that they are kept":            {"Ready=True/Satisfied@1 Up=True/Ok@0", "Up=True/Ok@1", false},
		"a fresh input needs none":                          {"Up=True/Ok@0", "Up=True/Ok@2", false},
		"the server did not take the last healthy status":   {"Ready=False/StatusRejected@2", "Up=True/Ok@2", true},
	} {
		in := input(c.stored, 1, Succeeded)
		if in.Edits = list(c.edits); decide(in).DryRunFirst != c.want {
			t.Errorf("%s: DryRunFirst is not %v", why, c.want)
		}
	}
}

func TestInputsGetTheStampThatReadersWouldInfer(t *testing.T) {
	for why, c := range map[string]struct {
		stored   string
		observed int64
		want     string
	}{
		"the top-level generation":            {"Up=True/Ok@0 Their=True/Ok@0", 1, "Up=True/Ok@1 Their=True/Ok@0"},
		"a healthy object from before":        {"Up=True/Ok@0 Ready=True/Ok@0", 0, "Up=True/Ok@2 Ready=True/Ok@0"},
		"no pass has finished, so it is old":  {"Up=True/Ok@0 Ready=False/Wait@0", 0, "Up=True/Ok@1 Ready=False/Wait@0"},
		"a backup's stamp would come to pass": {"Up=True/Ok@5", 5, "Up=Unknown/Stale@2"},
	} {
		in := input(c.stored, c.observed, Starting)
		changed := in.StampInputs(fields.State{Conditions: in.Edits, Observed: c.observed}, func(*metav1.Condition) bool { return true })
		if got := brief(in.Edits); got != c.want || !changed {
			t.Errorf("%s: got %s", why, got)
		}
	}
}

func drawInput(t *property.T) Input {
	lists := property.SliceOfN(property.Custom(func(t *property.T) metav1.Condition {
		return metav1.Condition{
			Type:               property.SampledFrom([]string{"Ready", "Up", "Up", "Bad", "Their", ConditionStalled, ConditionReconciling, ConditionPaused}).Draw(t, "type"),
			Status:             property.SampledFrom([]metav1.ConditionStatus{"True", "True", "False", "Unknown"}).Draw(t, "status"),
			Reason:             property.SampledFrom([]string{"A", "B", ReasonFailed}).Draw(t, "reason"),
			Message:            property.SampledFrom([]string{"", "text"}).Draw(t, "message"),
			ObservedGeneration: property.SampledFrom([]int64{2, 2, 1, 0, 5}).Draw(t, "stamp"), LastTransitionTime: metav1.NewTime(then),
		}
	}), 0, 5)
	in := input("", property.IntRange[int64](0, 2).Draw(t, "observed"), Ending(property.IntRange(int(Flushed), int(Stalled)).Draw(t, "ending")))
	in.Stored.Conditions = lists.Draw(t, "stored")
	in.Edits = slices.Concat(in.Stored.Conditions, lists.Draw(t, "edits"))
	in.Kstatus, in.NoStamps = property.Bool().Draw(t, "kstatus"), property.Bool().Draw(t, "no stamps")
	in.Failure = property.SampledFrom([]string{"", "Bad"}).Draw(t, "failure")
	in.Observed, in.EditedObserved = ObservedPolicy(property.IntRange(0, 2).Draw(t, "policy")), property.IntRange[int64](0, 2).Draw(t, "the body's generation")
	in.AlwaysPresent = property.SampledFrom([][]string{nil, {"Bad"}}).Draw(t, "always present")
	in.FailureReasons = property.SampledFrom([][]string{nil, {"A", "Cause"}}).Draw(t, "failure reasons")
	if property.IntRange(0, 4).Draw(t, "deleting") == 0 {
		in.Latest.SetDeletionTimestamp(&metav1.Time{Time: then})
	}
	return in
}

func TestSummaryIsTrueOnlyOnEvidence(t *testing.T) {
	property.Check(t, func(t *property.T) {
		in := drawInput(t)
		next := decide(in).Conditions
		if fields.Find(next, "Ready").Status != metav1.ConditionTrue {
			return
		}
		up, bad, stored := fields.Find(next, "Up"), fields.Find(next, "Bad"), fields.Find(in.Stored.Conditions, "Ready")
		switch ending := in.Outcome.Ending; {
		case ending > Succeeded, in.Latest.GetDeletionTimestamp() != nil:
			t.Fatalf("Ready after a wait, a failure or a deletion: %s", brief(next))
		case ending != Succeeded && (stored == nil || stored.Status != metav1.ConditionTrue):
			t.Fatalf("raised by a pass that did not succeed: %s", brief(next))
		case up == nil && (ending == Succeeded || fields.Find(in.Stored.Conditions, "Up") != nil), // or an upgrade has only now added it
			up != nil && (up.Status != metav1.ConditionTrue || up.ObservedGeneration != 2):
			t.Fatalf("Ready without its input: %s", brief(next))
		case bad != nil && bad.Status != metav1.ConditionFalse && (ending == Succeeded || !in.IsFailure(bad) && !in.isPlaceholder(bad)):
			t.Fatalf("Ready beside a bad input: %s", brief(next))
		}
	})
}

func TestDecisionIsPureAndHasOneEntryForEachType(t *testing.T) {
	property.Check(t, func(t *property.T) {
		in := drawInput(t)
		before := fmt.Sprint(in.Stored, in.Edits)
		next := decide(in).Conditions
		if fmt.Sprint(in.Stored, in.Edits) != before {
			t.Fatal("an input was edited")
		}
		for i, c := range next {
			if fields.Find(next, c.Type) != &next[i] {
				t.Fatalf("%s is there twice: %s", c.Type, brief(next))
			}
			if stored := fields.Find(in.Stored.Conditions, c.Type); c.LastTransitionTime.Time.Equal(then) != (stored != nil && stored.Status == c.Status) {
				t.Fatalf("the time of %s must move with its status, and only then", c.Type)
			}
		}
		if their := fields.Find(in.Stored.Conditions, "Their"); their != nil && fields.Find(in.Edits[len(in.Stored.Conditions):], "Their") == nil && !fields.Same(their, fields.Find(next, "Their")) {
			t.Fatalf("another writer's condition has changed: %s", brief(next))
		}
	})
}

// Every write wakes the controller, so the same pass again must write nothing.
func TestSamePassAgainChangesNothing(t *testing.T) {
	property.Check(t, func(t *property.T) {
		in := drawInput(t)
		pass := func() fields.State {
			in.StampInputs(fields.State{Conditions: in.Edits, Observed: in.Stored.Observed}, func(*metav1.Condition) bool { return true })
			in.Stored = decide(in).State
			in.Edits = slices.Clone(in.Stored.Conditions)
			return in.Stored
		}
		pass() // with the body's edits
		if first, second := pass(), pass(); !first.Equal(second) {
			t.Fatalf("%v\nbecame %v", first, second)
		}
	})
}

func TestNoDecisionDependsOnAStoredMessage(t *testing.T) {
	property.Check(t, func(t *property.T) {
		in := drawInput(t)
		want := brief(decide(in).Conditions)
		text := property.SampledFrom([]string{"deletion waits for x", in.Set.Baseline().Message, "Up is False: A"}).Draw(t, "text")
		for _, list := range [][]metav1.Condition{in.Stored.Conditions, in.Edits} {
			for i := range list {
				list[i].Message = text + list[i].Message
			}
		}
		if got := brief(decide(in).Conditions); got != want {
			t.Fatalf("got %s\nwant %s", got, want)
		}
	})
}

func TestSmallestWriteShowsTheFailureAndCanDoWithoutGrowing(t *testing.T) {
	property.Check(t, func(t *property.T) {
		in := drawInput(t)
		stored := fields.Find(in.Stored.Conditions, "Ready")
		if stored != nil {
			stored.Reason = property.StringOf("ABCDEFGHIJKLMNOPQRSTUVWXYZ", 2, 12).Draw(t, "reason")
		}
		choices := in.replacements()
		if stored == nil && choices != nil || stored != nil && stored.Status != metav1.ConditionFalse && choices == nil {
			t.Fatalf("for %v the choices are %v", stored, choices)
		}
		for _, c := range choices {
			if c.Type != "Ready" || c.Status != metav1.ConditionFalse || c.Reason == "" {
				t.Fatalf("%v does not show a failure", c)
			}
		}
		if choices != nil && stored.Status != metav1.ConditionFalse && size(&choices[1]) > size(stored) {
			t.Fatalf("%v is longer than %v", choices[1], stored)
		}
	})
}
