package rig

import (
	"context"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest"
)

// Failures are what crashtest has found in a naive operator.
type Failures struct {
	t      *testing.T
	report *crashtest.Report
}

// Explore searches for the failures that single faults bring about.
func Explore(t *testing.T, scenario crashtest.Scenario) Failures {
	t.Helper()
	scenario.Skip |= crashtest.Pairs | crashtest.Orders | crashtest.Interleavings // samples, on which no incident should depend
	report, err := crashtest.Explore(t.Context(), scenario)
	if len(report.Failures) == 0 {
		t.Fatalf("want a failure, got: %v\n%v", err, report)
	}
	t.Log(report)
	return Failures{t, report}
}

// Want checks that there is a failure of that kind, whose text has the symptom.
func (f Failures) Want(problem crashtest.Problem, symptom string) Failures {
	f.t.Helper()
	matches := func(found *crashtest.Failure) bool {
		return found.Problem == problem && strings.Contains(found.Error(), symptom)
	}
	if !slices.ContainsFunc(f.report.Failures, matches) {
		f.t.Errorf("want %q with %q, but the first failure is: %v", problem, symptom, f.report.Failures[0])
	}
	return f
}

// Expect is a step that only checks the settled state.
func Expect(name string, check func(context.Context, client.Reader) error) crashtest.Step {
	return crashtest.Step{Name: "expect: " + name, Do: func(ctx context.Context, c client.Client) error { return check(ctx, c) }}
}
