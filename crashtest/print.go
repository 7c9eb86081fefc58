package crashtest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/statusguard/statusguard/crashtest/internal/timeline"
)

// A timeline takes timelineLines at most. Several share those, down to fewestLines each, and their diffs are cut too.
const timelineLines, fewestLines = 60, 11

// entries prints each cause that is not known, in the order of the summary. A replay is printed whole.
func (r *Report) entries(replay bool) (texts []string) {
	causes := slices.DeleteFunc(slices.Clone(r.Causes), func(c Cause) bool { return c.Failures[0].Known })
	for i, cause := range causes {
		f := *cause.Failures[0]
		if replay {
			f.Timeline = f.WholeTimeline
		} else if n := len(causes); n > 1 {
			f.Timeline = timeline.Excerpt(f.WholeTimeline, max(timelineLines/n-1, fewestLines), f.Detail)
			f.Diff = firstFields(f.Diff, max(8/n, 1))
		}
		texts = append(texts, f.describe(fmt.Sprint("failure ", i+1), cause))
	}
	return texts
}

// firstFields cuts a diff, which has two lines and then three for each field.
func firstFields(diff string, fields int) string {
	lines, n := slices.Collect(strings.Lines(diff)), 2+3*fields
	if len(lines) <= n+1 {
		return diff
	}
	return strings.Join(lines[:n], "") + "and more, which a replay shows\n"
}

// maxWider is how many runs are listed in which something else is wrong.
const maxWider = 3

// describe prints the first failure of a cause, and a line for each of the others.
func (f *Failure) describe(label string, cause Cause) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s: %s", label, f.Problem, f.Detail)
	if f.Problem == NoLongerHappens {
		return b.String()
	}
	fmt.Fprintf(&b, "\n\n%s", f.Timeline)
	if f.Diff != "" {
		fmt.Fprintf(&b, "\n%s", f.Diff)
	}
	b.WriteString("\n")
	if f.Advice != "" {
		fmt.Fprintf(&b, "%s\n", f.Advice)
	}
	var ids, rarer []string
	for _, member := range cause.Failures {
		ids = append(ids, fmt.Sprintf("%q", member.ID))
	}
	for _, other := range slices.Concat(cause.Failures[1:], cause.Wider[:min(len(cause.Wider), maxWider)]) {
		fmt.Fprintf(&b, "In the run %q, %s\n", other.Token, other.headline())
	}
	if more := len(cause.Wider) - maxWider; more > 0 {
		fmt.Fprintf(&b, "Report.Causes has %s in which something else is wrong.\n", timeline.Count(more, "more run"))
	}
	for _, other := range cause.Rarer {
		rarer = append(rarer, fmt.Sprintf("%q", other.Token))
	}
	if len(rarer) > 0 {
		fmt.Fprintf(&b, "It also happens with rarer faults, as in %s.\n", strings.Join(rarer, ", "))
	}
	if f.ID != "" && !f.Known && f.Problem != NothingExplored {
		fmt.Fprintf(&b, "To accept it for now, add %s to Scenario.Known.\n", strings.Join(ids, ", "))
	}
	fmt.Fprintf(&b, "To repeat this run alone, and see all of it, set Scenario.Replay to %q.", f.Token)
	return b.String()
}
