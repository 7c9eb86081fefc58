package guard_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields/shapes"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func wantRealTimes(r *rig.Rig, what string, list []metav1.Condition) {
	r.Helper()
	for _, c := range list {
		if time.Since(c.LastTransitionTime.Time) > time.Hour {
			r.Errorf("%s, %s has the time %v", what, c.Type, c.LastTransitionTime)
		}
	}
}

func TestDefaultStandsInForTheBaseline(t *testing.T) {
	const baseline = "Ready=Unknown/Pending@1 Provisioned=Unknown/Pending@1 Reconciling=True/Pending@1"
	reread := func(ctx context.Context, o rig.Own[*v1.Widget], w *v1.Widget) {
		fresh := &v1.Widget{}
		o.Must(o.Client.Get(ctx, client.ObjectKeyFromObject(w), fresh))
		*w = *fresh
	}
	probing := metav1.Condition{Type: "Provisioned", Status: metav1.ConditionUnknown, Reason: "Probing"}
	const probed = "Ready=Unknown/Probing@1 Provisioned=Unknown/Probing@1 Reconciling=True/Probing@1"
	for name, c := range map[string]struct {
		body func(context.Context, rig.Own[*v1.Widget], *v1.Widget) error
		want string
	}{
		"succeeds":     {func(ctx context.Context, _ rig.Own[*v1.Widget], w *v1.Widget) error { return rig.Mark(ctx, w) }, rig.Ready},
		"sets nothing": {func(context.Context, rig.Own[*v1.Widget], *v1.Widget) error { return nil }, baseline},
		"fails": {
			func(context.Context, rig.Own[*v1.Widget], *v1.Widget) error { return rig.ErrBoom },
			"Ready=False/ReconcileFailed@1 Provisioned=Unknown/Pending@1 Reconciling=True/ReconcileFailed@1",
		},
		"panics": {
			func(context.Context, rig.Own[*v1.Widget], *v1.Widget) error { panic("boom") },
			"Ready=False/Panic@1 Provisioned=Unknown/Pending@1 Reconciling=True/Panic@1",
		},
		"pauses": {
			func(context.Context, rig.Own[*v1.Widget], *v1.Widget) error { return status.Paused("by hand") },
			"Ready=Unknown/Pending@1 Provisioned=Unknown/Pending@1 Paused=True/Paused@1 Reconciling=True/Pending@1",
		},
		"keeps an input Unknown": {func(_ context.Context, _ rig.Own[*v1.Widget], w *v1.Widget) error {
			meta.SetStatusCondition(&w.Status.Conditions, probing)
			return nil
		}, probed},
		"reads again": {func(ctx context.Context, o rig.Own[*v1.Widget], w *v1.Widget) error { reread(ctx, o, w); return nil }, baseline},
		"reads again, and keeps an input Unknown": {func(ctx context.Context, o rig.Own[*v1.Widget], w *v1.Widget) error {
			reread(ctx, o, w)
			meta.SetStatusCondition(&w.Status.Conditions, probing)
			return nil
		}, probed},
	} {
		t.Run(name, func(t *testing.T) {
			o := rig.NewDefaulted(t)
			o.WantKstatus(o.Raw, kstatus.InProgressStatus)
			var before string
			_ = o.Reconcile(func(ctx context.Context, w *v1.Widget) error {
				o.WantSent("GET status")
				before = rig.Brief(w)
				wantRealTimes(o.Rig, "in memory", w.Status.Conditions)
				return c.body(ctx, o, w)
			})
			o.Equal("what the body found", before, baseline)
			o.WantSent("PATCH status")
			o.WantStored(o.Raw, c.want)
			wantRealTimes(o.Rig, "on the server", conditions.List(rig.Stored(o.Rig, o.Raw)))
		})
	}
}

func TestDefaultHoldsForASpecThatWasEditedBeforeTheFirstReconcile(t *testing.T) {
	o := rig.NewDefaulted(t)
	o.EditSpec(o.Raw)
	o.Must(o.Reconcile(func(context.Context, *v1.Widget) error { return nil }))
	o.WantSent("GET status", "PATCH status")
	o.WantStored(o.Raw, "Ready=Unknown/Pending@2 Provisioned=Unknown/Pending@2 Reconciling=True/Pending@2")
}

