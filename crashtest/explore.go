package crashtest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-logr/logr"

	"github.com/statusguard/statusguard/crashtest/internal/search"
)

// TestingT is the part of testing.T that [Run] uses. *testing.B and Ginkgo's GinkgoT() have it too.
type TestingT interface {
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Run runs the scenario without faults and then with each fault, and logs what was covered. It fails the test if
// there is a failure that is not in [Scenario.Known], and prints a summary and then an entry for each [Cause].
func Run(t TestingT, s Scenario) *Report {
	t.Helper()
	host, _ := t.(*testing.T)
	report, err := explore(context.Background(), s, host, func(progress string) { t.Logf("%s", progress) })
	problems := report.entries(s.Replay != "")
	if err != nil {
		problems = append(problems, err.Error())
	}
	switch {
	case err != nil && report.Runs == 0:
		t.Fatalf("%v", err)
	case len(problems) > 0:
		t.Fatalf("%v\n\n%s", report, strings.Join(problems, "\n\n"))
	case s.Replay != "":
		t.Logf("%v\n\n%s", report, report.Timeline)
	default:
		t.Logf("%v", report)
	}
	return report
}

// Explore is [Run] for callers that want the outcome as a value. If a run failed, the error contains a [*Failure]:
// the first in Report.Failures that is not known. Any other error means that the scenario could not be run. The
// report is never nil.
//
// The controllers' contexts carry the values of ctx. If ctx has a logger, the manager uses it, and a long test logs
// its progress there. Cancelling ctx stops the test after the current run.
func Explore(ctx context.Context, s Scenario) (*Report, error) {
	report, err := explore(ctx, s, nil, func(progress string) { logr.FromContextOrDiscard(ctx).Info(progress) })
	switch unknown := report.unknown(); {
	case len(unknown) == 0:
		return report, err
	case err == nil:
		return report, unknown[0]
	default:
		return report, errors.Join(unknown[0], err)
	}
}

// explore returns an error only if the scenario could not be run.
func explore(ctx context.Context, s Scenario, host *testing.T, progress func(string)) (*Report, error) {
	var outcome search.Outcome
	options, err := s.resolve(ctx)
	if err == nil {
		options.Host, options.Progress = host, progress
		outcome, err = search.Explore(ctx, options)
		err = errors.Join(err, options.Plan.Server.Close())
	}
	if err != nil {
		err = fmt.Errorf("crashtest: %w", err)
	}
	return newReport(outcome, s.Skip), err
}
