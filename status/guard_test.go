package status_test

import (
	"context"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields/shapes"
	"github.com/statusguard/statusguard/internal/sample"
	"github.com/statusguard/statusguard/status"
)

// shallow has the deep copy of a type whose generator was not run again.
type shallow struct{ sample.Widget }

func (s *shallow) DeepCopyObject() runtime.Object { return ptr.To(*s) }

// misplaced keeps its conditions outside its status.
type misplaced struct {
	sample.Widget
	List []metav1.Condition `json:"list"`
}

func (m *misplaced) GetConditions() []metav1.Condition     { return m.List }
func (m *misplaced) SetConditions(list []metav1.Condition) { m.List = list }
func (m *misplaced) DeepCopyObject() runtime.Object        { return ptr.To(*m) }

func refusal[T client.Object](c client.Client, options status.Options[T]) error {
	if options.Conditions.Summary() == "" {
		options.Conditions = conditions.NewSet("Ready", conditions.Positive("Provisioned"))
	}
	_, err := status.NewGuard(c, options)
	return err
}

func TestNewGuardNamesTheCauseAndTheFix(t *testing.T) {
	c, _ := sample.Client()
	type options = status.Options[*sample.Widget]
	_, noStatus := status.NewGuard(c, status.Options[*corev1.ConfigMap]{})
	for want, err := range map[string]error{
		"the client is nil: give":             refusal(nil, options{}),
		"has no conditions: add the field":    refusal(c, status.Options[*corev1.ConfigMap]{}),
		"is of type bool: make it a string":   refusal(c, status.Options[*shapes.Kind[[]shapes.Boolean]]{}),
		"not a pointer to a struct: use":      refusal(c, status.Options[client.Object]{}),
		"run controller-gen object again":     refusal(c, status.Options[*shallow]{}),
		`are not stored under "status"`:       refusal(c, status.Options[*misplaced]{}),
		"add *sample.Widget to the client's":  refusal(fake.NewClientBuilder().Build(), options{}),
		"so there is nothing to guard":        noStatus,
		`"Ready" is declared twice: name it`:  refusal(c, options{Conditions: conditions.NewSet("Ready", conditions.Positive("Ready"))}),
		"not a valid condition type: use":     refusal(c, options{Conditions: conditions.NewSet("Is Ready")}),
		`keeps the condition "Stalled"`:       refusal(c, options{Conditions: conditions.NewSet("Ready", conditions.Negative("Stalled"))}),
		`keeps the condition "Paused"`:        refusal(c, options{Conditions: conditions.NewSet("Paused"), Secondary: true}),
		`add conditions.Negative("Degraded")`: refusal(c, options{FailureCondition: "Degraded"}),
		`conditions.Negative("Provisioned")`:  refusal(c, options{FailureCondition: "Provisioned"}),
		"set Options.FailureCondition too":    refusal(c, options{KeepSummaryOnFailure: true}),
		"negative Options.WriteTimeout":       refusal(c, options{WriteTimeout: -1}),
		"Options.Hooks is nil":                refusal(c, options{Hooks: []status.Hook{nil}}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// watched fails the test if anything copies or serialises its spec.
type watched struct {
	sample.Widget
	Spec tripwire `json:"spec"`
}

type tripwire struct{ t *testing.T }

func (w tripwire) MarshalJSON() ([]byte, error) {
	if w.t != nil {
		w.t.Error("the spec was serialised")
	}
	return []byte("{}"), nil
}

func (w *watched) DeepCopyObject() runtime.Object {
	if w.Spec.t != nil {
		w.Spec.t.Error("the spec was copied")
	}
	return &watched{Widget: *w.Widget.DeepCopyObject().(*sample.Widget)}
}

func TestNoOpReconcileNeverCopiesOrSerialisesTheSpec(t *testing.T) {
	c, _ := sample.Client()
	c.Scheme().AddKnownTypeWithName(corev1.SchemeGroupVersion.WithKind("Watched"), &watched{})
	guard, err := status.NewGuard(c, status.Options[*watched]{Conditions: conditions.NewSet("Ready")})
	if err != nil {
		t.Fatal(err)
	}
	w := &watched{Spec: tripwire{t}}
	w.ResourceVersion, w.Generation, w.Status.ObservedGeneration = "1", 1, 1
	conditions.MarkTrue(w, "Ready", conditions.ReasonSatisfied, "")
	// The client has no such object, so any write would report it gone.
	if _, err := guard.Run(t.Context(), w, func(ctx context.Context, _ *watched) (reconcile.Result, error) {
		return reconcile.Result{}, status.Flush(ctx)
	}); err != nil {
		t.Error(err)
	}
}

func TestCustomSummaryCannotBeHealthierThanTheSet(t *testing.T) {
	c, widget := sample.Client()
	guard, err := status.NewGuard(c, status.Options[*sample.Widget]{
		Conditions: conditions.NewSet("Ready", conditions.Positive("Provisioned")),
		Summarize: func(conditions.Set, metav1.Object) conditions.Verdict {
			return conditions.Verdict{Status: metav1.ConditionTrue, Reason: "own words"}
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	for status, want := range map[metav1.ConditionStatus]string{"False": "Input", "True": "OwnWords"} {
		_, err := guard.Run(t.Context(), widget, func(_ context.Context, w *sample.Widget) (reconcile.Result, error) {
			conditions.Mark(w, "Provisioned", conditions.Verdict{Status: status, Reason: "Input"})
			return reconcile.Result{}, nil
		})
		if got := conditions.Get(widget, "Ready"); err != nil || got.Status != status || got.Stored.Reason != want {
			t.Errorf("got %+v and %v, want %s for %s", got, err, status, want)
		}
	}
}
