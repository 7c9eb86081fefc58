package core_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields/shapes"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// defaulting gives a status the default that crdcheck --baseline prints.
func defaulting(conditionTypes ...string) func(*schemaProps) {
	return func(s *schemaProps) {
		var entries []string
		for _, name := range conditionTypes {
			entries = append(entries, fmt.Sprintf(`{"type":%q,"status":"Unknown","reason":"Pending","message":%q,"lastTransitionTime":"1970-01-01T00:00:00Z"}`,
				name, conditions.Set{}.Baseline().Message))
		}
		s.Default = &apiextensionsv1.JSON{Raw: []byte(`{"observedGeneration":-1,"conditions":[` + strings.Join(entries, ",") + `]}`)}
	}
}

func newDefaulted(t *testing.T, edits ...func(*options)) own[*v1.Widget] {
	return newOwn(t, defaulting("Ready", "Provisioned"), edits...)
}

func (r *rig) wantRealTimes(what string, list []metav1.Condition) {
	r.Helper()
	for _, c := range list {
		if time.Since(c.LastTransitionTime.Time) > time.Hour {
			r.Errorf("%s, %s has the time %v", what, c.Type, c.LastTransitionTime)
		}
	}
}

func TestDefaultStandsInForTheBaseline(t *testing.T) {
	const baseline = "Ready=Unknown/Pending@1 Provisioned=Unknown/Pending@1 Reconciling=True/Pending@1"
	reread := func(ctx context.Context, o own[*v1.Widget], w *v1.Widget) {
		fresh := &v1.Widget{}
		o.must(o.client.Get(ctx, client.ObjectKeyFromObject(w), fresh))
		*w = *fresh
	}
	probing := metav1.Condition{Type: "Provisioned", Status: metav1.ConditionUnknown, Reason: "Probing"}
	const probed = "Ready=Unknown/Probing@1 Provisioned=Unknown/Probing@1 Reconciling=True/Probing@1"
	for name, c := range map[string]struct {
		body func(context.Context, own[*v1.Widget], *v1.Widget) error
		want string
	}{
		"succeeds":     {func(ctx context.Context, _ own[*v1.Widget], w *v1.Widget) error { return mark(ctx, w) }, ready},
		"sets nothing": {func(context.Context, own[*v1.Widget], *v1.Widget) error { return nil }, baseline},
		"fails": {
			func(context.Context, own[*v1.Widget], *v1.Widget) error { return errBoom },
			"Ready=False/ReconcileFailed@1 Provisioned=Unknown/Pending@1 Reconciling=True/ReconcileFailed@1",
		},
		"panics": {
			func(context.Context, own[*v1.Widget], *v1.Widget) error { panic("boom") },
			"Ready=False/Panic@1 Provisioned=Unknown/Pending@1 Reconciling=True/Panic@1",
		},
		"pauses": {
			func(context.Context, own[*v1.Widget], *v1.Widget) error { return status.Paused("by hand") },
			"Ready=Unknown/Pending@1 Provisioned=Unknown/Pending@1 Paused=True/Paused@1 Reconciling=True/Pending@1",
		},
		"keeps an input Unknown": {func(_ context.Context, _ own[*v1.Widget], w *v1.Widget) error {
			meta.SetStatusCondition(&w.Status.Conditions, probing)
			return nil
		}, probed},
		"reads again": {func(ctx context.Context, o own[*v1.Widget], w *v1.Widget) error { reread(ctx, o, w); return nil }, baseline},
		"reads again, and keeps an input Unknown": {func(ctx context.Context, o own[*v1.Widget], w *v1.Widget) error {
			reread(ctx, o, w)
			meta.SetStatusCondition(&w.Status.Conditions, probing)
			return nil
		}, probed},
	} {
		t.Run(name, func(t *testing.T) {
			o := newDefaulted(t)
			o.wantKstatus(o.raw, kstatus.InProgressStatus)
			var before string
			_ = o.pass(func(ctx context.Context, w *v1.Widget) error {
				o.wantSent("GET status")
				before = brief(w)
				o.wantRealTimes("in memory", w.Status.Conditions)
				return c.body(ctx, o, w)
			})
			o.equal("what the body found", before, baseline)
			o.wantSent("PATCH status")
			o.wantStored(o.raw, c.want)
			o.wantRealTimes("on the server", conditions.List(stored(o.rig, o.raw)))
		})
	}
}

