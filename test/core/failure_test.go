package core_test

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
)

func fails[T client.Object](err error) func(context.Context, T) (reconcile.Result, error) {
	return does(func(context.Context, T) error { return err })
}

func (r *rig) wantNotReady(obj client.Object) {
	r.Helper()
	if got := stored(r, obj); conditions.Get(got, "Ready").Stored.Status != metav1.ConditionFalse {
		r.Errorf("the failure does not show: %s", brief(got))
	}
}

func TestFailureShowsWhateverTheLimitOnMessages(t *testing.T) {
	for _, limit := range []int64{1024, 100, 60} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			r := newRig(t)
			guard, u := installVariant(r, conditionSchema(func(s *schemaProps) { s.Properties["message"] = schemaProps{Type: "string", MaxLength: &limit} }))
			r.must(pass(r, newGuard(r, func(o *status.Options[*unstructured.Unstructured]) {
				o.GroupVersionKind, o.Conditions = u.GroupVersionKind(), o.Conditions.WithBaseline("", "new")
			}), u, provision))
			failing := func() {
				r.wantError(pass(r, guard, u, fails[*unstructured.Unstructured](errors.New(strings.Repeat("x", 2000)))), "xxx")
			}
			failing()
			r.wantNotReady(u)
			r.wantMessage(u, "Ready", strings.Repeat("x", int(limit)-10))
			r.wantStored(u, "Ready=False/ReconcileFailed@1 Provisioned=True/Created@1 Reconciling=True/ReconcileFailed@1")
			r.wantAtRest(u, failing)
		})
	}
}

func TestFailureShowsOnAnObjectThatCannotGrow(t *testing.T) {
	r, limit := newRig(t), 0
	size := func(u *unstructured.Unstructured) int { return len(fmt.Sprint(u.Object["status"])) }
	r.admit(func(request *admission.Request) *metav1.Status {
		if limit > 0 && size(request.Object) > limit {
			return &metav1.Status{Code: http.StatusInternalServerError, Message: "etcdserver: request is too large"}
		}
		return nil
	})
	guard, w := readyWidget(r)
	limit = size(stored(r, r.unstructured(w)))
	r.wantError(pass(r, guard, w, returns(errBoom)), "boom", "too large")
	r.wantStored(w, "Ready=False/Failed@1 Provisioned=True/Created@1")
	r.wantAtRest(w, func() { _ = pass(r, guard, w, returns(errBoom)) })
	r.must(pass(r, guard, w, provision))
	r.wantStored(w, ready)
}

func TestSmallestWriteSetsTheFailureConditionWhenTheSummaryIsKept(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, func(o *options) { o.FailureCondition, o.KeepSummaryOnFailure = "Degraded", true })
	r.editStatus(w, func(w *v1.Widget) { conditions.MarkFalse(w, "Degraded", "Fine", "") })
	r.heartbeat(w)
	r.wantError(pass(r, guard, w, returns(errBoom)), "boom")
	r.wantStored(w, ready+" Degraded=True/ReconcileFailed@1 Reconciling=True/ReconcileFailed@1")
}

func TestSmallestWriteIsTestedAgainstTheObjectAndTheOldEntry(t *testing.T) {
	const lowered = "Ready=False/ReconcileFailed@1 Provisioned=True/Created@1"
	for name, c := range map[string]struct {
		other func(*rig, *v1.Widget)
		want  string
	}{
		"a new spec": {func(r *rig, w *v1.Widget) { r.editSpec(w) }, ready},
		"a namesake": {func(r *rig, w *v1.Widget) {
			r.delete(w)
			r.editStatus(create(r, &v1.Widget{}), func(again *v1.Widget) { again.Status = w.Status })
		}, ready},
		"another verdict": {func(r *rig, w *v1.Widget) {
			r.editStatus(w, func(w *v1.Widget) { conditions.MarkTrue(w, "Ready", "Theirs", "") })
		}, "Ready=True/Theirs@1 Provisioned=True/Created@1"},
		"an entry in front": {func(r *rig, w *v1.Widget) {
			r.editStatus(w, func(w *v1.Widget) {
				conditions.MarkTrue(w, "Foreign", "Satisfied", "")
				list := w.Status.Conditions
				w.Status.Conditions = slices.Concat(list[2:], list[:2])
			})
		}, "Foreign=True/Satisfied@1 " + lowered},
	} {
		t.Run(name, func(t *testing.T) {
			r, writes := newRig(t), 0
			guard, w := readyWidget(r)
			r.on("PATCH status", 0, func(send func() (*http.Response, error)) (*http.Response, error) {
				if writes++; writes <= 5 {
					return answer(http.StatusConflict)(send)
				} else if writes == 6 {
					c.other(r, w)
				}
				return send()
			})
			r.wantError(pass(r, guard, w, returns(errBoom)), "boom")
			r.wantStored(w, c.want)
		})
	}
}

