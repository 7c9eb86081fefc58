package run

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusguard/statusguard/crashtest/internal/bubble"
	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/store"
	"github.com/statusguard/statusguard/crashtest/internal/timeline"
)

// Result is what came of a run.
type Result struct {
	Trace *fault.Trace
	Lines timeline.Lines
	// Findings holds all of them for a run with no fault. Any other run ends at the first check that finds
	// something new.
	Findings []Found
	Notes    []string
	// Void is set if the schedule asks for what cannot happen, such as a step that finds nothing to act on.
	Void bool
	// Finished is set if the run has reached its end.
	Finished bool
	// Admitted is set if the run has only found out what the operator's webhooks make of the scenario's objects.
	Admitted []*unstructured.Unstructured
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

	// initial is the state before the operator starts.
	initial *check.Checkpoint
	// rests is indexed by the step that comes next, and has the zero value for a timed one.
	rests      []rest
	acts       []act
	steps      []Step
	stillFails bool
	// sourced is set if a request came from no informer and no timer.
	sourced bool
	// findings and fields hold the IDs and the subjects that no fault is to blame for.
	findings, fields map[string]bool
}

// rest is a state in which the clean run has settled.
type rest struct {
	state     *check.Checkpoint
	standings check.Standings
	// oldPods is set if a workload has Pods of an earlier template.
	oldPods bool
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
		if b.acts[i].wrote {
			return i, i+1 == len(b.steps) || b.steps[i+1].After == 0
		}
	}
	return 0, false
}

// CanDeleteEarly reports whether the steps from an index on may land at once, as far as a deletion.
func (b *Baseline) CanDeleteEarly(next int) bool {
	_, ok := b.earlyDeletion(next)
	return ok
}

// earlyDeletion returns the last step that deletes, of those that can be reached so.
func (b *Baseline) earlyDeletion(next int) (int, bool) {
	return b.lastEarly(next, func(step int) bool { return b.acts[step].deleted })
}

// lastEarly returns the last step that matches, of those from an index on that may all land at once.
func (b *Baseline) lastEarly(next int, matches func(step int) bool) (last int, found bool) {
	for i, ok := b.earlyTarget(next); ok; i, ok = b.earlyTarget(i + 1) {
		if matches(i) {
			last, found = i, true
		}
	}
	return last, found
}

// CanSkipToStuck reports whether several steps from an index on may land at once, as far as a state that is stuck.
func (b *Baseline) CanSkipToStuck(next int) bool {
	_, ok := b.lastBeforeStuck(next)
	return ok
}

// lastBeforeStuck returns the last step after which an object is stuck, of those that can be reached so. It leaves out
// the first, which lands early by itself.
func (b *Baseline) lastBeforeStuck(next int) (int, bool) {
	first, _ := b.earlyTarget(next)
	return b.lastEarly(next, func(step int) bool {
		return step > first && len(b.stuck(step+1, func(store.Key) bool { return false })) > 0
	})
}

// before returns the last rest before a step's own, or the zero value.
func (b *Baseline) before(step int) (found rest) {
	for _, r := range b.rests[:step] {
		if r.state != nil {
			found = r
		}
	}
	return found
}

// spareBefore returns the objects that a run may lack if it settles before none of the steps from first to last.
func (b *Baseline) spareBefore(first, last int) map[string]int {
	spare := map[string]int{}
	for step := first; step <= last; step++ {
		to := step + slices.IndexFunc(b.rests[step:], func(r rest) bool { return r.state != nil })
		for name, n := range check.PerSpec(b.before(step).state, b.rests[to].state, b.rests[len(b.steps)].state) {
			spare[name] += n
		}
	}
	return spare
}

// stuck returns the objects that the clean run leaves in trouble before a step: at the end, or for the second time
// in a row. A step may well be meant to cause trouble that the next one ends.
func (b *Baseline) stuck(step int, meant func(store.Key) bool) check.Standings {
	troubled := b.rests[step].standings.InTrouble(meant)
	if step == len(b.steps) {
		return troubled
	}
	return troubled.AlsoTroubledIn(b.before(step).standings)
}
