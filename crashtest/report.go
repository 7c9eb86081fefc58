package crashtest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/statusguard/statusguard/crashtest/internal/search"
	"github.com/statusguard/statusguard/crashtest/internal/timeline"
)

// Report says what a test covered and found.
type Report struct {
	// Runs counts all runs, the clean ones included.
	Runs int
	// Writes and SideEffects count the operator's calls in the clean run at which faults can be injected.
	Writes, SideEffects int
	// Coverage has an entry for each kind of fault that was explored.
	Coverage map[Faults]Coverage
	// Skipped is Scenario.Skip.
	Skipped Faults
	// Notes lists anything else that limits what the test shows.
	Notes []string
	// Timeline is the clean run, or the replayed one.
	Timeline string
	// Failures has one run for each distinct problem, the known ones too. The simplest is first.
	Failures []*Failure
}

// Coverage counts the runs for one kind of fault.
type Coverage struct {
	// Ran is how many runs were made, and Failed how many of those failed.
	Ran, Failed int
	// CutOff is how many runs were left out because of a limit. For orders and interleavings it is a lower bound,
	// since each run leads to more.
	CutOff int
}

func newReport(o search.Outcome, skipped Faults) *Report {
	r := &Report{
		Runs: o.Runs, Writes: o.Writes, SideEffects: o.Effects, Coverage: map[Faults]Coverage{}, Skipped: skipped,
		Notes: o.Notes, Timeline: o.Timeline,
	}
	for class, c := range o.Coverage {
		r.Coverage[Faults(class)] = Coverage(c)
	}
	for _, f := range o.Failures {
		r.Failures = append(r.Failures, newFailure(f))
	}
	return r
}

func (r *Report) unknown() []*Failure {
	return slices.DeleteFunc(slices.Clone(r.Failures), func(f *Failure) bool { return f.Known })
}

// String summarises the report, without timelines.
func (r *Report) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "crashtest: %s over %s and %s", timeline.Count(r.Runs, "run"), timeline.Count(r.Writes, "write"), timeline.Count(r.SideEffects, "side effect"))
	for class := Crashes; class <= LastingErrors; class <<= 1 {
		c, explored := r.Coverage[class]
		if !explored {
			continue
		}
		fmt.Fprintf(&b, "\n  %-15s %d", class.String()+":", c.Ran)
		switch {
		case c.CutOff == 0:
			b.WriteString(", all there are")
		case class == Orders:
			fmt.Fprintf(&b, ", at least %d more cut off by Limits.Orders", c.CutOff)
		case class == StaleRestarts:
			fmt.Fprintf(&b, ", %d more cut off by Limits.StaleRestarts", c.CutOff)
		case class == Interleavings:
			fmt.Fprintf(&b, ", at least %d more cut off by Limits.Interleavings and Limits.Switches", c.CutOff)
		default:
			fmt.Fprintf(&b, ", %d more cut off by Limits.Pairs", c.CutOff)
		}
		if c.Failed > 0 {
			fmt.Fprintf(&b, "; %d failed", c.Failed)
		}
	}
	if r.Skipped != 0 {
		fmt.Fprintf(&b, "\n  skipped: %s", r.Skipped)
	}
	for _, note := range r.Notes {
		fmt.Fprintf(&b, "\n  note: %s", note)
	}
	for _, f := range r.Failures {
		label := "failure"
		if f.Known {
			label = "known"
		}
		fmt.Fprintf(&b, "\n  %s: %q, in the run %q", label, f.ID, f.Token)
	}
	return b.String()
}
