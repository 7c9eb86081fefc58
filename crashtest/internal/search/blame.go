package search

import (
	"context"
	"fmt"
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
		// A run ends at its first difference, so there may be more.
		if len(r.Findings) > 0 && runs < 2*cleanRepeats {
			runs++
		}
	}
	return nil
}

// runClean reports what differs from the first clean run, and keeps later runs from being blamed for it.
func (e *explorer) runClean(ctx context.Context, start time.Time) (*run.Result, error) {
	r, err := e.execute(ctx, nil, start)
	if r == nil {
		return nil, err
	}
	for _, found := range r.Findings {
		e.clean.Baseline.Accept(found.Finding)
		detail := found.Detail
		if found.Problem != check.Diverged {
			detail = fmt.Sprintf("a later clean run had what the first did not (%s): %s", found.Problem, detail)
		}
		e.keep(stageRepeats, nil, random(found, detail))
	}
	return r, err
}

// runFaulted keeps the run's failure if it is the simplest of its kind, and as what it is: the fault's doing, or chance.
func (e *explorer) runFaulted(ctx context.Context, at stage, s fault.Schedule) (*run.Result, error) {
	r, err := e.execute(ctx, s, e.epoch)
	if r == nil || len(r.Findings) == 0 {
		return r, err
	}
	found := r.Findings[0]
	switch {
	case err != nil:
		e.keep(at, s, found)
		return r, err
	case !e.failures.wants(e.failure(at, s, found)) || e.failures[random(found, "").ID()] != nil:
		return r, nil
	case e.cleanRuns < cleanRepeats:
		if err := e.repeatClean(ctx, cleanRepeats); err != nil {
			return nil, err
		}
		// Those runs may have shown that what this one found is random.
		return e.runFaulted(ctx, at, s)
	}
	for range faultedRepeats {
		again, err := e.execute(ctx, s, e.epoch)
		if err != nil {
			e.keep(at, s, found)
			return r, err
		}
		if len(again.Findings) == 0 || again.Findings[0].Problem != found.Problem {
			found = random(found, fmt.Sprintf("this schedule does not always fail alike, so its fault is not to blame alone. Once (%s): %s", found.Problem, found.Detail))
			break
		}
	}
	e.keep(at, s, found)
	return r, nil
}

func random(found run.Found, detail string) run.Found {
	found.Finding = &check.Finding{Problem: check.Nondeterministic, Subject: found.Subject, Detail: detail, Diff: found.Diff}
	return found
}