func TestLastingRefusalOfAnyKindShows(t *testing.T) {
	for code, passes := range map[int32]int{404: 1, 429: 2, 500: 2} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			r := newRig(t)
			refusing := r.admit(func(request *admission.Request) (refusal *metav1.Status) {
				request.EditCondition("Reconciling", func(map[string]any) bool { refusal = admission.Deny(code, "", "no"); return true })
				return refusal
			})
			refusing.Store(false)
			guard, w := readyWidget(r)
			refusing.Store(true)
			for range passes {
				r.wantStored(w, ready)
				r.wantError(pass(r, guard, w, returns(errBoom)), "boom", "denied the request")
			}
			r.wantNotReady(w)
		})
	}
}

func TestFailedPassWhoseEditsAreDroppedStillLowersTheSummary(t *testing.T) {
	for name, end := range map[string]func() error{"an error": func() error { return errBoom }, "a panic": func() error { panic("boom") }} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r)
			r.wantError(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
				r.editStatus(w, func(w *v1.Widget) { conditions.MarkTrue(w, "Provisioned", "ByACopy", "") })
				w.Status.Phase = "dropped"
				return end()
			})), "boom")
			r.wantNotReady(w)
			r.wantMessage(w, "Ready", "boom")
			r.equal("their edit, and the pass's", []string{conditions.Get(stored(r, w), "Provisioned").Stored.Reason, stored(r, w).Status.Phase}, []string{"ByACopy", ""})
		})
	}
}

func TestInheritedConditionsNeverBlockAWrite(t *testing.T) {
	const inherited = `{"conditions":[{"type":"Old","status":"True","reason":"not valid"},{"type":"Provisioned","status":"False"},` +
		`{"type":"Provisioned","status":"Unknown"},{"type":"Old","status":"False"}]}`
	for _, listType := range []string{"map", "atomic"} {
		for _, typed := range []bool{false, true} {
			t.Run(fmt.Sprint(listType, typed), func(t *testing.T) {
				r := newRig(t)
				var strict schemaProps
				p, u := typedVariant(r, &v1.Plain{}, func(s *schemaProps) {
					strict = s.Properties["conditions"]
					s.Properties["conditions"] = r.parseSchema(`{type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}`)
				})
				r.patchStatus(u, inherited)
				if listType == "atomic" {
					strict.XListType, strict.XListMapKeys = nil, nil
				}
				r.upgrade(u, func(s *schemaProps) { s.Properties["conditions"] = strict }, `{"conditions":[{"type":"New"}]}`,
					func(_ *unstructured.Unstructured, err error) bool { return apierrors.IsInvalid(err) })
				if typed {
					r.must(pass(r, newGuard[*v1.Plain](r), p, provision))
				} else {
					r.must(pass(r, newGuard(r, func(o *status.Options[*unstructured.Unstructured]) { o.GroupVersionKind = u.GroupVersionKind() }), u, provision))
				}
				got := stored(r, u)
				r.equal("entries, Ready and the first Old", []any{len(conditions.List(got)), conditions.IsTrue(got, "Ready"), conditions.Get(got, "Old").Stored.Status},
					[]any{3, true, metav1.ConditionTrue})
			})
		}
	}
}