func TestDefaultWithOnlyTheSummaryIsABaseline(t *testing.T) {
	o := rig.NewOwn[*v1.Widget](t, rig.Defaulting("Ready"))
	o.WantError(o.Reconcile(func(_ context.Context, w *v1.Widget) error {
		o.WantSent("GET status")
		o.WantKstatus(o.Raw, kstatus.InProgressStatus)
		o.Equal("what the function finds", rig.Brief(w), "Ready=Unknown/Pending@1 Provisioned=Unknown/Pending@1 Reconciling=True/Pending@1")
		return rig.ErrBoom
	}), "boom")
	o.WantSent("PATCH status")
	o.WantStored(o.Raw, "Ready=False/ReconcileFailed@1 Provisioned=Unknown/Pending@1 Reconciling=True/ReconcileFailed@1")
}

func TestDefaultThatSaysTooLittleStillGetsABaseline(t *testing.T) {
	for name, c := range map[string]struct {
		schema func(*rig.SchemaProps)
		option func(*rig.Options)
		want   string
	}{
		"no summary": {rig.Defaulting("Provisioned"), func(*rig.Options) {}, "Provisioned=Unknown/Pending@1 Ready=Unknown/Pending@1 Reconciling=True/Pending@1"},
		"none that is always present": {
			rig.Defaulting("Ready", "Provisioned"), func(o *rig.Options) { o.AlwaysPresent = []string{"Degraded"} },
			"Ready=Unknown/Pending@1 Provisioned=Unknown/Pending@1 Degraded=Unknown/NotReported@1 Reconciling=True/Pending@1",
		},
		"nothing that kstatus reads": {
			func(s *rig.SchemaProps) {
				rig.Defaulting("Available")(s)
				s.Default.Raw = []byte(strings.Replace(string(s.Default.Raw), `"observedGeneration":-1,`, "", 1))
			},
			func(o *rig.Options) { o.Conditions = conditions.NewSet("Available") }, "Available=Unknown/Pending@1 Reconciling=True/Pending@1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := rig.NewOwn(t, c.schema, c.option)
			o.WantError(o.Reconcile(func(context.Context, *v1.Widget) error {
				o.WantStored(o.Raw, c.want)
				wantRealTimes(o.Rig, "in the baseline", conditions.List(rig.Stored(o.Rig, o.Raw)))
				o.WantKstatus(o.Raw, kstatus.InProgressStatus)
				return rig.ErrBoom
			}), "boom")
		})
	}
}

func TestNegativeConditionInTheDefaultDoesNotHoldBackReady(t *testing.T) {
	for want, always := range map[string][]string{rig.Ready: nil, rig.Ready + " Degraded=False/AsExpected@1": {"Degraded"}} {
		t.Run(want, func(t *testing.T) {
			o := rig.NewOwn(t, rig.Defaulting("Ready", "Provisioned", "Degraded"), func(o *rig.Options) { o.AlwaysPresent = always })
			o.Must(o.Reconcile(rig.Mark))
			o.WantSent("GET status", "PATCH status")
			o.WantStored(o.Raw, want)
		})
	}
}

func TestPanicOnADefaultLeavesWhatIsAlwaysPresentUnknown(t *testing.T) {
	o := rig.NewOwn(t, rig.Defaulting("Ready", "Provisioned", "Degraded"), func(o *rig.Options) { o.AlwaysPresent = []string{"Degraded"} })
	o.WantError(o.Reconcile(func(context.Context, *v1.Widget) error { panic("boom") }), "boom")
	o.WantStored(o.Raw, "Ready=False/Panic@1 Provisioned=Unknown/Pending@1 Degraded=Unknown/NotReported@1 Reconciling=True/Panic@1")
}

func TestEachGuardReplacesOnlyItsOwnPartOfTheDefault(t *testing.T) {
	o := rig.NewOwn[*v1.Widget](t, rig.Defaulting("Ready", "Provisioned", "Backed"))
	o.Must(o.Reconcile(rig.Mark))
	o.Equal("the other guard's time", conditions.Get(rig.Stored(o.Rig, o.Raw), "Backed").Stored.LastTransitionTime.Unix(), int64(0))
	second := rig.NewGuard(o.Rig, func(o *rig.Options) { o.Secondary, o.Conditions = true, conditions.NewSet("Backed") })
	o.Must(rig.Reconcile(o.Rig, second, o.Object, rig.Returns(status.Waiting("Copying", "", time.Minute))))
	o.WantSent("GET status", "PATCH status", "GET status", "PATCH status")
	o.WantStored(o.Raw, rig.Ready+" Backed=False/Copying@1")
	wantRealTimes(o.Rig, "at the end", conditions.List(rig.Stored(o.Rig, o.Raw)))
}

