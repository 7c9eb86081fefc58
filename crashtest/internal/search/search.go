// Package search chooses the schedules of a scenario, runs them, and keeps the shortest run of each problem.
package search

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/statusguard/statusguard/crashtest/internal/bubble"
	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/run"
	"github.com/statusguard/statusguard/crashtest/internal/timeline"
)

// Options say what to explore.
type Options struct {
	Plan *run.Plan
	// Host may be nil.
	Host *testing.T
	Skip fault.Class
	Seed uint64
	// Replay, if set, is the only schedule to run.
	Replay                                                *fault.Token
	Pairs, Orders, Interleavings, Switches, StaleRestarts int
	// Budget is the real time that the search may take. 0 is any.
	Budget time.Duration
	// Known holds the IDs of the failures that are accepted.
	Known []string
	// Progress is told how a long search is going.
	Progress func(string)
}

// Outcome is what a search has covered and found.
type Outcome struct {
	Runs, Writes, Effects int
	Coverage              map[fault.Class]Coverage
	Notes                 []string
	Timeline              string
	// Failures has the simplest first.
	Failures []*Failure
}

// Coverage counts the schedules of one class.
type Coverage struct{ Ran, Failed, CutOff, Unreached, Astray int }

// explorer is used by one goroutine.
type explorer struct {
	Options
	Outcome
	// epoch is the virtual time at which runs start.
	epoch time.Time
	// serial keeps the operator's reconciles from overlapping.
	serial bool

	deadline time.Time

	clean *run.Result
	// origin is the trace of the run without faults by whose places the schedules go.
	origin   *fault.Trace
	failures failures
	found    int
	// cleanRuns counts those that have been compared with the first.
	cleanRuns int
	logged    time.Time
}

func newExplorer(o Options, serial bool) *explorer {
	return &explorer{
		Options: o, Outcome: Outcome{Coverage: map[fault.Class]Coverage{}},
		epoch: time.Now().Truncate(time.Second), serial: serial, failures: failures{}, logged: time.Now(), deadline: time.Now().Add(o.Budget),
	}
}

// errStuck ends the search once a run has been left behind, which would slow and disturb any further run.
var errStuck = errors.New("a run was left behind")

// Explore returns what it has found even if it also returns an error.
func Explore(ctx context.Context, o Options) (Outcome, error) {
	e, err := exploreAroundLocks(ctx, o)
	if errors.Is(err, errStuck) {
		e.notef("the search was cut off at a run that could not be ended")
		err = nil
	}
	e.Failures = e.sorted()
	return e.Outcome, err
}

func (e *explorer) explore(ctx context.Context) (err error) {
	if e.clean, err = e.execute(ctx, nil, e.epoch); err == nil && e.clean.Admitted != nil {
		plan := *e.Plan
		plan.Objects, plan.Admitted = e.clean.Admitted, true
		e.Plan = &plan
		return e.explore(ctx)
	}
	if e.clean != nil {
		e.Timeline = e.clean.Lines.String()
		e.keep(nil, e.clean.Findings...)
	}
	if err != nil {
		return err
	}
	if e.clean.Baseline == nil {
		e.notef("no fault was injected, since the clean run did not reach its end")
		return nil
	}
	e.describeClean()
	if e.Replay != nil {
		return e.replay(ctx)
	}
	if err := e.repeatClean(ctx, 1); err != nil {
		return err
	}
	if e.Writes+e.Effects == 0 {
		e.nothingExplored("the controllers made no write and no side effect: check Objects, For and the predicates")
		return nil
	}
	if err := e.injectFaults(ctx); err != nil {
		return err
	}
	ran := 0
	for _, c := range e.Coverage {
		ran += c.Ran
	}
	if ran == 0 {
		e.nothingExplored("no fault was injected: check Scenario.Skip")
	}
	e.checkKnown()
	return nil
}

func (e *explorer) injectFaults(ctx context.Context) (err error) {
	origin := e.clean
	if e.clean.Baseline.Lingered {
		if origin, err = e.runClean(ctx, e.epoch); err != nil {
			return err
		}
	}
	if !origin.Finished {
		// The first is numbered a little differently, so runs may go astray. But it covers the whole scenario.
		origin = e.clean
	}
	e.origin = origin.Trace
	return e.work(ctx, e.stages(origin))
}

// unfinished reports whether time has run out.
func (e *explorer) unfinished() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(e.Coverage)), func(c Coverage) bool { return c.Unreached > 0 })
}

func (e *explorer) describeClean() {
	e.Writes, e.Effects, _ = e.clean.Trace.Count()
	if repeats := e.clean.Baseline.Repeats; repeats > 0 {
		e.notef("no fault was injected into the %s of periodic requeues that had already changed nothing twice", timeline.Count(repeats, "request"))
	}
}

func (e *explorer) replay(ctx context.Context) error {
	schedule := e.Replay.Schedule
	// A known failure may be that clean runs differ, and what differs must not hide the replayed one.
	if len(schedule) == 0 || len(e.Known) > 0 {
		if err := e.repeatClean(ctx, 1); err != nil {
			return err
		}
	}
	if len(schedule) == 0 {
		e.notef("no fault was injected: clear Scenario.Replay to explore")
		return nil
	}
	e.notef("only the schedule %q ran: clear Scenario.Replay to explore", e.Replay)
	r, err := e.execute(ctx, schedule, e.epoch)
	if r == nil {
		return err
	}
	e.Timeline = r.Lines.String()
	if e.keep(schedule, r.Findings...); len(r.Findings) == 0 && !r.Passed() {
		return fmt.Errorf("the run ended before every fault of %q had struck: the token is from another scenario, or the controllers have changed", e.Replay)
	}
	return err
}

// progressPeriod is in real time.
const progressPeriod = 10 * time.Second

// execute makes one run on an empty server. With errStuck, it also returns the run.
func (e *explorer) execute(ctx context.Context, s fault.Schedule, start time.Time) (*run.Result, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if time.Since(e.logged) >= progressPeriod {
		e.logged = time.Now()
		e.Progress(fmt.Sprintf("crashtest: %s and %s so far; now at %q", timeline.Count(e.Runs, "run"), timeline.Count(len(e.failures), "failure"), e.token(s)))
	}
	options := run.Options{Host: e.Host, Start: start, Token: e.token(s)}
	if e.clean != nil {
		options.Baseline = e.clean.Baseline
	}
	r, err := e.Plan.Run(ctx, options)
	if e.Runs++; err != nil {
		return nil, err
	}
	for _, note := range r.Notes {
		e.notef("%s", note)
	}
	switch err := e.Plan.Server.Reset(); {
	case err != nil:
		return nil, err
	case r.Stuck == nil:
		return r, nil
	case r.Stuck.Cause == bubble.Lock && !e.serial:
		return nil, errLocked
	}
	return r, errStuck
}

func (e *explorer) token(s fault.Schedule) fault.Token {
	return fault.Token{Schedule: s, Serial: e.serial}
}

func (e *explorer) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(e.Notes, note) {
		e.Notes = append(e.Notes, note)
	}
}

// nothingExplored is left out if a failure already says why.
func (e *explorer) nothingExplored(detail string) {
	if !e.hasNewFailure() {
		e.keep(nil, run.Found{Finding: check.Findingf(check.NothingExplored, "no fault", "%s", detail), Lines: e.clean.Lines})
	}
}
