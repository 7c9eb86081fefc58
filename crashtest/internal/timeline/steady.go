package timeline

import (
	"regexp"
	"time"
)

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)`)

// horizon is how far past the end of a run a time is still taken to come from its clock.
const horizon = 30 * 24 * time.Hour

// Steady rewrites the times of the run's own clock as the timeline counts them. A text then reads the same
// whenever the test is run.
func (l Lines) Steady(text string) string {
	if len(l) == 0 {
		return text
	}
	start, end := l[0].start, l[len(l)-1].at
	return timestamp.ReplaceAllStringFunc(text, func(match string) string {
		if at, err := time.Parse(time.RFC3339Nano, match); err == nil && !at.Before(start) && at.Sub(start) <= end+horizon {
			return "<at " + at.Sub(start).String() + ">"
		}
		return match
	})
}
