package run

import (
	"slices"
	"strings"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
)

// leeway says in what the run may differ from the clean one by now.
func (r *run) leeway() check.Leeway {
	leeway := check.Leeway{Fields: r.Baseline.fields, Generations: r.trace.AllStruck() && r.Token.Schedule.Classes()&fault.Reshaping != 0}
	if h := r.hurry.Load(); h != nil {
		leeway.Generations, leeway.Work, leeway.Rollouts, leeway.Spare = true, true, r.RolledOut, h.spare
		if h.deleted {
			leeway.Initial = r.Baseline.initial
		}
	}
	return leeway
}

// hurry is what a step has cut short by coming before the operator was as far as in the clean run.
type hurry struct {
	// spare holds the objects that were never needed.
	spare map[string]int
	// deleted is set if all steps up to a deletion came at once.
	deleted bool
}

// matchesClean reports whether the clean run had a state before the next step, and this is it.
func (r *run) matchesClean(now *check.Checkpoint) bool {
	if r.Baseline == nil {
		return false
	}
	clean := r.Baseline.rests[r.script.upcoming()]
	return clean.state != nil && check.Alike(clean.state, now, r.leeway())
}

// compare holds a settled state against the clean run's, as far as the two have to agree.
func (r *run) compare(when string, nextStep int, now *check.Checkpoint) {
	clean, leeway := r.Baseline.rests[nextStep], r.leeway()
	switch {
	case r.script.raced():
		r.verdict.notef("where a long fault came close to a timed step, the step met another situation, so later states were not compared, and later steps and Expect were not heeded")
	case leeway.Work && clean.standings.ChangedSince(r.Baseline.rests[0].standings).Troubled():
		// An operator that cannot reach a spec keeps what it had done for the one before, which an early step cuts short.
		// An object that no step has affected has had only one spec.
		r.verdict.notef("after an early step, the state %s was compared only in whether objects are healthy: one is not, so the rest depends on how far the operator had come", when)
		if r.Token.Schedule.Classes()&fault.StepTiming != 0 {
			r.verdict.report(check.Recovered(when, r.Baseline.stuck(nextStep, r.MayBeUnready), r.health.Standings(), clean.state, now)...)
		}
	case leeway.Work && clean.oldPods:
		r.verdict.notef("after a step that met a rollout at another point, the state %s was not compared, since a workload keeps Pods of an earlier template there", when)
	default:
		r.verdict.report(check.Differences(when, clean.state, now, leeway)...)
		return
	}
	r.verdict.report(r.expectedReady().Undecided(when)...)
}

// expectedReady returns how the objects fare that have to become Ready.
func (r *run) expectedReady() check.Standings {
	return r.health.Standings().Expected(r.MayBeUnready, func(pass string) bool {
		controller, _, _ := strings.Cut(pass, "(")
		return r.toleranceOf(1 + slices.IndexFunc(r.Controllers, func(c Controller) bool { return c.Name == controller })).Errors
	})
}
