package writes_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

// This file is about servers that refuse a part of a status.

func restricting(t *testing.T, key, schema string) func(*rig.SchemaProps) {
	return rig.ConditionSchema(func(s *rig.SchemaProps) { s.Properties[key] = (&rig.Rig{T: t}).ParseSchema(schema) })
}

func TestGuardUsesReasonsThatTheSchemaAllows(t *testing.T) {
	o := rig.NewOwn[*v1.Widget](t, restricting(t, "reason", "{type: string, enum: [Broken, Creating, Created]}"))
	o.Must(o.Reconcile(func(ctx context.Context, w *v1.Widget) error {
		o.WantStored(o.Raw, "Ready=Unknown/Creating@1 Provisioned=Unknown/Creating@1 Reconciling=True/Creating@1")
		return rig.Mark(ctx, w)
	}))
	o.WantStored(o.Raw, "Ready=True/Created@1 Provisioned=True/Created@1")
	o.Sent()
	o.Must(o.Reconcile(rig.Mark))
	o.WantSent()

	o.Equal("terminal", rig.IsTerminal(o.Reconcile(func(context.Context, *v1.Widget) error { return reconcile.TerminalError(rig.ErrBoom) })), true)
	o.WantStored(o.Raw, "Ready=False/Broken@1 Provisioned=True/Created@1 Stalled=True/Broken@1")
	o.WantMessage(o.Raw, "Ready", "boom")

	o.WantError(o.Reconcile(func(_ context.Context, w *v1.Widget) error {
		conditions.MarkFalse(w, "Provisioned", "Gone", "")
		return nil
	}), `Unsupported value: "Gone"`)
	o.WantStored(o.Raw, "Ready=False/Broken@1 Provisioned=False/Creating@1 Reconciling=True/Broken@1")
}

func TestRefusalCostsOnlyWhatWasRefused(t *testing.T) {
	denying := func(message string) func(*rig.Rig) {
		return func(r *rig.Rig) {
			r.Admit(func(request *admission.Request) *metav1.Status {
				if phase, _, _ := unstructured.NestedString(request.Object.Object, "status", "phase"); phase != "" {
					return admission.Deny(http.StatusForbidden, metav1.StatusReasonForbidden, message)
				}
				return nil
			})
		}
	}
	unchanged := func(*rig.SchemaProps) {}
	for name, c := range map[string]struct {
		schema  func(*rig.SchemaProps)
		webhook func(*rig.Rig)
		// reason is Ready's, and phase says whether that edit is stored too.
		reason string
		phase  bool
	}{
		"a long message":         {restricting(t, "message", "{type: string, maxLength: 64}"), nil, status.ReasonFailed, true},
		"a long reason":          {restricting(t, "reason", "{type: string, maxLength: 10}"), nil, "Failed", true},
		"the guard's extra type": {restricting(t, "type", "{type: string, pattern: '^(Ready|Provisioned)$'}"), nil, status.ReasonFailed, true},
		"too many conditions": {func(s *rig.SchemaProps) {
			list := s.Properties["conditions"]
			list.MaxItems = new(int64(2))
			s.Properties["conditions"] = list
		}, nil, status.ReasonFailed, true},
		"every condition": {rig.ConditionSchema(rig.RequireUpdateTime), nil, "", true},
		"a field":         {func(s *rig.SchemaProps) { s.Properties["phase"] = rig.SchemaProps{Type: "string", Pattern: "^Good$"} }, nil, status.ReasonStatusRejected, false},
		"a rule that mentions the ID too": {func(s *rig.SchemaProps) {
			s.XValidations = apiextensionsv1.ValidationRules{{Rule: "!has(self.phase) || has(self.count) && self.count > 100"}}
		}, nil, status.ReasonStatusRejected, false},
		"a path in a webhook's text": {unchanged, denying("status.phase is not yours"), status.ReasonStatusRejected, false},
		"a word in a webhook's text": {unchanged, denying("no such phase"), status.ReasonStatusRejected, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			if c.webhook != nil {
				c.webhook(r)
			}
			guard, u := rig.InstallVariant(r, c.schema)
			made := int64(0)
			for range 3 {
				r.WantError(rig.Reconcile(r, guard, u, rig.Does(func(_ context.Context, u *unstructured.Unstructured) error {
					if count, _, _ := unstructured.NestedInt64(u.Object, "status", "count"); count == 0 {
						made++
						r.Must(unstructured.SetNestedField(u.Object, made, "status", "count"))
					}
					r.Must(unstructured.SetNestedField(u.Object, "Attaching", "status", "phase"))
					return errors.New(strings.Repeat("bad gateway ", 100))
				})), "bad gateway")
			}
			r.Equal("volumes, the stored ID, Ready's reason, and whether the phase is stored",
				[]any{made, r.StoredJSON(u, "count"), conditions.Get(rig.Stored(r, u), "Ready").Stored.Reason, r.StoredJSON(u, "phase") != "absent"},
				[]any{int64(1), "1", c.reason, c.phase})
		})
	}
}

