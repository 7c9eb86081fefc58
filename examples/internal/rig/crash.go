package rig

import (
	"context"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest"
)

// WantFailure checks that crashtest finds the incident in a naive operator: a
// failure of that kind, whose text has the symptom.
func WantFailure(t *testing.T, scenario crashtest.Scenario, problem crashtest.Problem, symptom string) {
	t.Helper()
	report, err := crashtest.Explore(t.Context(), scenario)
	t.Log(report)
	if !slices.ContainsFunc(report.Failures, func(f *crashtest.Failure) bool { return f.Problem == problem && strings.Contains(f.Error(), symptom) }) {
		t.Errorf("want %q with %q, got: %v", problem, symptom, err)
	}
}

// Expect is a step that only checks the settled state.
func Expect(name string, check func(context.Context, client.Reader) error) crashtest.Step {
	return crashtest.Step{Name: "expect: " + name, Do: func(ctx context.Context, c client.Client) error { return check(ctx, c) }}
}
