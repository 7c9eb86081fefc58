package guard_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestFailureShowsWhateverTheLimitOnMessages(t *testing.T) {
	for _, limit := range []int64{1024, 100, 60} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			r := rig.New(t)
			guard, u := rig.InstallVariant(r, rig.ConditionSchema(func(s *rig.SchemaProps) { s.Properties["message"] = rig.SchemaProps{Type: "string", MaxLength: &limit} }))
			r.Must(rig.Reconcile(r, rig.NewGuard(r, func(o *status.Options[*unstructured.Unstructured]) {
				o.GroupVersionKind, o.Conditions = u.GroupVersionKind(), o.Conditions.WithBaseline("", "new")
			}), u, rig.Provision))
			failing := func() {
				r.WantError(rig.Reconcile(r, guard, u, rig.Fails[*unstructured.Unstructured](errors.New(strings.Repeat("x", 2000)))), "xxx")
			}
			failing()
			r.WantNotReady(u)
			r.WantMessage(u, "Ready", strings.Repeat("x", int(limit)-10))
			r.WantStored(u, "Ready=False/ReconcileFailed@1 Provisioned=True/Created@1 Reconciling=True/ReconcileFailed@1")
			r.WantAtRest(u, failing)
		})
	}
}

func TestFailureShowsOnAnObjectThatCannotGrow(t *testing.T) {
	r, limit := rig.New(t), 0
	size := func(u *unstructured.Unstructured) int { return len(fmt.Sprint(u.Object["status"])) }
	r.Admit(func(request *admission.Request) *metav1.Status {
		if limit > 0 && size(request.Object) > limit {
			return &metav1.Status{Code: http.StatusInternalServerError, Message: "etcdserver: request is too large"}
		}
		return nil
	})
	guard, w := rig.ReadyWidget(r)
	limit = size(rig.Stored(r, r.Unstructured(w)))
	r.WantError(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)), "boom", "too large")
	r.WantStored(w, "Ready=False/Failed@1 Provisioned=True/Created@1")
	r.WantAtRest(w, func() { _ = rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)) })
	r.Must(rig.Reconcile(r, guard, w, rig.Provision))
	r.WantStored(w, rig.Ready)
}

func TestSmallestWriteSetsTheFailureConditionWhenTheSummaryIsKept(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, func(o *rig.Options) { o.FailureCondition, o.KeepSummaryOnFailure = "Degraded", true })
	r.EditStatus(w, func(w *v1.Widget) { conditions.MarkFalse(w, "Degraded", "Fine", "") })
	r.Heartbeat(w)
	r.WantError(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)), "boom")
	r.WantStored(w, rig.Ready+" Degraded=True/ReconcileFailed@1 Reconciling=True/ReconcileFailed@1")
}

func TestSmallestWriteIsTestedAgainstTheObjectAndTheOldEntry(t *testing.T) {
	const lowered = "Ready=False/ReconcileFailed@1 Provisioned=True/Created@1"
	for name, c := range map[string]struct {
		other func(*rig.Rig, *v1.Widget)
		want  string
	}{
		"a new spec": {func(r *rig.Rig, w *v1.Widget) { r.EditSpec(w) }, rig.Ready},
		"a namesake": {func(r *rig.Rig, w *v1.Widget) {
			r.Delete(w)
			r.EditStatus(rig.Create(r, &v1.Widget{}), func(again *v1.Widget) { again.Status = w.Status })
		}, rig.Ready},
		"another verdict": {func(r *rig.Rig, w *v1.Widget) {
			r.EditStatus(w, func(w *v1.Widget) { conditions.MarkTrue(w, "Ready", "Theirs", "") })
		}, "Ready=True/Theirs@1 Provisioned=True/Created@1"},
		"an entry in front": {func(r *rig.Rig, w *v1.Widget) {
			r.EditStatus(w, func(w *v1.Widget) {
				conditions.MarkTrue(w, "Foreign", "Satisfied", "")
				list := w.Status.Conditions
				w.Status.Conditions = slices.Concat(list[2:], list[:2])
			})
		}, "Foreign=True/Satisfied@1 " + lowered},
	} {
		t.Run(name, func(t *testing.T) {
			r, writes := rig.New(t), 0
			guard, w := rig.ReadyWidget(r)
			r.On("PATCH status", 0, func(send func() (*http.Response, error)) (*http.Response, error) {
				if writes++; writes <= 5 {
					return rig.Answer(http.StatusConflict)(send)
				} else if writes == 6 {
					c.other(r, w)
				}
				return send()
			})
			r.WantError(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)), "boom")
			r.WantStored(w, c.want)
		})
	}
}