func TestUndeclaredConditionThatTheFunctionSetsLosesThePlaceholderTime(t *testing.T) {
	o := rig.NewOwn[*v1.Widget](t, rig.Defaulting("Ready", "Provisioned", "Extra"))
	o.Must(o.Reconcile(func(_ context.Context, w *v1.Widget) error {
		meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Extra", Status: metav1.ConditionUnknown, Reason: "Probing"})
		return nil
	}))
	wantRealTimes(o.Rig, "on the server", conditions.List(rig.Stored(o.Rig, o.Raw)))
}

func TestHooksGetTheCreationTimeInPlaceOfThePlaceholder(t *testing.T) {
	var from []metav1.Condition
	o := rig.NewDefaulted(t, func(o *rig.Options) {
		o.Hooks = []status.Hook{func(_ context.Context, report status.Report) {
			for _, transition := range report.Transitions {
				from = append(from, *transition.From)
			}
		}}
	})
	o.Must(o.Reconcile(rig.Mark))
	o.Equal("transitions", len(from), 2)
	for _, c := range from {
		o.Equal("the time of "+c.Type, c.LastTransitionTime.Unix(), o.Raw.GetCreationTimestamp().Unix())
	}
}

func TestDefaultSurvivesAnotherWriterInTheFirstReconcile(t *testing.T) {
	o := rig.NewDefaulted(t)
	o.Must(o.Reconcile(func(ctx context.Context, w *v1.Widget) error {
		o.PatchStatus(o.Raw, `{"phase":"theirs"}`)
		return rig.Mark(ctx, w)
	}))
	o.WantStored(o.Raw, rig.Ready)
	o.Equal("their field", o.StoredJSON(o.Raw, "phase"), `"theirs"`)
}

func TestSmallestWriteOverADefaultShowsTheFailureAsCurrent(t *testing.T) {
	o := rig.NewDefaulted(t)
	refusals := 0
	o.On("PATCH status", 0, func(send func() (*http.Response, error)) (*http.Response, error) {
		if refusals++; refusals <= 4 { // all that come before it
			return rig.Answer(http.StatusRequestEntityTooLarge)(send)
		}
		return send()
	})
	o.WantError(o.Reconcile(func(context.Context, *v1.Widget) error { return rig.ErrBoom }), "boom")
	o.WantStored(o.Raw, "Ready=False/StatusRejected@1 Provisioned=Unknown/Pending@0")
	wantRealTimes(o.Rig, "in the summary", conditions.List(rig.Stored(o.Rig, o.Raw))[:1])
}

func TestDefaultServesOtherTypes(t *testing.T) {
	t.Run("no stamps", func(t *testing.T) {
		defaultServes[rig.Classic](t, func(s *rig.SchemaProps) { rig.OwnSchema(s); rig.Defaulting("Ready", "Provisioned")(s) })
	})
	t.Run("no time", func(t *testing.T) {
		defaultServes[*shapes.Kind[[]shapes.Bare]](t, func(s *rig.SchemaProps) { rig.OwnSchema(s); rig.Defaulting("Ready", "Provisioned")(s) })
	})
	t.Run("a CRD that prunes stamps", func(t *testing.T) {
		defaultServes[*v1.Widget](t, func(s *rig.SchemaProps) {
			delete(s.Properties["conditions"].Items.Schema.Properties, "observedGeneration")
			rig.Defaulting("Ready", "Provisioned")(s)
		})
	})
}

func defaultServes[T client.Object](t *testing.T, schema func(*rig.SchemaProps)) {
	o := rig.NewOwn[T](t, schema)
	for range 2 {
		result, err := rig.ReconcileIn(o.Context(), o.Guard, o.Object, rig.Provision)
		o.Must(err)
		o.Equal("result", result, reconcile.Result{})
	}
	o.WantSent("GET status", "PATCH status")
	o.Want("Ready=True Provisioned=True")
}