func TestDefaultHoldsForASpecThatWasEditedBeforeTheFirstPass(t *testing.T) {
	o := newDefaulted(t)
	o.editSpec(o.raw)
	o.must(o.pass(func(context.Context, *v1.Widget) error { return nil }))
	o.wantSent("GET status", "PATCH status")
	o.wantStored(o.raw, "Ready=Unknown/Pending@2 Provisioned=Unknown/Pending@2 Reconciling=True/Pending@2")
}

func TestDefaultThatSaysTooLittleStillGetsABaseline(t *testing.T) {
	for name, c := range map[string]struct {
		schema func(*schemaProps)
		option func(*options)
		want   string
	}{
		"no input":   {defaulting("Ready"), func(*options) {}, "Ready=Unknown/Pending@1 Provisioned=Unknown/Pending@1 Reconciling=True/Pending@1"},
		"no summary": {defaulting("Provisioned"), func(*options) {}, "Provisioned=Unknown/Pending@1 Ready=Unknown/Pending@1 Reconciling=True/Pending@1"},
		"none that is always present": {
			defaulting("Ready", "Provisioned"), func(o *options) { o.AlwaysPresent = []string{"Degraded"} },
			"Ready=Unknown/Pending@1 Provisioned=Unknown/Pending@1 Degraded=Unknown/NotReported@1 Reconciling=True/Pending@1",
		},
		"nothing that kstatus reads": {
			func(s *schemaProps) {
				defaulting("Available")(s)
				s.Default.Raw = []byte(strings.Replace(string(s.Default.Raw), `"observedGeneration":-1,`, "", 1))
			},
			func(o *options) { o.Conditions = conditions.NewSet("Available") }, "Available=Unknown/Pending@1 Reconciling=True/Pending@1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOwn(t, c.schema, c.option)
			o.wantError(o.pass(func(context.Context, *v1.Widget) error {
				o.wantStored(o.raw, c.want)
				o.wantRealTimes("in the baseline", conditions.List(stored(o.rig, o.raw)))
				o.wantKstatus(o.raw, kstatus.InProgressStatus)
				return errBoom
			}), "boom")
		})
	}
}

func TestNegativeConditionInTheDefaultDoesNotHoldBackReady(t *testing.T) {
	for want, always := range map[string][]string{ready: nil, ready + " Degraded=False/AsExpected@1": {"Degraded"}} {
		t.Run(want, func(t *testing.T) {
			o := newOwn(t, defaulting("Ready", "Provisioned", "Degraded"), func(o *options) { o.AlwaysPresent = always })
			o.must(o.pass(mark))
			o.wantSent("GET status", "PATCH status")
			o.wantStored(o.raw, want)
		})
	}
}

func TestPanicOnADefaultLeavesWhatIsAlwaysPresentUnknown(t *testing.T) {
	o := newOwn(t, defaulting("Ready", "Provisioned", "Degraded"), func(o *options) { o.AlwaysPresent = []string{"Degraded"} })
	o.wantError(o.pass(func(context.Context, *v1.Widget) error { panic("boom") }), "boom")
	o.wantStored(o.raw, "Ready=False/Panic@1 Provisioned=Unknown/Pending@1 Degraded=Unknown/NotReported@1 Reconciling=True/Panic@1")
}

