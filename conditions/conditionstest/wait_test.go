package conditionstest_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	ct "github.com/statusguard/statusguard/conditions/conditionstest"
)

// scripted answers each Get with the next object or error, and repeats the last.
type scripted struct {
	client.Reader
	answers []any
}

func script(answers ...any) *scripted { return &scripted{answers: answers} }

func (s *scripted) Get(_ context.Context, _ client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	answer := s.answers[0]
	if len(s.answers) > 1 {
		s.answers = s.answers[1:]
	}
	if err, ok := answer.(error); ok {
		return err
	}
	*obj.(*Widget) = *answer.(*Widget)
	return nil
}

func TestWaitOutlastsErrorsOldCopiesAndNamesakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		namesake, stale, final := ready(2), ready(1), ready(2)
		namesake.UID, stale.Generation, final.ResourceVersion = "b", 2, "final"
		w := widget(2)
		ct.Wait(t.Context(), t, script(errors.New("refused"), ready(1), namesake, stale, final), w, ct.True("Ready"))
		if w.ResourceVersion != "final" {
			t.Errorf("Wait ended on %+v", w)
		}
	})
}

func TestWaitGivesUpWithTheLastConditionsAndError(t *testing.T) {
	for _, deadline := range []time.Duration{0, time.Second, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			ctx, after := t.Context(), 30*time.Second
			if deadline > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, deadline)
				defer cancel()
				after = deadline
			}
			var r recorder
			ct.Wait(ctx, &r, script(ready(1), errors.New("refused")), widget(1), ct.True("Ready"), ct.True("Other"))
			r.wantFailure(t, true, "after "+after.String(), "want Other=True, but it is absent", "Done", "the last read failed: refused")
		})
	}
}
