package shapes_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

// application has a state field and no conditions.
type application struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              v1.Spec `json:"spec"`
	Status            struct {
		ObservedGeneration int64  `json:"observedGeneration,omitempty"`
		State              string `json:"state,omitempty"`
		Message            string `json:"message,omitempty"`
		ID                 string `json:"id,omitempty"`
	} `json:"status,omitzero"`
}

func (a *application) DeepCopyObject() runtime.Object {
	out := *a
	a.DeepCopyInto(&out.ObjectMeta)
	return &out
}

func stateSchema(r *rig.Rig) func(*rig.SchemaProps) {
	return func(s *rig.SchemaProps) {
		*s = r.ParseSchema(`{type: object, properties: {observedGeneration: {type: integer}, count: {type: integer},
			state: {type: string}, message: {type: string, maxLength: 200}, id: {type: string, maxLength: 5}}}`)
	}
}

func lifeOfApplication(t *testing.T) (*rig.Life[*application], rig.Untyped) {
	r := rig.New(t)
	app, raw := rig.TypedVariant(r, &application{}, stateSchema(r))
	derive := func(a *application, o status.Outcome) {
		if o.Kind != status.OutcomeUndecided {
			a.Status.State, a.Status.Message = string(o.Kind), o.Message
		}
	}
	return &rig.Life[*application]{
		Rig: r, Object: app, Options: status.Options[*application]{Derive: derive},
		Show: func(a *application) string { return fmt.Sprint(a.Status) },
	}, raw
}

func submits(id string, err error) func(context.Context, *application) error {
	return func(_ context.Context, a *application) error { a.Status.ID = id; return err }
}

func TestStateFieldThroughAnObjectsLife(t *testing.T) {
	l, raw := lifeOfApplication(t)
	l.Patch(raw, `{"metadata":{"finalizers":["`+rig.Ours+`"]}}`)
	l.Must(l.Reconcile(func(context.Context, *application) error { l.Want("first sight", "{0 Baseline  }"); return rig.ErrWait }))
	l.Step("a wait", submits("a", rig.ErrWait), nil, "{0 Waiting it takes a while a}")
	l.Step("success", submits("a", nil), nil, "{1 Succeeded  a}")
	l.Step("an error", submits("b", rig.ErrBoom), rig.ErrBoom, "{1 Failed boom b}")
	l.Step("a panic", func(_ context.Context, a *application) error { a.Status.ID = "c"; panic("boom") }, rig.ErrPanicked, "{1 Failed panic: boom c}")
	l.EditSpec(raw)
	l.Step("a terminal error", submits("c", errTerminal), rig.ErrBoom, "{1 Failed boom c}")
	l.WantKstatus(raw, kstatus.InProgressStatus)
	l.Step("a pause", submits("c", status.Paused("by hand")), nil, "{1 Paused by hand c}")
	l.Step("a new spec", submits("c", nil), nil, "{2 Succeeded  c}")

	l.Delete(raw)
	cleansUp := func(err error) func(context.Context, *application) error {
		return func(ctx context.Context, a *application) error {
			_, err := finalizer.Wrap(l.Client, rig.Ours, rig.Does(rig.Panics[*application]), rig.Fails[*application](err))(ctx, a)
			return err
		}
	}
	l.Step("a cleanup that fails", cleansUp(rig.ErrBoom), rig.ErrBoom, "{2 Failed boom c}")
	l.Must(l.Reconcile(cleansUp(nil)))
	l.WantGone(raw)
}

func TestStateFieldShowsAFailureThatTheServerMakesHardToStore(t *testing.T) {
	const fixed = "{1 Failed the reconcile failed and its status could not be stored; see the operator's log a}"
	for name, f := range map[string]func(context.Context, *application) error{
		"a refused message": submits("a", fmt.Errorf("%s", strings.Repeat("boom ", 100))),
		"a refused field":   submits(strings.Repeat("too long ", 100), nil),
	} {
		t.Run(name, func(t *testing.T) {
			l, raw := lifeOfApplication(t)
			l.Must(l.Reconcile(submits("a", nil)))
			l.WantError(l.Reconcile(f))
			l.Equal("state and ID", l.StoredJSON(raw, "state")+l.StoredJSON(raw, "id"), `"Failed""a"`)
			l.WantAtRest(raw, func() { l.WantError(l.Reconcile(f)) })
		})
	}
	t.Run("a writer before every request", func(t *testing.T) {
		l, raw := lifeOfApplication(t)
		l.Must(l.Reconcile(submits("a", nil)))
		l.On("PATCH status", 0, rig.After(func() { l.PatchStatus(raw, fmt.Sprintf(`{"count":%d}`, rig.Serial.Add(1))) }))
		l.WantError(l.Reconcile(submits("a", rig.ErrBoom)))
		l.Want("stored", fixed)
	})
}