func TestEachGuardReplacesOnlyItsOwnPartOfTheDefault(t *testing.T) {
	o := newOwn[*v1.Widget](t, defaulting("Ready", "Provisioned", "Backed"))
	o.must(o.pass(mark))
	o.equal("the other guard's time", conditions.Get(stored(o.rig, o.raw), "Backed").Stored.LastTransitionTime.Unix(), int64(0))
	second := newGuard(o.rig, func(o *options) { o.Secondary, o.Conditions = true, conditions.NewSet("Backed") })
	o.must(pass(o.rig, second, o.obj, returns(status.Waiting("Copying", "", time.Minute))))
	o.wantSent("GET status", "PATCH status", "GET status", "PATCH status")
	o.wantStored(o.raw, ready+" Backed=False/Copying@1")
	o.wantRealTimes("at the end", conditions.List(stored(o.rig, o.raw)))
}

func TestUndeclaredConditionThatTheBodySetsLosesThePlaceholderTime(t *testing.T) {
	o := newOwn[*v1.Widget](t, defaulting("Ready", "Provisioned", "Extra"))
	o.must(o.pass(func(_ context.Context, w *v1.Widget) error {
		meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Extra", Status: metav1.ConditionUnknown, Reason: "Probing"})
		return nil
	}))
	o.wantRealTimes("on the server", conditions.List(stored(o.rig, o.raw)))
}

func TestHooksGetTheCreationTimeInPlaceOfThePlaceholder(t *testing.T) {
	var from []metav1.Condition
	o := newDefaulted(t, func(o *options) {
		o.Hooks = []status.Hook{func(_ context.Context, report status.Report) {
			for _, transition := range report.Transitions {
				from = append(from, *transition.From)
			}
		}}
	})
	o.must(o.pass(mark))
	o.equal("transitions", len(from), 2)
	for _, c := range from {
		o.equal("the time of "+c.Type, c.LastTransitionTime.Unix(), o.raw.GetCreationTimestamp().Unix())
	}
}

func TestDefaultSurvivesAnotherWriterInTheFirstPass(t *testing.T) {
	o := newDefaulted(t)
	o.must(o.pass(func(ctx context.Context, w *v1.Widget) error {
		o.patchStatus(o.raw, `{"phase":"theirs"}`)
		return mark(ctx, w)
	}))
	o.wantStored(o.raw, ready)
	o.equal("their field", o.storedJSON(o.raw, "phase"), `"theirs"`)
}

func TestSmallestWriteOverADefaultShowsTheFailureAsCurrent(t *testing.T) {
	o := newDefaulted(t)
	refusals := 0
	o.on("PATCH status", 0, func(send func() (*http.Response, error)) (*http.Response, error) {
		if refusals++; refusals <= 6 { // all that come before it
			return answer(http.StatusRequestEntityTooLarge)(send)
		}
		return send()
	})
	o.wantError(o.pass(func(context.Context, *v1.Widget) error { return errBoom }), "boom")
	o.wantStored(o.raw, "Ready=False/StatusRejected@1 Provisioned=Unknown/Pending@0")
	o.wantRealTimes("in the summary", conditions.List(stored(o.rig, o.raw))[:1])
}

func TestDefaultServesOtherTypes(t *testing.T) {
	t.Run("no stamps", func(t *testing.T) {
		defaultServes[classic](t, func(s *schemaProps) { ownSchema(s); defaulting("Ready", "Provisioned")(s) })
	})
	t.Run("no time", func(t *testing.T) {
		defaultServes[*shapes.Kind[[]shapes.Bare]](t, func(s *schemaProps) { ownSchema(s); defaulting("Ready", "Provisioned")(s) })
	})
	t.Run("a CRD that prunes stamps", func(t *testing.T) {
		defaultServes[*v1.Widget](t, func(s *schemaProps) {
			delete(s.Properties["conditions"].Items.Schema.Properties, "observedGeneration")
			defaulting("Ready", "Provisioned")(s)
		})
	})
}

func defaultServes[T client.Object](t *testing.T, schema func(*schemaProps)) {
	o := newOwn[T](t, schema)
	for range 2 {
		result, err := passIn(o.Context(), o.guard, o.obj, provision)
		o.must(err)
		o.equal("result", result, reconcile.Result{})
	}
	o.wantSent("GET status", "PATCH status")
	o.want("Ready=True Provisioned=True")
}
