package merge

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/diff"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/property"
)

// guard computes Ready and owns Own.
type guard struct{}

func (guard) Owns(conditionType string) bool {
	return conditionType == "Ready" || conditionType == "Own"
}
func (guard) Computes(conditionType string) bool { return conditionType == "Ready" }
func (guard) OwnsObserved() bool                 { return true }

// status reads words such as "Own=a@2", a condition with its reason and stamp,
// "phase=a", "list=a" and "observed=2".
func status(text string) Status {
	s := Status{Fields: diff.Object{}}
	for word := range strings.FieldsSeq(text) {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "phase":
			s.Fields[key] = value
		case "list":
			s.Fields[key] = []any{value}
		case "observed":
			_, _ = fmt.Sscan(value, &s.Observed)
		default:
			reason, stamp, _ := strings.Cut(value, "@")
			c := metav1.Condition{Type: key, Reason: reason}
			_, _ = fmt.Sscan(stamp, &c.ObservedGeneration)
			s.Conditions = append(s.Conditions, c)
		}
	}
	return s
}

func TestVerdicts(t *testing.T) {
	for why, c := range map[string]struct {
		copy                           Copy
		base, unanswered, ours, theirs string
		verdict                        Verdict
		want                           string
	}{
		"both sides' edits survive":                 {Untouched, "Own=a", "", "Own=b phase=b", "Own=a Their=a list=a", Merged, "Own=b Their=a phase=b list=a"},
		"a list that both changed is theirs":        {Untouched, "list=a", "", "list=b phase=b", "list=c", Retry, "list=c phase=b"},
		"unless both made the same change":          {Untouched, "list=a", "", "list=b", "list=b", Merged, "list=b"},
		"or theirs is the pass's unanswered write":  {Untouched, "list=a", "list=b Own=b", "list=c Own=b", "list=b Own=b", Merged, "list=c Own=b"},
		"an edit that undoes such a write stands":   {Untouched, "phase=a", "phase=b", "phase=a", "phase=b", Merged, "phase=a"},
		"another pass set an owned condition":       {Untouched, "Own=a", "", "Own=a", "Own=b", Superseded, ""},
		"or the generation":                         {Untouched, "", "", "", "observed=1", Superseded, ""},
		"an edited condition has a later stamp":     {Untouched, "Any=a@1", "", "Any=b@1", "Any=a@2", Superseded, ""},
		"a stamp from a backup supersedes nothing":  {Untouched, "Own=a@9", "", "Own=b@1", "Own=a@9", Merged, "Own=b@1"},
		"the body's own write is the stored one":    {Current, "Own=a", "", "Own=c", "Own=b", Merged, "Own=c"},
		"an outdated copy may edit what it owns":    {Outdated, "Own=a", "", "Own=b", "Own=a phase=c", Recheck, "Own=b phase=c"},
		"but its fields may be another writer's":    {Outdated, "phase=a", "", "phase=b", "phase=c", Retry, "phase=c"},
		"an older copy's summary is nobody's edit":  {Older, "Ready=b Own=a", "", "Ready=a Own=a", "Ready=b Own=a", Recheck, "Ready=b Own=a"},
		"but its inputs may undo what a pass found": {Older, "Own=b", "", "Own=a", "Own=b", Retry, "Own=b"},
	} {
		in := Input{Owner: guard{}, Base: status(c.base), Ours: status(c.ours), Theirs: status(c.theirs), Copy: c.copy, Generation: 1, LiveGeneration: 2}
		if c.unanswered != "" {
			sent := status(c.unanswered)
			in.Unanswered = &sent
		}
		got, want := Rebase(in), status(c.want)
		if got.Verdict != c.verdict || (got.Why != "") != (c.verdict >= Retry) || !got.Status.Equal(want.State) || !diff.Equal(got.Status.Fields, want.Fields) {
			t.Errorf("%s: got %+v", why, got)
		}
	}
}

func TestWhatThePassDidNotChangeIsAlwaysTheirs(t *testing.T) {
	statuses := property.Custom(func(t *property.T) Status {
		var words []string
		for _, key := range []string{"Own", "Their", "phase", "list"} {
			if value := property.SampledFrom([]string{"", "a", "b"}).Draw(t, key); value != "" {
				words = append(words, key+"="+value)
			}
		}
		return status(strings.Join(words, " "))
	})
	property.Check(t, func(t *property.T) {
		in := Input{
			Owner: guard{}, Base: statuses.Draw(t, "base"), Ours: statuses.Draw(t, "ours"), Theirs: statuses.Draw(t, "theirs"),
			Copy: property.SampledFrom([]Copy{Untouched, Outdated, Older}).Draw(t, "copy"),
		}
		got := Rebase(in)
		if got.Verdict == Superseded {
			if fields.Same(fields.Find(in.Base.Conditions, "Own"), fields.Find(in.Theirs.Conditions, "Own")) {
				t.Fatal("superseded, though nothing of the pass's has changed")
			}
			return
		}
		for _, key := range []string{"Own", "Their", "phase", "list"} {
			at := func(s Status) string { return fmt.Sprint(s.Fields[key], fields.Find(s.Conditions, key)) }
			if edited := at(in.Ours) != at(in.Base); !edited && at(got.Status) != at(in.Theirs) {
				t.Fatalf("their %s is lost: %+v", key, got)
			} else if edited && got.Verdict != Retry && at(got.Status) != at(in.Ours) {
				t.Fatalf("our %s is lost, and the pass is not run again: %+v", key, got)
			}
		}
	})
}
