package crashtest_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/statusguard/statusguard/crashtest"
)

// evenSizes rounds a size up, and refuses one over 10.
type evenSizes struct{}

func (evenSizes) Default(_ context.Context, w *Widget) error {
	w.Spec.Size += w.Spec.Size % 2
	return nil
}

func (evenSizes) ValidateCreate(_ context.Context, w *Widget) (admission.Warnings, error) {
	if w.Spec.Size > 10 {
		return nil, errors.New("too large")
	}
	return nil, nil
}

func (e evenSizes) ValidateUpdate(ctx context.Context, _, w *Widget) (admission.Warnings, error) {
	return e.ValidateCreate(ctx, w)
}

func (evenSizes) ValidateDelete(context.Context, *Widget) (admission.Warnings, error) {
	return nil, nil
}

func withEvenSizes() crashtest.Scenario {
	log.SetLogger(logr.Discard())
	return withSetup(func(mgr manager.Manager) error {
		return errors.Join(
			builder.WebhookManagedBy(mgr, &Widget{}).WithDefaulter(evenSizes{}).WithValidator(evenSizes{}).Complete(),
			body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
				if w.Spec.Size%2 == 1 {
					panic("the webhook was passed over")
				}
				return setNote(ctx, c, w, fmt.Sprint(w.Spec.Size))
			}).setup(mgr))
	})
}

func TestWebhooksSeeObjectsAndStepsEvenWhileTheOperatorIsDown(t *testing.T) {
	s := withEvenSizes()
	s.Steps = []crashtest.Step{twinResize(3)}
	s.Expect = func(ctx context.Context, c client.Reader) error {
		w := widget()
		if err := c.Get(ctx, client.ObjectKeyFromObject(w), w); err != nil || w.Status.Note == "4" && w.Generation == 2 {
			return err
		}
		return fmt.Errorf("got the note %q at generation %d", w.Status.Note, w.Generation)
	}
	crashtest.Run(t, s)
}

func TestWhatAWebhookRefusesIsNamed(t *testing.T) {
	s := withEvenSizes()
	s.Steps = []crashtest.Step{twinResize(11)}
	mustFail(t, s, crashtest.Unexpected, "denied the request: too large")

	s.Objects = []client.Object{&Widget{ObjectMeta: named("a"), Spec: WidgetSpec{Size: 11}}}
	_, err := crashtest.Explore(t.Context(), s)
	wantText(t, fmt.Sprint(err), "Objects[0]", "too large")
}

func TestAWebhookOfNoKnownKindGetsANote(t *testing.T) {
	s := withSetup(func(mgr manager.Manager) error {
		mgr.GetWebhookServer().Register("/inject", http.NotFoundHandler())
		return body(becomesReady).setup(mgr)
	})
	s.Skip = only(crashtest.Crashes)
	wantText(t, crashtest.Run(t, s).String(), "/inject")
}
