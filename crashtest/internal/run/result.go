package run

import (
	"cmp"
	"maps"

	"github.com/statusguard/statusguard/crashtest/internal/bubble"
	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/timeline"
)

// Result is what came of a run.
type Result struct {
	Trace *fault.Trace
	Lines timeline.Lines
	// Findings holds all of them for a run with no baseline. Any other run ends at the first check that finds
	// something new.
	Findings []Found
	Notes    []string
	// Void is set if the schedule asks for what cannot happen, such as a step that finds nothing to act on.
	Void bool
	// Overlaps is set if a wary run has ended early.
	Overlaps bool
	// Stuck is set if the run's goroutines had to be left behind.
	Stuck *bubble.Stuck
	// StalePasses counts the passes that read stale.
	StalePasses int
	// Baseline is set if the run had none, and reached its end.
	Baseline *Baseline
}

// Passed reports whether the run went as its schedule says, and nothing was wrong.
func (r *Result) Passed() bool { return len(r.Findings) == 0 && !r.Void && r.Trace.AllStruck() }

// Found is a finding, with the run as it stood then.
type Found struct {
	*check.Finding
	Lines timeline.Lines
	Stale Staleness
}

// Staleness says what the operator has read out of date.
type Staleness struct {
	// Reconciled is set if a pass read its own object so. Other is the first kind of any other stale read.
	Reconciled bool
	Other      string
}

// Baseline is what the clean run leaves for others to be compared with.
type Baseline struct {
	// Repeats counts the writes and side effects of resyncs that no fault strikes.
	Repeats int
	// Lingered is set if it waited for requeues or runnables, which other runs do only until they match it. Their places
	// are therefore not numbered as its own are.
	Lingered bool

	// checkpoints is indexed by the step that comes next, and has nil for a timed one.
	checkpoints []*check.Checkpoint
	// troubled is indexed alike, and says where a pass had failed or its object was not healthy. oldPods says where a
	// workload had Pods of an earlier template.
	troubled, oldPods []bool
	// wrote says which steps changed an object.
	wrote      []bool
	steps      []Step
	stillFails bool
	// sourced is set if a request came from no informer and no timer.
	sourced bool
	// findings and fields hold the IDs and the subjects that no fault is to blame for.
	findings, fields map[string]bool
}

// Accept keeps later runs from reporting a finding that needs no fault.
func (b *Baseline) Accept(f *check.Finding) {
	// A run that was left behind may still read the old maps.
	b.findings, b.fields = maps.Clone(b.findings), maps.Clone(b.fields)
	if f.Problem != check.Diverged || len(f.Unsteady) == 0 {
		b.findings[f.ID()] = true
	}
	for _, field := range f.Unsteady {
		b.fields[field] = true
	}
}

// CanLandEarly reports whether the steps from an index on may land before the system has settled.
func (b *Baseline) CanLandEarly(next int) bool {
	_, ok := b.earlyTarget(next)
	return ok
}

// earlyTarget returns the first step from an index on that writes. Those before it only look, or set up a fake,
// and come along. A step from which a timed one counts stays where it is, or that one would meet another state.
func (b *Baseline) earlyTarget(next int) (int, bool) {
	for i := next; i < len(b.steps) && b.steps[i].After == 0 && !b.steps[i].NotEarly; i++ {
		if b.wrote[i] {
			return i, i+1 == len(b.steps) || b.steps[i+1].After == 0
		}
	}
	return 0, false
}

// spareBefore returns the objects that a run may lack if it does not settle before a step.
func (b *Baseline) spareBefore(step int) map[string]int {
	var from *check.Checkpoint
	for _, c := range b.checkpoints[:step] {
		from = cmp.Or(c, from)
	}
	return check.PerSpec(from, b.checkpoints[step], b.checkpoints[len(b.steps)])
}
