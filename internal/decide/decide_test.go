package decide

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/utils/ptr"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/property"
	"github.com/statusguard/statusguard/internal/value"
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
		Owner:   Owner{Rules: NewRules(Rules{Set: set, Primary: true, Kstatus: true})},
		Stored:  value.State{Conditions: list(stored), Observed: observed},
		Outcome: Outcome{Ending: ending, Reason: "Cause"}, Generation: 2, Latest: &metav1.ObjectMeta{Generation: 2},
		Now: now,
	}
}

// decide takes in any change to the rules.
func decide(in Input) Decision {
	in.Rules = NewRules(*in.Rules)
	return Decide(&in)
}

// leaving returns the edits of a function that leaves these conditions in its object.
func (in *Input) leaving(list []metav1.Condition) value.Edits {
	return value.ConditionEdits(in.Stored, value.State{Conditions: list}, nil)
}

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
		"an edit of the summary is ignored":                {"Ready=False/Old@2", "Ready=True/Mine@2", Interrupted, func(in *Input) { in.Kstatus = false }, "Ready=False/Old@2 Up=Unknown/Pending@2"},
		"an appended duplicate is the edit":                {"Up=False/Old@2", "Up=False/Old@2 Up=True/Ok@0", Succeeded, nil, "Up=True/Ok@2 Ready=True/Satisfied@2"},
		"an inherited duplicate is not":                    {"Up=False/Old@2 Up=False/Older@1", "Up=True/Ok@2 Up=False/Older@1", Succeeded, nil, "Up=True/Ok@2 Ready=True/Satisfied@2"},
		"a secondary guard stores only its own": {
			"Their=True/Old@1", "Their=False/Mine@2 Up=True/Ok@2", Succeeded, func(in *Input) { in.Primary, in.Kstatus = false, false },
			"Their=True/Old@1 Ready=True/Satisfied@2 Up=True/Ok@2",
		},
		"a flush follows the inputs that the summary restates": {
			"Ready=False/A@2 Up=False/A@2", "Up=False/B@2", Flushed, func(in *Input) { in.Kstatus = false }, "Ready=False/B@2 Up=False/B@2",
		},
		"but leaves the cause of a wait": {
			"Ready=False/Wait@2 Up=False/A@2", "Up=False/B@2", Flushed, func(in *Input) { in.Kstatus = false }, "Ready=False/Wait@2 Up=False/B@2",
		},
		"to assign the whole status removes only the guard's own": {
			"Ready=False/Yes@2 Up=True/Ok@2 Bad=True/Yes@2 Their=True/Ok@1", "Up=True/Ok@2", Succeeded, nil, "Ready=True/Satisfied@2 Up=True/Ok@2 Their=True/Ok@1",
		},
		"but not an operation's, or an input that another party has reported": {
			"Ready=True/Ok@2 Up=True/Theirs@2 Bad=False/Completed@2", "", Succeeded,
			func(in *Input) {
				in.Operations, in.Awaited = map[string]string{"Bad": "key"}, map[string]bool{"Up": true}
			},
			"Ready=True/Satisfied@2 Up=True/Theirs@2 Bad=False/Completed@2",
		},
		"any other removal counts": {"Ready=True/Ok@2 Up=True/Ok@2 Their=True/Ok@1", "Ready=True/Ok@2 Up=True/Ok@2", Succeeded, nil, "Ready=True/Satisfied@2 Up=True/Ok@2"},
		"a setter that drops every generation vouches for nothing in a failure": {
			"Ready=True/Ok@1 Up=True/Ok@1 Their=True/Ok@1", "Ready=True/Ok@0 Up=True/Ok@0 Their=True/Ok@0", Failed, func(in *Input) { in.Kstatus = false },
			"Ready=False/Cause@2 Up=True/Ok@1 Their=True/Ok@1",
		},
		"and in a success leaves a stale input for the next reconcile to set": {
			"Ready=True/Ok@1 Up=True/Ok@1 Their=True/Ok@1", "Ready=True/Ok@0 Up=True/Ok@0 Their=True/Ok@0", Succeeded, func(in *Input) { in.Kstatus = false },
			"Ready=Unknown/Stale@2 Up=Unknown/Stale@2 Their=True/Ok@1",
		},
		"an own type keeps a fourth status": {
			"", "Up=True/Ok@2 Mode=Partly/not-camel@2", Succeeded, func(in *Input) { in.OwnConditions = true }, "Ready=True/Satisfied@2 Up=True/Ok@2 Mode=Partly/not-camel@2",
		},
		"until the server refuses one": {
			"", "Up=True/Ok@2 Mode=Partly/not-camel@2", Succeeded, func(in *Input) { in.OwnConditions, in.Limits.Standard = true, true }, "Ready=True/Satisfied@2 Up=True/Ok@2 Mode=Unknown/NotCamel@2",
		},
		"with no generations in conditions, a stale input becomes Unknown": {
			"Ready=True/Satisfied@0 Up=True/Ok@0", "Up=True/Ok@1", Succeeded, func(in *Input) { in.NoConditionGeneration, in.Kstatus = true, false },
			"Ready=Unknown/Stale@2 Up=Unknown/Stale@2",
		},
	} {
		in := input(c.stored, 1, c.ending)
		if in.Edits = in.leaving(list(c.edits)); c.adjust != nil {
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
		if in.Edits = in.leaving(list(c.edits)); decide(in).DryRunFirst != c.want {
			t.Errorf("%s: DryRunFirst is not %v", why, c.want)
		}
	}
}

