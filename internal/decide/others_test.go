package decide

import (
	"testing"
)

func TestWhenAnUnstampedInputIsReset(t *testing.T) {
	const reset = "Ready=Unknown/Progressing@2 Up=Unknown/Stale@0"
	for why, c := range map[string]struct {
		stored   string
		observed int64
		want     string
	}{
		"the guard last wrote for another generation": {"Ready=True/Ok@1 Up=True/Ok@0", 1, reset},
		"or for one that the object has not had":      {"Ready=True/Ok@5 Up=True/Ok@0", 5, reset},
		"or has never seen the object":                {"Ready=Unknown/Pending@0 Up=True/Ok@0", -1, reset},
		"not if it has written for this one":          {"Ready=False/Wait@2 Up=True/Ok@0", 1, "Ready=False/Wait@2 Up=True/Ok@0"},
		"nor if the operator before it had":           {"Ready=True/Ok@0 Up=True/Ok@0", 2, "Ready=True/Ok@0 Up=True/Ok@0"},
		"nor on a healthy object with no generations": {"Ready=True/Ok@0 Up=True/Ok@0", 0, "Ready=True/Ok@2 Up=True/Ok@0"},
		"nor if it has a stamp after all":             {"Ready=True/Ok@1 Up=True/Ok@2", 1, "Ready=Unknown/Progressing@2 Up=True/Ok@2"},
	} {
		in := input(c.stored, c.observed, Starting)
		in.ByOthers, in.Kstatus = []string{"Up"}, false
		if got := decide(in); brief(got.Conditions) != c.want || got.Observed != 2 {
			t.Errorf("%s:\n got %s, observed %d\nwant %s", why, brief(got.Conditions), got.Observed, c.want)
		}
	}
}