func TestErrorInNewWordsEachTimeDoesNotKeepRewritingTheStateField(t *testing.T) {
	l, raw := lifeOfApplication(t)
	fail := func() { l.WantError(l.Reconcile(submits("a", fmt.Errorf("request %d failed", rig.Serial.Add(1))))) }
	for range 4 {
		fail()
	}
	l.WantAtRest(raw, fail)
	l.Step("success is not held back", submits("a", nil), nil, "{1 Succeeded  a}")
}

func TestStatusThatIsLeftEmptyGetsItsBaselineOnce(t *testing.T) {
	l, raw := lifeOfApplication(t)
	l.Options.Derive = func(a *application, o status.Outcome) {
		if a.Status.State = ""; o.Kind == status.OutcomeBaseline {
			a.Status.State = "New"
		}
	}
	wait := func() { l.Must(l.Reconcile(submits("", rig.ErrWait))) }
	wait()
	l.WantAtRest(raw, wait)
}

func TestUnstructuredKindWithNoSetGetsNoConditions(t *testing.T) {
	r := rig.New(t)
	_, raw := rig.InstallVariant(r, stateSchema(r))
	l := &rig.Life[rig.Untyped]{
		Rig: r, Object: raw, Options: status.Options[rig.Untyped]{GroupVersionKind: raw.GroupVersionKind()},
		Show: func(u rig.Untyped) string { return fmt.Sprint(u.Object["status"]) },
	}
	submit := func(err error) func(context.Context, rig.Untyped) error {
		return func(_ context.Context, u rig.Untyped) error {
			r.Must(unstructured.SetNestedField(u.Object, "a", "status", "id"))
			return err
		}
	}
	l.Step("an error", submit(rig.ErrBoom), rig.ErrBoom, "map[id:a]")
	l.Step("a pause", submit(status.Paused("by hand")), nil, "map[id:a]")
	l.Step("success", submit(nil), nil, "map[id:a observedGeneration:1]")
}

func TestTypeWithConditionsAndNoSetShowsAFailureToKstatus(t *testing.T) {
	l := lifeOf(rig.New(t), conditions.Set{})
	l.Step("success", ends(nil), nil, "1: ")
	l.Step("an error", ends(rig.ErrBoom), rig.ErrBoom, "1: Reconciling=True/ReconcileFailed@1")
	l.Step("a terminal error", ends(errTerminal), rig.ErrBoom, "1: Stalled=True/ReconcileFailed@1")
}

func TestGuardWithNoConditionsOfItsOwnTellsARemovalFromAnAssignedStatus(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(widget)
		want string
	}{
		"assigned":             {func(w widget) { w.Status = v1.Status{} }, "1: Other=True/Set@1"},
		"the standard remover": {func(w widget) { meta.RemoveStatusCondition(&w.Status.Conditions, "Other") }, "1: "},
		"Remove":               {func(w widget) { conditions.Remove(w, "Other") }, "1: "},
	} {
		t.Run(name, func(t *testing.T) {
			l := lifeOf(rig.New(t), conditions.Set{})
			l.EditStatus(l.Object, func(w widget) { conditions.MarkTrue(w, "Other", "Set", "") })
			l.Step("stored", func(_ context.Context, w widget) error { c.edit(w); return nil }, nil, c.want)
		})
	}
}

func TestSlowSuccessDoesNotUndoTheFailureOfALaterSpec(t *testing.T) {
	for name, test := range map[string]struct {
		edited bool
		status string
		want   string
	}{
		"a later spec has failed": {true, `{"state":"Failed"}`, "{1 Failed  b}"},
		"only the spec changed":   {true, `{"count":1}`, "{1 Succeeded  b}"},
		"only the status changed": {false, `{"state":"Failed"}`, "{1 Succeeded  b}"},
	} {
		t.Run(name, func(t *testing.T) {
			l, raw := lifeOfApplication(t)
			l.Must(l.Reconcile(submits("a", nil)))
			err := l.Reconcile(func(ctx context.Context, a *application) error {
				if test.edited {
					l.EditSpec(raw)
				}
				l.PatchStatus(raw, test.status)
				return submits("b", nil)(ctx, a)
			})
			l.Want("afterwards", test.want)
			l.Equal("a conflict", apierrors.IsConflict(err), strings.Contains(test.want, "Failed"))
		})
	}
}