func TestInputThatIsNotSetKeepsTheGenerationThatReadersWouldInfer(t *testing.T) {
	const inherited = "Up=True/Ok@0 Ready=True/Ok@0"
	for why, c := range map[string]struct {
		stored   string
		observed int64
		ending   Ending
		want     string
	}{
		"the top-level one":                            {"Up=True/Ok@0", 1, Succeeded, "Up=True/Ok@1"},
		"a success takes a healthy object at its word": {inherited, 0, Succeeded, "Up=True/Ok@2"},
		"a flush leaves it so":                         {inherited, 0, Working, "Up=True/Ok@0"},
		"a failure does not vouch for it":              {inherited, 0, Failed, "Up=True/Ok@1"},
		"nor does a pause":                             {inherited, 0, Paused, "Up=True/Ok@1"},
		"no reconcile has finished, so it is old":      {"Up=True/Ok@0 Ready=False/Wait@0", 0, Succeeded, "Up=True/Ok@1"},
		"a backup's generation would come to pass":     {"Up=True/Ok@5", 5, Succeeded, "Up=Unknown/Stale@2"},
	} {
		if got := brief(decide(input(c.stored, c.observed, c.ending)).Conditions[:1]); got != c.want {
			t.Errorf("%s: got %s", why, got)
		}
	}
}

func TestOnlyInputsGoStale(t *testing.T) {
	in := input("Up=True/Ok@0 Note=True/Ok@0 Their=True/Ok@0", 1, Succeeded)
	in.Set, in.NoConditionGeneration = conditions.NewSet("", conditions.Positive("Up"), conditions.Informational("Note")), true
	if got := decide(in); brief(got.Conditions[:3]) != "Up=Unknown/Stale@2 Note=True/Ok@0 Their=True/Ok@0" || !got.Recheck {
		t.Errorf("got %s, and Recheck is %t", brief(got.Conditions), got.Recheck)
	}
}

func TestSmallestWriteOfTheFailureConditionKeepsAReasonThatIsClearedAgain(t *testing.T) {
	in := input("Bad=False/Ok@2", 2, Failed)
	in.Failure, in.KeepSummary = "Bad", true
	choices := in.replacements()
	if len(choices) == 0 || slices.ContainsFunc(choices, func(c metav1.Condition) bool { return !in.IsFailure(&c) }) {
		t.Errorf("the choices are %s", brief(choices))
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
	in.Edits = in.leaving(slices.Concat(in.Stored.Conditions, lists.Draw(t, "edits")))
	in.Kstatus, in.NoConditionGeneration = property.Bool().Draw(t, "kstatus"), property.Bool().Draw(t, "no stamps")
	in.Failure = property.SampledFrom([]string{"", "Bad"}).Draw(t, "failure")
	in.Observed, in.Edits.Observed = ObservedPolicy(property.IntRange(0, 2).Draw(t, "policy")), ptr.To(property.IntRange[int64](0, 2).Draw(t, "the function's generation"))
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
		if value.Find(next, "Ready").Status != metav1.ConditionTrue {
			return
		}
		up, bad, stored := value.Find(next, "Up"), value.Find(next, "Bad"), in.Stored.Find("Ready")
		switch ending := in.Outcome.Ending; {
		case ending > Succeeded, in.Latest.GetDeletionTimestamp() != nil:
			t.Fatalf("Ready after a wait, a failure or a deletion: %s", brief(next))
		case ending != Succeeded && (stored == nil || stored.Status != metav1.ConditionTrue):
			t.Fatalf("raised by a pass that did not succeed: %s", brief(next))
		// An input from before the guard, with no generation anywhere, stands until a reconcile ends.
		case up == nil && (ending == Succeeded || in.Stored.Find("Up") != nil), // or an upgrade has only now added it
			up != nil && (up.Status != metav1.ConditionTrue || up.ObservedGeneration != 2 && (ending == Succeeded || !value.Same(up, in.Stored.Find("Up")) || up.ObservedGeneration != 0 || in.Stored.Observed != 0)):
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
			if value.Find(next, c.Type) != &next[i] {
				t.Fatalf("%s is there twice: %s", c.Type, brief(next))
			}
			if stored := in.Stored.Find(c.Type); c.LastTransitionTime.Time.Equal(then) != (stored != nil && stored.Status == c.Status) {
				t.Fatalf("the time of %s must move with its status, and only then", c.Type)
			}
		}
		if their := in.Stored.Find("Their"); their != nil && in.Edits.Set.Find("Their") == nil && !value.Same(their, value.Find(next, "Their")) {
			t.Fatalf("another writer's condition has changed: %s", brief(next))
		}
	})
}

// Every write wakes the controller, so the same pass again must write nothing.
func TestSameReconcileAgainChangesNothing(t *testing.T) {
	property.Check(t, func(t *property.T) {
		in := drawInput(t)
		pass := func() value.State {
			in.Stored = decide(in).State
			in.Edits = value.Edits{}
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
		for _, list := range [][]metav1.Condition{in.Stored.Conditions, in.Edits.Set.Conditions} {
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
		stored := in.Stored.Find("Ready")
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