func TestRefusedListItemLeavesItsStoredFormAndTheOthers(t *testing.T) {
	r := rig.New(t)
	guard, u := rig.InstallVariant(r, func(s *rig.SchemaProps) {
		s.Properties["volumes"] = r.ParseSchema(`{type: array, items: {type: object, required: [id, state],
			properties: {id: {type: string}, size: {type: integer}, state: {type: string, enum: [Creating, Attached]}}}}`)
	})
	setting := func(volumes ...any) error {
		return rig.Reconcile(r, guard, u, rig.Does(func(_ context.Context, u *unstructured.Unstructured) error {
			return unstructured.SetNestedSlice(u.Object, volumes, "status", "volumes")
		}))
	}
	volume := func(id string, size int64, state string) any {
		return map[string]any{"id": id, "size": size, "state": state}
	}
	r.Must(setting(volume("a", 1, "Attached")))
	r.WantError(setting(volume("a", 2, "Resizing"), volume("b", 1, "Creating")), "Resizing")
	r.Equal("volumes", r.StoredJSON(u, "volumes"), `[{"id":"a","size":1,"state":"Attached"},{"id":"b","size":1,"state":"Creating"}]`)
}

func TestFailureShowsToKstatusUnderAnySummaryName(t *testing.T) {
	refusing := func(refuses func(*unstructured.Unstructured) bool) admission.Webhook {
		return func(request *admission.Request) *metav1.Status {
			if refuses(request.Object) {
				return admission.Deny(http.StatusBadRequest, metav1.StatusReasonBadRequest, "no")
			}
			return nil
		}
	}
	extra := func(u *unstructured.Unstructured) bool { return len(conditions.List(u)) > 2 }
	for name, hinder := range map[string]func(*rig.Rig, *v1.Widget){
		"a busy writer":      (*rig.Rig).Heartbeat,
		"no extra condition": func(r *rig.Rig, _ *v1.Widget) { r.Admit(refusing(extra)) },
		"no room at all": func(r *rig.Rig, _ *v1.Widget) {
			r.Admit(refusing(func(u *unstructured.Unstructured) bool {
				return extra(u) || conditions.Get(u, "Available").Stored.Message != ""
			}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			available := func(o *rig.Options) {
				o.Conditions = conditions.NewSet("Available", conditions.Positive("Provisioned"))
			}
			_, w := rig.ReadyWidget(r, available)
			hinder(r, w)
			guard := rig.NewGuard(r, available)
			r.WantError(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)), "boom")
			r.WantKstatus(w, kstatus.InProgressStatus)
			r.SetFault(nil)
			r.Must(rig.Reconcile(r, guard, w, rig.Provision))
			r.WantKstatus(w, kstatus.CurrentStatus)
		})
	}
}

func TestReadyIsNeverStoredWithoutAnInputThatTheBaselineLost(t *testing.T) {
	r := rig.New(t)
	r.Admit(rig.Mutating(func(request *admission.Request) {
		request.EditCondition("Provisioned", func(map[string]any) bool { return false })
	}))
	w := rig.Create(r, &v1.Widget{})
	versions := r.Versions(w)
	r.WantError(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		w.Status.Count = 7
		return rig.Mark(ctx, w)
	})), "did not keep the condition Provisioned")
	r.Equal("the other edit", rig.Stored(r, w).Status.Count, int64(7))
	for _, version := range versions() {
		r.Equal("Ready in "+rig.Brief(version), conditions.IsTrue(version, "Ready"), false)
	}
}