func TestLastingRefusalOfAnyKindShows(t *testing.T) {
	for code, passes := range map[int32]int{404: 1, 429: 2, 500: 2} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			r := rig.New(t)
			refusing := r.Admit(func(request *admission.Request) (refusal *metav1.Status) {
				request.EditCondition("Reconciling", func(map[string]any) bool { refusal = admission.Deny(code, "", "no"); return true })
				return refusal
			})
			refusing.Store(false)
			guard, w := rig.ReadyWidget(r)
			refusing.Store(true)
			for range passes {
				r.WantStored(w, rig.Ready)
				r.WantError(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)), "boom", "denied the request")
			}
			r.WantNotReady(w)
		})
	}
}

func TestFailedReconcileWhoseEditsAreDroppedStillLowersTheSummary(t *testing.T) {
	for name, end := range map[string]func() error{"an error": func() error { return rig.ErrBoom }, "a panic": func() error { panic("boom") }} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r)
			r.WantError(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
				r.EditStatus(w, func(w *v1.Widget) { conditions.MarkTrue(w, "Provisioned", "ByACopy", "") })
				conditions.MarkFalse(w, "Provisioned", "Dropped", "")
				w.Status.Phase = "dropped"
				return end()
			})), "boom")
			r.WantNotReady(w)
			r.WantMessage(w, "Ready", "boom")
			r.Equal("their edit, and the pass's", []string{conditions.Get(rig.Stored(r, w), "Provisioned").Stored.Reason, rig.Stored(r, w).Status.Phase}, []string{"ByACopy", ""})
		})
	}
}

func TestInheritedConditionsNeverBlockAWrite(t *testing.T) {
	const inherited = `{"conditions":[{"type":"Old","status":"True","reason":"not valid"},{"type":"Provisioned","status":"False"},` +
		`{"type":"Provisioned","status":"Unknown"},{"type":"Old","status":"False"}]}`
	for _, listType := range []string{"map", "atomic"} {
		for _, typed := range []bool{false, true} {
			t.Run(fmt.Sprint(listType, typed), func(t *testing.T) {
				r := rig.New(t)
				var strict rig.SchemaProps
				p, u := rig.TypedVariant(r, &v1.Plain{}, func(s *rig.SchemaProps) {
					strict = s.Properties["conditions"]
					s.Properties["conditions"] = r.ParseSchema(`{type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}`)
				})
				r.PatchStatus(u, inherited)
				if listType == "atomic" {
					strict.XListType, strict.XListMapKeys = nil, nil
				}
				r.Upgrade(u, func(s *rig.SchemaProps) { s.Properties["conditions"] = strict }, `{"conditions":[{"type":"New"}]}`,
					func(_ *unstructured.Unstructured, err error) bool { return apierrors.IsInvalid(err) })
				if typed {
					r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Plain](r), p, rig.Provision))
				} else {
					r.Must(rig.Reconcile(r, rig.NewGuard(r, func(o *status.Options[*unstructured.Unstructured]) { o.GroupVersionKind = u.GroupVersionKind() }), u, rig.Provision))
				}
				got := rig.Stored(r, u)
				r.Equal("entries, Ready and the first Old", []any{len(conditions.List(got)), conditions.IsTrue(got, "Ready"), conditions.Get(got, "Old").Stored.Status},
					[]any{3, true, metav1.ConditionTrue})
			})
		}
	}
}

func TestFunctionsEditOfADuplicateWins(t *testing.T) {
	r := rig.New(t)
	guard, u := rig.InstallVariant(r, func(s *rig.SchemaProps) {
		list := s.Properties["conditions"]
		list.XListType, list.XListMapKeys = nil, nil
		s.Properties["conditions"] = list
	})
	entry := func(conditionType string) string {
		return `{"type":"` + conditionType + `","status":"False","reason":"Old","message":"","lastTransitionTime":"2026-01-02T03:04:05Z"}`
	}
	r.PatchStatus(u, `{"conditions":[`+entry("Ready")+","+entry("Provisioned")+","+entry("Provisioned")+`]}`)
	r.Must(rig.Reconcile(r, guard, u, rig.Provision))
	r.WantStored(u, rig.Ready)
}

