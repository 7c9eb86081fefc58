package crashtest

import (
	"fmt"
	"strings"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/search"
)

// Problem is the kind of a [Failure].
type Problem string

const (
	// Diverged means that a run settled in another state than the clean run.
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
	// Hung means that one of them never returned.
	Hung Problem = "a call never returns"
	// Unexpected means that a Step, Scenario.Expect or a runnable returned an error.
	Unexpected Problem = "a step or expectation failed"
	// Nondeterministic means that two runs of one schedule differ, so no fault is to blame.
	Nondeterministic Problem = "two clean runs differ"
	// NothingExplored means that there was nowhere for a fault to strike.
	NothingExplored Problem = "nothing was explored"
	// HiddenFailure means that an object read as healthy while its passes had failed for Limits.FailingFor.
	HiddenFailure Problem = "a failure does not show"
	// DestructiveDelete means that the operator deleted an object more often than in the clean run, and not
	// because its owner was going.
	DestructiveDelete Problem = "a destructive delete"
	// NoLongerHappens means that no run had a failure that Scenario.Known lists.
	NoLongerHappens Problem = "a known failure no longer happens"
)

var problems = map[check.Problem]Problem{
	check.Diverged: Diverged, check.Duplicated: Duplicated, check.InvariantBroken: InvariantBroken, check.HotLoop: HotLoop,
	check.Unsettled: Unsettled, check.LostWakeUp: LostWakeUp, check.Panicked: Panicked, check.Hung: Hung,
	check.Unexpected: Unexpected, check.Nondeterministic: Nondeterministic, check.NothingExplored: NothingExplored,
	check.HiddenFailure: HiddenFailure, check.Destructive: DestructiveDelete, check.NoLongerHappens: NoLongerHappens,
}

// Failure is a run that went wrong: of those with the same problem, the one with the fewest faults, then the shortest.
type Failure struct {
	Problem Problem
	// Detail says what exactly was wrong.
	Detail string
	// Timeline numbers what happened in the run.
	Timeline string
	// Diff shows the fields that differ, where two states were compared.
	Diff string
	// Token repeats the run when set as Scenario.Replay.
	Token string
	// ID names what is wrong, whichever object of a kind has it, and the most common of the [Faults] that bring
	// it about. List it in Scenario.Known to accept the failure, which then has Known set.
	ID    string
	Known bool
	// Advice says what usually cures it. It may be empty.
	Advice string
	// Mermaid is the timeline as a sequence diagram.
	Mermaid string
}

func newFailure(found *search.Failure) *Failure {
	f := &Failure{
		Problem: problems[found.Problem], Detail: found.Lines.Steady()(found.Detail), Timeline: found.Lines.String(), Diff: found.Diff,
		Token: found.Token.String(), ID: found.FullID(), Known: found.Known, Advice: found.Advice(),
	}
	f.Mermaid = found.Lines.Mermaid(f.headline())
	return f
}

func (f *Failure) headline() string {
	line, _, _ := strings.Cut(f.Detail, "\n")
	return fmt.Sprintf("%s: %s", f.Problem, line)
}

// Error prints all of the failure but its diagram.
func (f *Failure) Error() string {
	var b strings.Builder
	fmt.Fprintf(&b, "crashtest: %s: %s", f.Problem, f.Detail)
	if f.Problem == NoLongerHappens {
		return b.String()
	}
	fmt.Fprintf(&b, "\n\n%s", f.Timeline)
	if f.Diff != "" {
		fmt.Fprintf(&b, "\n%s", f.Diff)
	}
	if f.Advice != "" {
		fmt.Fprintf(&b, "\n%s\n", f.Advice)
	}
	if f.ID != "" && !f.Known && f.Problem != NothingExplored {
		fmt.Fprintf(&b, "\nTo accept it for now, add %q to Scenario.Known.", f.ID)
	}
	fmt.Fprintf(&b, "\nTo repeat this run alone, set Scenario.Replay to %q.", f.Token)
	return b.String()
}
