package crashtest

import (
	"fmt"
	"strings"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/search"
	"github.com/statusguard/statusguard/crashtest/internal/timeline"
)

// Problem is the kind of a [Failure].
type Problem string

const (
	// Diverged means that a run settled in a different state from the clean run's.
	Diverged Problem = "the state differs from the clean run"
	// Duplicated means that a child or side effect that is not repeatable happened too often.
	Duplicated Problem = "something was duplicated"
	// InvariantBroken means that an Invariant returned an error.
	InvariantBroken Problem = "an invariant is broken"
	// HotLoop means that a controller keeps running without a pause.
	HotLoop Problem = "a hot loop"
	// Unsettled means that timers keep changing the state, or that a controller keeps failing.
	Unsettled Problem = "the system does not settle"
	// LostWakeUp means that there was work left, but no event or requeue to start it.
	LostWakeUp Problem = "a lost wake-up"
	// Panicked means that a reconciler, or another function of the scenario, panicked.
	Panicked Problem = "a panic"
	// Hung means that a reconciler, or another function of the scenario, never returned.
	Hung Problem = "a call never returns"
	// Unexpected means that a Step, Scenario.Expect or a runnable returned an error.
	Unexpected Problem = "a step or expectation failed"
	// Nondeterministic means that two runs with the same faults, or with none, differ. So no fault is to blame.
	Nondeterministic Problem = "two clean runs differ"
	// NothingExplored means that no fault was injected: the operator wrote nothing, or every fault was skipped.
	NothingExplored Problem = "nothing was explored"
	// HiddenFailure means that an object read as healthy although its reconciles had failed for Limits.FailingFor, or
	// with a terminal error.
	HiddenFailure Problem = "a failure does not show"
	// FalseReady means that an object became Ready for a generation while a Deployment, StatefulSet or DaemonSet that
	// it owns, and that the operator changed for that generation, had not rolled out. It takes a ready-made stand-in,
	// such as [Deployments], for the kind.
	FalseReady Problem = "an object is Ready too early"
	// Unready means that Ready, Available or Healthy is Unknown or stale on a reconciled object in a settled state, or
	// never True in the clean run. A paused object is exempt, and so is one in Scenario.AllowUnready.
	Unready Problem = "an object does not become Ready"
	// Stuck means that an object stays unhealthy in the clean run, but is healthy if a step comes early. So the operator
	// can reach that spec, and does not get over an earlier one.
	Stuck Problem = "an object does not recover"
	// Unobserved means that the operator called [SideEffect] with a context that does not come from crashtest.
	Unobserved Problem = "a side effect gets no faults"
	// DestructiveDelete means that the operator deleted an object more often than in the clean run, and not because
	// its owner was gone or being deleted.
	DestructiveDelete Problem = "a destructive delete"
	// NoLongerHappens means that no run had a failure that Scenario.Known lists.
	NoLongerHappens Problem = "a known failure no longer happens"
)

var problems = map[check.Problem]Problem{
	check.Diverged: Diverged, check.Duplicated: Duplicated, check.InvariantBroken: InvariantBroken, check.HotLoop: HotLoop,
	check.Unsettled: Unsettled, check.LostWakeUp: LostWakeUp, check.Panicked: Panicked, check.Hung: Hung,
	check.Unexpected: Unexpected, check.Nondeterministic: Nondeterministic, check.NothingExplored: NothingExplored,
	check.HiddenFailure: HiddenFailure, check.Destructive: DestructiveDelete, check.NoLongerHappens: NoLongerHappens,
	check.FalseReady: FalseReady, check.Unready: Unready, check.Stuck: Stuck, check.Unobserved: Unobserved,
}

// Failure is a run that went wrong. Of all runs with the same problem, it is the shortest of those with the most
// common fault. All its fields are about that one run.
type Failure struct {
	Problem Problem
	// Detail says what exactly was wrong.
	Detail string
	// Timeline lists what happened in the run, in numbered lines. Of a long run it has the lines near the faults and
	// the end. WholeTimeline has them all, apart from repeats.
	Timeline, WholeTimeline string
	// Diff shows the fields that differ, where two states were compared.
	Diff string
	// Token repeats the run when set as Scenario.Replay.
	Token string
	// ID names the problem, the kind or field that has it, and which of the [Faults] the run had. To accept the
	// failure, list its ID in Scenario.Known. Known is then true.
	ID    string
	Known bool
	// Advice says what usually fixes it. It may be empty.
	Advice string
	// Mermaid is the timeline as a sequence diagram.
	Mermaid string
}

func newFailure(found *search.Failure) *Failure {
	f := &Failure{
		Problem: problems[found.Problem], Detail: found.Lines.Steady()(found.Detail), WholeTimeline: found.Lines.String(), Diff: found.Diff,
		Token: found.Token.String(), ID: found.FullID(), Known: found.Known, Advice: found.Advice(),
	}
	f.Timeline = timeline.Excerpt(f.WholeTimeline, timelineLines, f.Detail)
	f.Mermaid = found.Lines.Mermaid(f.headline())
	return f
}

func (f *Failure) headline() string {
	line, _, _ := strings.Cut(f.Detail, "\n")
	return fmt.Sprintf("%s: %s", f.Problem, line)
}

// Error prints all of the failure but its diagram and its whole timeline.
func (f *Failure) Error() string { return f.describe("crashtest", Cause{Failures: []*Failure{f}}) }
