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
	// Timeline is the whole clean run, or the replayed one.
	Timeline string
	// Failures has one run for each distinct problem, the known ones too. The simplest is first.
	Failures []*Failure
	// Causes has the same failures, grouped as [Run] prints them.
	Causes []Cause
}

// Cause is the failures that seem to come from one bug: their faults strike the same write, or they leave the same
// thing wrong. Either all of them are known, or none is.
type Cause struct {
	Failures []*Failure
	// Rarer has the same problems under rarer faults, and Wider where another object or field is wrong. The IDs in
	// Failures accept these runs too.
	Rarer, Wider []*Failure
}

// Coverage counts the runs for one kind of fault.
type Coverage struct {
	// Ran is how many runs were made, and Failed how many of those failed.
	Ran, Failed int
	// CutOff is how many runs were left out, mostly because of a limit. For orders and interleavings it is a lower
	// bound, since each run leads to more.
	CutOff int
	// Of those, Unreached were still to come when Limits.Budget ran out or the search was stopped. Astray were begun,
	// but did not meet the request that their fault was meant for, since the operator's requests vary from run to run.
	Unreached, Astray int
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
	for _, group := range search.Group(o.Failures) {
		var cause Cause
		for _, f := range group {
			cause.Failures = append(cause.Failures, r.Failures[slices.Index(o.Failures, f)])
			rarer, wider := f.Others()
			for _, other := range rarer {
				cause.Rarer = append(cause.Rarer, newFailure(other))
			}
			for _, other := range wider {
				cause.Wider = append(cause.Wider, newFailure(other))
			}
		}
		r.Causes = append(r.Causes, cause)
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
	number := 0
	for _, cause := range r.Causes {
		label := "known"
		if !cause.Failures[0].Known {
			number++
			label = fmt.Sprint("failure ", number)
		}
		for _, f := range cause.Failures {
			fmt.Fprintf(&b, "\n  %s: %q, in the run %q", label, f.ID, f.Token)
		}
	}
	for class := Crashes; class <= LastingErrors; class <<= 1 {
		if c, explored := r.Coverage[class]; explored {
			fmt.Fprintf(&b, "\n  %-15s %s", class.String()+":", c.describe(class))
		}
	}
	if r.Skipped != 0 {
		fmt.Fprintf(&b, "\n  skipped: %s", r.Skipped)
	}
	for _, note := range r.Notes {
		fmt.Fprintf(&b, "\n  note: %s", note)
	}
	return b.String()
}

var limitOf = map[Faults]string{
	Orders: "at least %d more cut off by Limits.Orders", StaleRestarts: "%d more cut off by Limits.StaleRestarts",
	Pairs: "%d more cut off by Limits.Pairs", Interleavings: "at least %d more cut off by Limits.Interleavings and Limits.Switches",
}

func (c Coverage) describe(class Faults) string {
	text := fmt.Sprint(c.Ran)
	add := func(n int, format string) {
		if n > 0 {
			text += fmt.Sprintf(format, n)
		}
	}
	if c.CutOff == 0 {
		text += ", all there are"
	}
	add(c.Unreached, ", at least %d more left out when the search ended")
	add(c.Astray, ", %d more missed their place, as the operator's requests vary from run to run")
	add(c.CutOff-c.Unreached-c.Astray, ", "+limitOf[class])
	add(c.Failed, "; %d failed")
	return text
}
