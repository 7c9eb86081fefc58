package core_test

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
)

// This file is about servers that refuse a part of a status.

func restricting(t *testing.T, key, schema string) func(*schemaProps) {
	return conditionSchema(func(s *schemaProps) { s.Properties[key] = (&rig{T: t}).parseSchema(schema) })
}

func TestGuardUsesReasonsThatTheSchemaAllows(t *testing.T) {
	o := newOwn[*v1.Widget](t, restricting(t, "reason", "{type: string, enum: [Broken, Creating, Created]}"))
	o.must(o.pass(func(ctx context.Context, w *v1.Widget) error {
		o.wantStored(o.raw, "Ready=Unknown/Creating@1 Provisioned=Unknown/Creating@1 Reconciling=True/Creating@1")
		return mark(ctx, w)
	}))
	o.wantStored(o.raw, "Ready=True/Created@1 Provisioned=True/Created@1")
	o.sent()
	o.must(o.pass(mark))
	o.wantSent()

	o.equal("terminal", isTerminal(o.pass(func(context.Context, *v1.Widget) error { return reconcile.TerminalError(errBoom) })), true)
	o.wantStored(o.raw, "Ready=False/Broken@1 Provisioned=True/Created@1 Stalled=True/Broken@1")
	o.wantMessage(o.raw, "Ready", "boom")

	o.wantError(o.pass(func(_ context.Context, w *v1.Widget) error {
		conditions.MarkFalse(w, "Provisioned", "Gone", "")
		return nil
	}), `Unsupported value: "Gone"`)
	o.wantStored(o.raw, "Ready=False/Broken@1 Provisioned=False/Creating@1 Reconciling=True/Broken@1")
}

func TestRefusalCostsOnlyWhatWasRefused(t *testing.T) {
	denying := func(message string) func(*rig) {
		return func(r *rig) {
			r.admit(func(request *admission.Request) *metav1.Status {
				if phase, _, _ := unstructured.NestedString(request.Object.Object, "status", "phase"); phase != "" {
					return admission.Deny(http.StatusForbidden, metav1.StatusReasonForbidden, message)
				}
				return nil
			})
		}
	}
	unchanged := func(*schemaProps) {}
	for name, c := range map[string]struct {
		schema  func(*schemaProps)
		webhook func(*rig)
		// reason is Ready's, and phase says whether that edit is stored too.
		reason string
		phase  bool
	}{
		"a long message":         {restricting(t, "message", "{type: string, maxLength: 64}"), nil, status.ReasonFailed, true},
		"a long reason":          {restricting(t, "reason", "{type: string, maxLength: 10}"), nil, "Failed", true},
		"the guard's extra type": {restricting(t, "type", "{type: string, pattern: '^(Ready|Provisioned)$'}"), nil, status.ReasonFailed, true},
		"too many conditions": {func(s *schemaProps) {
			list := s.Properties["conditions"]
			list.MaxItems = new(int64(2))
			s.Properties["conditions"] = list
		}, nil, status.ReasonFailed, true},
		"every condition": {conditionSchema(requireUpdateTime), nil, "", true},
		"a field":         {func(s *schemaProps) { s.Properties["phase"] = schemaProps{Type: "string", Pattern: "^Good$"} }, nil, status.ReasonStatusRejected, false},
		"a rule that mentions the ID too": {func(s *schemaProps) {
			s.XValidations = apiextensionsv1.ValidationRules{{Rule: "!has(self.phase) || has(self.count) && self.count > 100"}}
		}, nil, status.ReasonStatusRejected, false},
		"a path in a webhook's text": {unchanged, denying("status.phase is not yours"), status.ReasonStatusRejected, false},
		"a word in a webhook's text": {unchanged, denying("no such phase"), status.ReasonStatusRejected, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			if c.webhook != nil {
				c.webhook(r)
			}
			guard, u := installVariant(r, c.schema)
			made := int64(0)
			for range 3 {
				r.wantError(pass(r, guard, u, does(func(_ context.Context, u *unstructured.Unstructured) error {
					if count, _, _ := unstructured.NestedInt64(u.Object, "status", "count"); count == 0 {
						made++
						r.must(unstructured.SetNestedField(u.Object, made, "status", "count"))
					}
					r.must(unstructured.SetNestedField(u.Object, "Attaching", "status", "phase"))
					return errors.New(strings.Repeat("bad gateway ", 100))
				})), "bad gateway")
			}
			r.equal("volumes, the stored ID, Ready's reason, and whether the phase is stored",
				[]any{made, r.storedJSON(u, "count"), conditions.Get(stored(r, u), "Ready").Stored.Reason, r.storedJSON(u, "phase") != "absent"},
				[]any{int64(1), "1", c.reason, c.phase})
		})
	}
}

func TestRefusedListItemLeavesItsStoredFormAndTheOthers(t *testing.T) {
	r := newRig(t)
	guard, u := installVariant(r, func(s *schemaProps) {
		s.Properties["volumes"] = r.parseSchema(`{type: array, items: {type: object, required: [id, state],
			properties: {id: {type: string}, size: {type: integer}, state: {type: string, enum: [Creating, Attached]}}}}`)
	})
	setting := func(volumes ...any) error {
		return pass(r, guard, u, does(func(_ context.Context, u *unstructured.Unstructured) error {
			return unstructured.SetNestedSlice(u.Object, volumes, "status", "volumes")
		}))
	}
	volume := func(id string, size int64, state string) any {
		return map[string]any{"id": id, "size": size, "state": state}
	}
	r.must(setting(volume("a", 1, "Attached")))
	r.wantError(setting(volume("a", 2, "Resizing"), volume("b", 1, "Creating")), "Resizing")
	r.equal("volumes", r.storedJSON(u, "volumes"), `[{"id":"a","size":1,"state":"Attached"},{"id":"b","size":1,"state":"Creating"}]`)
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
	for name, hinder := range map[string]func(*rig, *v1.Widget){
		"a busy writer":      (*rig).heartbeat,
		"no extra condition": func(r *rig, _ *v1.Widget) { r.admit(refusing(extra)) },
		"no room at all": func(r *rig, _ *v1.Widget) {
			r.admit(refusing(func(u *unstructured.Unstructured) bool {
				return extra(u) || conditions.Get(u, "Available").Stored.Message != ""
			}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			available := func(o *options) { o.Conditions = conditions.NewSet("Available", conditions.Positive("Provisioned")) }
			_, w := readyWidget(r, available)
			hinder(r, w)
			guard := newGuard(r, available)
			r.wantError(pass(r, guard, w, returns(errBoom)), "boom")
			r.wantKstatus(w, kstatus.InProgressStatus)
			r.setFault(nil)
			r.must(pass(r, guard, w, provision))
			r.wantKstatus(w, kstatus.CurrentStatus)
		})
	}
}

func TestReadyIsNeverStoredWithoutAnInputThatTheBaselineLost(t *testing.T) {
	r := newRig(t)
	r.admit(mutating(func(request *admission.Request) {
		request.EditCondition("Provisioned", func(map[string]any) bool { return false })
	}))
	w := create(r, &v1.Widget{})
	versions := r.versions(w)
	r.wantError(pass(r, newGuard[*v1.Widget](r), w, does(func(ctx context.Context, w *v1.Widget) error {
		w.Status.Count = 7
		return mark(ctx, w)
	})), "did not keep the condition Provisioned")
	r.equal("the other edit", stored(r, w).Status.Count, int64(7))
	for _, version := range versions() {
		r.equal("Ready in "+brief(version), conditions.IsTrue(version, "Ready"), false)
	}
}
