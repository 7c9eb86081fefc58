package run

import (
	"errors"
	"runtime/debug"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/scheduler"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// minResync is the shortest period that counts as a resync rather than a hot loop.
const minResync = 100 * time.Millisecond

// View is what an invariant sees.
type View struct {
	client.Reader
	Cluster *cluster.Cluster
	// Written is nil if the check follows no write.
	Written *cluster.Change
	// Overtaken holds the kinds that others have changed during the pass that made the write.
	Overtaken []schema.GroupKind
	Settled   bool
}

func (r *run) checkInvariants(view View) {
	if len(r.Invariants) == 0 {
		return
	}
	// This may be a reconciler's goroutine, which must not get the blame or the chance to recover.
	defer func() {
		if value := recover(); value != nil {
			r.mustReturn("an invariant", scheduler.Outcome{Panic: value, Stack: debug.Stack()})
		}
	}()
	view.Reader, view.Cluster = r.truth, r.cluster
	for _, invariant := range r.Invariants {
		r.verdict.report(check.Broken(invariant(&view)))
	}
}

func (r *run) checkChange(change *cluster.Change, by *scheduler.Task, byOperator bool) {
	for _, pass := range r.scheduler.Passes() {
		if pass != by {
			r.overtaken[pass] = append(r.overtaken[pass], change.Key.GroupKind)
		}
	}
	r.checkInvariants(View{Written: change, Overtaken: r.overtaken[by]})
	r.verdict.report(r.rollouts.Changed(*change, byOperator))
	if byOperator && by.Item != nil {
		r.health.Wrote(by.Name, by.Item.Request.NamespacedName, *change)
	}
	if byOperator {
		r.verdict.report(check.Broken(check.StampsWithinGeneration(*change)), check.Broken(check.ValidConditions(r.Kinds.Scheme, *change, false)))
	}
	r.noteUnstamped(change.After)
}

func (r *run) noteUnstamped(o *store.Object) {
	if r.Baseline == nil && check.UnstampedChild(o) {
		r.verdict.notef("the conditions of the child kind %s have no observedGeneration, so its owner cannot tell "+
			"whether they describe its latest spec", o.Key.Kind)
	}
}

func (r *run) checkpoint() *check.Checkpoint {
	c, err := r.ledger.Checkpoint(r.Comparison)
	if err != nil {
		r.verdict.abort(err)
		r.verdict.exitIfEnded()
	}
	return c
}

// checkSettled looks for causes before symptoms: a duplicate or a lost wake-up also makes the state differ.
func (r *run) checkSettled(nextStep int) {
	defer r.script.hold()()
	when := "at the end"
	if nextStep < len(r.Steps) {
		when = "before " + r.stepName(nextStep)
	}
	for _, p := range r.scheduler.Pending() {
		if !p.Due.IsZero() && p.Delay < minResync && p.Resyncs >= scheduler.PunctualResyncs {
			r.verdict.report(check.Findingf(check.HotLoop, p.Item.Controller().Name,
				"%s asks for a requeue every %v for ever, although nothing changes", p.Item, p.Delay))
		}
	}
	now := r.checkpoint()
	if r.Baseline != nil && !r.script.raced() {
		r.verdict.report(check.Excess(when, r.Baseline.rests[nextStep].state, now, r.leeway())...)
	}
	now = r.checkWakeUps(when, now)
	r.writing.Lock()
	r.checkInvariants(View{Settled: true})
	r.writing.Unlock()
	r.verdict.report(r.health.Settled()...)
	if r.Baseline == nil {
		r.recordRest(when, nextStep, now)
	} else {
		r.compare(when, nextStep, now)
	}
	r.verdict.exitIfEnded()
}

// recordRest is for the clean run.
func (r *run) recordRest(when string, nextStep int, now *check.Checkpoint) {
	r.left.rests[nextStep] = rest{state: now, standings: r.health.Standings(), oldPods: r.rollouts.KeepsOldPods()}
	expected := r.expectedReady()
	r.verdict.report(expected.Undecided(when)...)
	r.expected = append(r.expected, expected...)
	for _, o := range r.cluster.All() {
		r.noteUnstamped(o)
	}
	if nextStep < len(r.Steps) {
		r.noteErrors()
	}
}

// checkWakeUps reconciles everything once more. In a system that has really settled, that changes nothing. It
// returns the state to go on from.
func (r *run) checkWakeUps(when string, settled *check.Checkpoint) *check.Checkpoint {
	start, activity, mark := r.trace.Position(), r.ledger.Activity(), r.timeline.Mark()
	r.timeline.Remarkf("the system has settled; to check that, everything is reconciled once more")
	// No fault is meant for these passes, but one may land here if the operator's requests vary from run to run.
	r.trace.Spare(true)
	r.operator.Load().cache.Relist()
	r.complete()
	r.trace.Spare(false)
	r.left.Repeats -= r.trace.MarkIdle(start)
	if r.ledger.Activity() != activity {
		if findings := check.OneMorePass(when, settled, r.checkpoint()); len(findings) > 0 {
			r.verdict.report(findings...)
			if slices.ContainsFunc(findings, func(f *check.Finding) bool { return f.Problem == check.LostWakeUp }) {
				// The work that was left may lead to more.
				r.settle()
			}
			return r.checkpoint()
		}
	}
	r.timeline.Rewind(mark)
	r.timeline.Remarkf("the system has settled")
	return settled
}

// noteErrors is for the clean run before a step. The step may be meant to end the errors, so they are no problem.
// But a last step that deletes the object also hides an operator that has never worked.
func (r *run) noteErrors() {
	for _, p := range r.scheduler.Pending() {
		if p.Err != nil && !r.toleranceOf(p.Item.Controller().Number).Errors {
			r.verdict.notef("even in the clean run, %s keeps failing until the next step: %v", p.Item, p.Err)
		}
	}
}

// checkErrors is called at the end of a run.
func (r *run) checkErrors() {
	for _, p := range r.scheduler.Pending() {
		controller := p.Item.Controller()
		tolerance := r.toleranceOf(controller.Number)
		if p.Err == nil || errors.As(p.Err, new(panicError)) && !tolerance.Panics {
			continue
		}
		subject := controller.Name + " keeps failing"
		switch r.left.stillFails = true; {
		case r.Baseline != nil && !r.Baseline.stillFails:
			r.verdict.report(check.Findingf(check.Unsettled, subject, "%s keeps failing, which it does not in the clean run: %v", p.Item, p.Err))
		case !tolerance.Errors:
			r.verdict.report(check.Findingf(check.Unsettled, subject, "%s keeps failing (if it should, set AllowErrors): %v", p.Item, p.Err))
		}
	}
}
