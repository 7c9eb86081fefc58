package decide

import (
	"testing"
	"time"

	"github.com/statusguard/statusguard/internal/value"
)

// Stored conditions are an hour old.
func TestTheProgressDeadline(t *testing.T) {
	const (
		up      = " Up=True/Ok@2"
		waiting = "Ready=False/Cause@2" + up + " Reconciling=True/Cause@2"
		late    = "Ready=False/Cause@2" + up + " Stalled=True/NotReadyInTime@2"
		paused  = " Paused=True/Cause@2"
		kept    = false
		anew    = true
	)
	for why, c := range map[string]struct {
		stored   string
		deadline time.Duration
		ending   Ending
		want     string
		observed int64
		clock    bool
	}{
		"in time":                           {waiting, time.Hour + 1, Waiting, waiting, 1, kept},
		"a wait runs out":                   {waiting, time.Hour, Waiting, late, 2, kept},
		"so do errors":                      {waiting, time.Hour, Failed, late, 2, kept},
		"and a success with a False input":  {"Up=False/Cause@2 Reconciling=True/Cause@2", time.Hour, Succeeded, "Up=False/Cause@2 Ready=False/Cause@2 Stalled=True/NotReadyInTime@2", 2, kept},
		"a conflict decides nothing":        {waiting, time.Hour, Interrupted, waiting, 1, kept},
		"it stays through a wait":           {late, time.Hour, Waiting, late, 2, kept},
		"and through a flush":               {late, time.Hour, Flushed, late, 1, kept},
		"success clears it":                 {late, time.Hour, Succeeded, "Ready=True/Satisfied@2" + up, 2, kept},
		"success comes before it":           {waiting, time.Hour, Succeeded, "Ready=True/Satisfied@2" + up, 2, kept},
		"a terminal error has its own say":  {late, time.Hour, Stalled, "Ready=False/Cause@2" + up + " Stalled=True/Cause@2", 2, kept},
		"a terminal error's Stalled goes":   {"Ready=False/Cause@2" + up + " Stalled=True/ProgressDeadlineExceeded@2", time.Hour, Waiting, waiting, 1, anew},
		"a new spec has its own time":       {"Ready=False/Cause@1" + up + " Reconciling=True/Cause@1", time.Hour, Waiting, waiting, 1, anew},
		"even if the last one ran out":      {"Ready=False/Cause@1" + up + " Stalled=True/NotReadyInTime@1", time.Hour, Waiting, waiting, 1, anew},
		"or if a flush is first to see it":  {"Ready=True/Satisfied@1" + up + " Reconciling=True/Cause@1", time.Hour, Flushed, "Ready=Unknown/Progressing@2" + up + " Reconciling=True/Progressing@2", 1, anew},
		"a pause does not run out":          {waiting, time.Hour, Paused, waiting + paused, 1, kept},
		"its end starts the time again":     {waiting + paused, time.Hour, Waiting, waiting, 1, anew},
		"even if that had run out":          {late + paused, time.Hour, Waiting, waiting, 1, anew},
		"or if an operation ends the pause": {late + paused, time.Hour, Working, waiting, 1, anew},
		"with no deadline, time is kept":    {"Ready=False/Cause@1" + up + " Reconciling=True/Cause@1", 0, Waiting, waiting, 1, kept},
		"and an old one is forgotten":       {late, 0, Waiting, waiting, 1, anew},
	} {
		in := input(c.stored, 1, c.ending)
		in.Deadline = c.deadline
		got := decide(in)
		if brief(got.Conditions) != c.want || got.Observed != c.observed {
			t.Errorf("%s:\n got %s, observed %d\nwant %s, observed %d", why, brief(got.Conditions), got.Observed, c.want, c.observed)
		}
		if clock := value.Find(got.Conditions, ConditionReconciling); clock != nil && clock.LastTransitionTime.Time.Equal(now) != c.clock {
			t.Errorf("%s: the clock runs from %v", why, clock.LastTransitionTime)
		}
	}
}
