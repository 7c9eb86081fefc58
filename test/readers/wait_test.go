package readers_test

import (
	"errors"
	"strings"
	"testing"

	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// This is the reason for the advice on waits in docs/status.md.
func TestKstatusShowsTheCauseOnlyOnceObservedGenerationHasAdvanced(t *testing.T) {
	const cause = "the volume is being created"
	for policy, want := range map[status.GenerationPolicy]string{
		status.GenerationWhenFinished: "Widget generation is 2, but latest observed generation is 1",
		status.GenerationOnEveryPass:  cause,
	} {
		guard := newGuard(t, status.Options[*v1.Widget]{Conditions: conditions.NewSet("Ready"), ObservedGeneration: policy})
		for _, ending := range []error{status.Waiting("Provisioning", cause, 0), errors.New(cause)} {
			widget := create(t, &v1.Widget{})
			must(t, pass(t.Context(), guard, widget, func(*v1.Widget) error { return nil }))
			editSpec(t, widget)
			if err := pass(t.Context(), guard, widget, func(*v1.Widget) error { return ending }); !errors.Is(err, ending) {
				must(t, err)
			}
			got, err := kstatus.Compute(stored(t, widget))
			must(t, err)
			if got.Status != kstatus.InProgressStatus || !strings.Contains(got.Message, want) {
				t.Errorf("with policy %d, after %T: kstatus says %s, %q; want InProgress, %q", policy, ending, got.Status, got.Message, want)
			}
		}
	}
}
