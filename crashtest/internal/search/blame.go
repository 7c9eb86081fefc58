package search

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/run"
)

// A fault is blamed only once the clean run has passed so often, and its own run has failed so often again.
const cleanRepeats, faultedRepeats = 8, 5

// repeatClean compares clean runs with the first, until there have been so many.
func (e *explorer) repeatClean(ctx context.Context, runs int) error {
	for e.cleanRuns < runs {
		e.cleanRuns++
		// They start later, as the work after a crash does, to expose times in unknown formats.
		r, err := e.runClean(ctx, e.epoch.Add(time.Duration(e.cleanRuns)*run.RestartDelay))
		if err != nil {
			return err
		}
		// Where chance has shown once, there may be more.
		if len(r.Findings) > 0 && runs < 2*cleanRepeats {
			runs++
		}
	}
	return nil
}

// runClean reports what differs from the first clean run. It goes on to the end all the same.
func (e *explorer) runClean(ctx context.Context, start time.Time) (*run.Result, error) {
	r, err := e.execute(ctx, nil, start)
	if r != nil {
		e.acceptChance(r.Findings)
	}
	return r, err
}

// acceptChance keeps what has come about with no fault, and keeps later runs from being blamed for it.
func (e *explorer) acceptChance(findings []run.Found) {
	for _, found := range findings {
		e.clean.Baseline.Accept(found.Finding)
		if len(found.Unsteady) > 1 {
			e.notef("these differ between clean runs, and were not compared: %s", strings.Join(slices.Compact(slices.Clone(found.Unsteady)), "; "))
		}
		detail := found.Detail
		if found.Problem != check.Diverged {
			detail = fmt.Sprintf("a later clean run had what the first did not (%s): %s", found.Problem, detail)
		}
		e.keep(nil, random(found, detail))
	}
}

// runFaulted keeps each failure of the run that is the simplest of its kind, and as what it is: the fault's
// doing, or chance.
func (e *explorer) runFaulted(ctx context.Context, s fault.Schedule) (*run.Result, error) {
	r, err := e.execute(ctx, s, e.epoch)
	// What ends a run before any fault is chance. Once that is accepted, the run gets as far as its fault.
	for tries := 0; r != nil && len(r.Findings) > 0 && !r.Trace.AnyStruck(); tries++ {
		if e.acceptChance(r.Findings); err != nil || tries == faultedRepeats {
			return r, err
		}
		r, err = e.execute(ctx, s, e.epoch)
	}
	if r == nil {
		return nil, err
	}
	findings := slices.DeleteFunc(slices.Clone(r.Findings), func(found run.Found) bool { return err == nil && e.failures[random(found, "").ID()] != nil })
	wanted := slices.DeleteFunc(slices.Clone(findings), func(found run.Found) bool { return !e.wants(s, found) })
	if err == nil && len(wanted) > 0 && e.cleanRuns < cleanRepeats {
		if err := e.repeatClean(ctx, cleanRepeats); err != nil {
			return nil, err
		}
		// Those runs may have shown that what this one found is random.
		return e.runFaulted(ctx, s)
	}
	for i := 0; i < faultedRepeats && err == nil && len(wanted) > 0; i++ {
		var again *run.Result
		if again, err = e.execute(ctx, s, e.epoch); err == nil {
			doubt(findings, again)
		}
	}
	e.keep(s, findings...)
	return r, err
}

// doubt marks the findings that a repeat of their run lacks.
func doubt(findings []run.Found, repeat *run.Result) {
	for i, found := range findings {
		alike := func(other run.Found) bool { return other.Problem == found.Problem }
		if found.Problem != check.Nondeterministic && !slices.ContainsFunc(repeat.Findings, alike) {
			findings[i] = random(found, fmt.Sprintf("this schedule does not always fail alike, so its fault is not to blame alone. Once (%s): %s", found.Problem, found.Detail))
		}
	}
}

func random(found run.Found, detail string) run.Found {
	found.Finding = &check.Finding{Problem: check.Nondeterministic, Subject: found.Subject, Detail: detail, Diff: found.Diff}
	return found
}