func TestBodysEditOfADuplicateWins(t *testing.T) {
	r := newRig(t)
	guard, u := installVariant(r, func(s *schemaProps) {
		list := s.Properties["conditions"]
		list.XListType, list.XListMapKeys = nil, nil
		s.Properties["conditions"] = list
	})
	entry := func(conditionType string) string {
		return `{"type":"` + conditionType + `","status":"False","reason":"Old","message":"","lastTransitionTime":"2026-01-02T03:04:05Z"}`
	}
	r.patchStatus(u, `{"conditions":[`+entry("Ready")+","+entry("Provisioned")+","+entry("Provisioned")+`]}`)
	r.must(pass(r, guard, u, provision))
	r.wantStored(u, ready)
}

func TestStrictValidationStopsOnlyTheOperatorsOwnFieldsAndEchoesNothing(t *testing.T) {
	r := newRig(t)
	p, u := typedVariant(r, &v1.Plain{}, func(s *schemaProps) {
		delete(s.Properties, "observedGeneration")
		delete(s.Properties["conditions"].Items.Schema.Properties, "observedGeneration")
		delete(s.Properties, "phase")
	})
	r.patch(u, `{"spec":{"data":{"password":"s3cret"}}}`)
	r.client = client.WithFieldValidation(r.client, metav1.FieldValidationStrict)
	guard := newGuard[*v1.Plain](r)
	r.must(pass(r, guard, p, provision))
	r.equal("Ready", conditions.IsTrue(stored(r, u), "Ready"), true)

	r.wantError(pass(r, guard, p, setsPhase(func() string { return "Up" }, nil)), "s3cret")
	r.wantMessage(u, "Ready", `unknown field "status.phase"`)
	if text := r.storedJSON(u); strings.Contains(text, "s3cret") {
		r.Errorf("the status is %s", text)
	}
}

// causer wraps as libraries did before Go 1.13.
type causer struct{ cause error }

func (c causer) Error() string { return "wrapped: " + c.cause.Error() }
func (c causer) Cause() error  { return c.cause }

func TestPrivateTextNeverReachesStatus(t *testing.T) {
	failure := status.Failure("Denied", "public", errors.New("s3cret"))
	echo := func(r *rig, w *v1.Widget) error {
		patch := client.RawPatch(client.Merge.Type(), []byte(`{"spec":{"data":{"password":"s3cret }"},"typo":1}}`))
		err := admin.Patch(r.Context(), w.DeepCopy(), patch, client.FieldValidation(metav1.FieldValidationStrict))
		r.wantError(err, "s3cret")
		return err
	}
	for name, end := range map[string]func(*rig, *v1.Widget) error{
		"joined":           func(*rig, *v1.Widget) error { return errors.Join(errBoom, failure) },
		"aggregated":       func(*rig, *v1.Widget) error { return utilerrors.NewAggregate([]error{errBoom, failure}) },
		"terminal":         func(*rig, *v1.Widget) error { return reconcile.TerminalError(fmt.Errorf("a: %w", failure)) },
		"an older wrapper": func(*rig, *v1.Widget) error { return causer{failure} },
		"in a silent one":  func(*rig, *v1.Widget) error { return status.Failure("Outer", "", failure) },
		"a panic":          func(*rig, *v1.Widget) error { panic(failure) },
		"an echo":          echo,
		"a flattened echo": func(r *rig, w *v1.Widget) error { return errors.New("patching: " + echo(r, w).Error()) },
	} {
		for _, redact := range []func(error) string{nil, func(err error) string { return strings.ToLower(err.Error()) }} {
			t.Run(fmt.Sprint(name, redact != nil), func(t *testing.T) {
				r := newRig(t)
				guard, w := readyWidget(r, func(o *options) { o.Redact = redact })
				r.wantError(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error { return end(r, w) })), "s3cret")
				r.wantNotReady(w)
				if text := r.storedJSON(r.unstructured(w)); strings.Contains(text, "s3cret") {
					r.Errorf("the status is %s", text)
				}
			})
		}
	}
}

func TestSmallestWriteHasTimeOfItsOwn(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, func(o *options) { o.WriteTimeout = time.Second })
	r.on("PATCH status", 1, answer(http.StatusInternalServerError))
	r.wantError(pass(r, guard, w, returns(errBoom)), "boom")
	r.on("PATCH status", 1, hang)
	r.wantError(pass(r, guard, w, returns(errBoom)), "deadline exceeded")
	r.wantNotReady(w)
}
