package timeline

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)`)
	// markerID matches the ID in a marker that a line quotes. Its shape alone would also match a long word.
	markerID = regexp.MustCompile(`\\"id\\":\\"([a-z2-7]{16})\b`)
)

// horizon is how far past the end of a run a time is still taken to come from its clock.
const horizon = 30 * 24 * time.Hour

// Steady returns a function that makes a text of this run read the same whenever the test is run. It rewrites
// the times of the run's own clock as the timeline counts them, and numbers the random IDs of its operations.
func (l Lines) Steady() func(string) string {
	var pairs []string
	for _, line := range l {
		for _, match := range markerID.FindAllStringSubmatch(line.text(), -1) {
			if !slices.Contains(pairs, match[1]) {
				pairs = append(pairs, match[1], fmt.Sprintf("<id %d>", len(pairs)/2+1))
			}
		}
	}
	ids := strings.NewReplacer(pairs...)
	return func(text string) string { return timestamp.ReplaceAllStringFunc(ids.Replace(text), l.relative) }
}

func (l Lines) relative(text string) string {
	at, err := time.Parse(time.RFC3339Nano, text)
	if err != nil || len(l) == 0 || at.Before(l[0].start) || at.Sub(l[0].start) > l[len(l)-1].at+horizon {
		return text
	}
	return "<at " + at.Sub(l[0].start).String() + ">"
}
