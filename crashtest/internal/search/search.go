// Package search chooses the schedules of a scenario, runs them, and keeps the shortest run of each problem.
package search

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/statusguard/statusguard/crashtest/internal/bubble"
	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/run"
	"github.com/statusguard/statusguard/crashtest/internal/timeline"
	"github.com/statusguard/statusguard/internal/ids"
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
	// Known holds the IDs of the failures that are accepted.
	Known []string
	// Progress is told how a long search is going.
	Progress func(string)

	randomIDs bool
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
type Coverage struct{ Ran, Failed, CutOff int }

// explorer is used by one goroutine.
type explorer struct {
	Options
	Outcome
	// epoch is the virtual time at which runs start.
	epoch   time.Time
	overlap overlap

	clean    *run.Result
	failures failures
	kept     int
	// commonest holds the least rarity of the runs that had a finding, by its ID.
	commonest map[string]int
	// cleanRuns counts those that have been compared with the first.
	cleanRuns int
	// missed counts the runs that ended before all their faults had struck.
	missed  int
	logged  time.Time
	drewIDs bool
}

// errStuck ends the search once a run has been left behind, which would slow and disturb any further run.
var errStuck = errors.New("a run was left behind")

// Explore returns what it has found even if it also returns an error.
func Explore(ctx context.Context, o Options) (Outcome, error) {
	e, err := exploreAroundIDs(ctx, o)
	if errors.Is(err, errStuck) {
		e.notef("the search was cut off at a run that could not be ended")
		err = nil
	}
	if e.missed > 0 {
		e.notef("%d runs ended before their fault struck, and are not counted: the controllers' requests vary from run to run", e.missed)
	}
	e.Failures = e.sorted()
	return e.Outcome, err
}

func (e *explorer) explore(ctx context.Context) (err error) {
	if e.clean, err = e.execute(ctx, nil, e.epoch); e.clean != nil {
		e.Timeline = e.clean.Lines.String()
		e.keep(stageClean, nil, e.clean.Findings...)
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
	if e.keep(stageSingles, schedule, r.Findings...); len(r.Findings) == 0 && !r.Passed() {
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
	options := run.Options{Host: e.Host, Start: start, Token: e.token(s), Wary: e.overlap == wary}
	if e.clean != nil {
		options.Baseline = e.clean.Baseline
	}
	var sequence ids.Sequence
	if !e.randomIDs {
		options.IDs = &sequence
	}
	r, err := e.Plan.Run(ctx, options)
	e.drewIDs = e.drewIDs || sequence.Used()
	if e.Runs++; err != nil {
		return nil, err
	}
	for _, note := range r.Notes {
		e.notef("%s", note)
	}
	switch err := e.Plan.Server.Reset(); {
	case err != nil:
		return nil, err
	case r.Overlaps:
		return nil, errOverlap
	case r.Stuck == nil:
		return r, nil
	case r.Stuck.Cause == bubble.Lock && e.overlap == free:
		return nil, errLocked
	}
	return r, errStuck
}

func (e *explorer) token(s fault.Schedule) fault.Token {
	return fault.Token{Schedule: s, Serial: e.overlap == serial}
}

func (e *explorer) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(e.Notes, note) {
		e.Notes = append(e.Notes, note)
	}
}

// nothingExplored is left out if a failure already says why.
func (e *explorer) nothingExplored(detail string) {
	if !e.hasNewFailure() {
		e.keep(stageLast, nil, run.Found{Finding: check.Findingf(check.NothingExplored, "no fault", "%s", detail), Lines: e.clean.Lines})
	}
}
