package decide

import (
	"testing"

	"github.com/statusguard/statusguard/conditions"
)

func TestFinalConditionsAndOwnSummary(t *testing.T) {
	set := conditions.NewSet("Ready", conditions.Positive("Up"), conditions.Negative("Bad"))
	final, own := set.WithFinal("Up", "Bad"), conditions.NewSet("Ready").WithOwnSummary()
	for why, c := range map[string]struct {
		set           conditions.Set
		stored, edits string
		ending        Ending
		want          string
	}{
		"bad news comes first":               {final, "", "Up=True/Ok@2 Bad=True/Lost@2", Succeeded, "Ready=False/Lost@2 Up=Unknown/Pending@2 Bad=True/Lost@2 Stalled=True/Lost@2"},
		"the end outlives a restore":         {final, "Ready=True/Ok@9 Up=True/Ok@9", "Ready=True/Ok@9 Up=True/Ok@9", Failed, "Ready=True/Ok@2 Up=True/Ok@2"},
		"a tolerated error does not lose it": {final, "", "Up=True/Ok@2", Tolerated, "Ready=True/Ok@2 Up=True/Ok@2"},
		"a pause shows beside it":            {final, "Up=True/Ok@1", "Up=True/Ok@1", Paused, "Up=True/Ok@2 Ready=True/Ok@2 Paused=True/Cause@2"},
		"it does not raise an own summary":   {final.WithOwnSummary(), "Ready=False/Idle@2", "Ready=False/Idle@2 Up=True/Ok@2", Failed, "Ready=False/Idle@2 Up=True/Ok@2"},

		"an own summary does not outlive a restore": {own, "Ready=True/Ok@9", "Ready=True/Ok@9", Succeeded, "Ready=Unknown/Pending@2"},
		"one that is removed has its baseline":      {own, "Ready=True/Ok@2 Other=True/Ok@2", "Other=True/Ok@2", Succeeded, "Ready=Unknown/Pending@2 Other=True/Ok@2"},
		"a conflict does not raise it":              {own, "Ready=False/Old@2", "Ready=True/Ok@2", Conflicted, "Ready=False/Old@2"},
		"a rewritten list does not keep a cause":    {own, "Ready=False/Panic@2", "Ready=False/Panic@0", Failed, "Ready=False/Cause@2"},
	} {
		in := input(c.stored, 1, c.ending)
		in.Set, in.Edits = c.set, in.leaving(list(c.edits))
		if got := brief(decide(in).Conditions); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", why, got, c.want)
		}
	}
}