func TestStrictValidationStopsOnlyTheOperatorsOwnFieldsAndEchoesNothing(t *testing.T) {
	r := rig.New(t)
	p, u := rig.TypedVariant(r, &v1.Plain{}, func(s *rig.SchemaProps) {
		delete(s.Properties, "observedGeneration")
		delete(s.Properties["conditions"].Items.Schema.Properties, "observedGeneration")
		delete(s.Properties, "phase")
	})
	r.Patch(u, `{"spec":{"data":{"password":"s3cret"}}}`)
	r.Client = client.WithFieldValidation(r.Client, metav1.FieldValidationStrict)
	guard := rig.NewGuard[*v1.Plain](r)
	r.Must(rig.Reconcile(r, guard, p, rig.Provision))
	r.Equal("Ready", conditions.IsTrue(rig.Stored(r, u), "Ready"), true)

	r.WantError(rig.Reconcile(r, guard, p, rig.SetsPhase(func() string { return "Up" }, nil)), "s3cret")
	r.WantMessage(u, "Ready", `unknown field "status.phase"`)
	if text := r.StoredJSON(u); strings.Contains(text, "s3cret") {
		r.Errorf("the status is %s", text)
	}
}

// causer wraps as libraries did before Go 1.13.
type causer struct{ cause error }

func (c causer) Error() string { return "wrapped: " + c.cause.Error() }

func (c causer) Cause() error { return c.cause }

func TestPrivateTextNeverReachesStatus(t *testing.T) {
	failure := status.Failure("Denied", "public", errors.New("s3cret"))
	echo := func(r *rig.Rig, w *v1.Widget) error {
		patch := client.RawPatch(client.Merge.Type(), []byte(`{"spec":{"data":{"password":"s3cret }"},"typo":1}}`))
		err := rig.Admin.Patch(r.Context(), w.DeepCopy(), patch, client.FieldValidation(metav1.FieldValidationStrict))
		r.WantError(err, "s3cret")
		return err
	}
	for name, end := range map[string]func(*rig.Rig, *v1.Widget) error{
		"joined":           func(*rig.Rig, *v1.Widget) error { return errors.Join(rig.ErrBoom, failure) },
		"aggregated":       func(*rig.Rig, *v1.Widget) error { return utilerrors.NewAggregate([]error{rig.ErrBoom, failure}) },
		"terminal":         func(*rig.Rig, *v1.Widget) error { return reconcile.TerminalError(fmt.Errorf("a: %w", failure)) },
		"an older wrapper": func(*rig.Rig, *v1.Widget) error { return causer{failure} },
		"in a silent one":  func(*rig.Rig, *v1.Widget) error { return status.Failure("Outer", "", failure) },
		"a panic":          func(*rig.Rig, *v1.Widget) error { panic(failure) },
		"an echo":          echo,
		"a flattened echo": func(r *rig.Rig, w *v1.Widget) error { return errors.New("patching: " + echo(r, w).Error()) },
	} {
		for _, redact := range []func(error) string{nil, func(err error) string { return strings.ToLower(err.Error()) }} {
			t.Run(fmt.Sprint(name, redact != nil), func(t *testing.T) {
				r := rig.New(t)
				guard, w := rig.ReadyWidget(r, func(o *rig.Options) { o.Redact = redact })
				r.WantError(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error { return end(r, w) })), "s3cret")
				r.WantNotReady(w)
				if text := r.StoredJSON(r.Unstructured(w)); strings.Contains(text, "s3cret") {
					r.Errorf("the status is %s", text)
				}
			})
		}
	}
}

func TestSmallestWriteHasTimeOfItsOwn(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, func(o *rig.Options) { o.WriteTimeout = time.Second })
	r.On("PATCH status", 1, rig.Answer(http.StatusInternalServerError))
	r.WantError(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)), "boom")
	r.On("PATCH status", 1, rig.Hang)
	r.WantError(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)), "deadline exceeded")
	r.WantNotReady(w)
}
