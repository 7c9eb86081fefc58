package core_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// loose has status fields with no omitempty, as older operators do.
type loose struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Status            struct {
		v1.BareStatus `json:",inline"`
		Mode          string  `json:"mode"`
		Name          string  `json:"name"`
		Level         int     `json:"level"`
		Owner         *string `json:"owner"`
		Totals        struct {
			Ready int    `json:"ready"`
			Kind  string `json:"kind"`
		} `json:"totals"`
	} `json:"status"`
}

func (l *loose) DeepCopyObject() runtime.Object {
	out := *l
	l.DeepCopyInto(&out.ObjectMeta)
	l.Status.DeepCopyInto(&out.Status.BareStatus)
	return &out // nobody edits what Owner points to
}

func looseVariant(r *rig, required ...string) (*status.Guard[*loose], *loose, *unstructured.Unstructured) {
	l, u := typedVariant(r, &loose{}, func(s *schemaProps) {
		s.Properties["mode"] = r.parseSchema(`{type: string, enum: [Fast, Slow]}`)
		s.Properties["name"] = r.parseSchema(`{type: string}`)
		s.Properties["level"] = r.parseSchema(`{type: integer, minimum: 1}`)
		s.Properties["owner"] = r.parseSchema(`{type: string, nullable: true}`)
		s.Properties["totals"] = r.parseSchema(`{type: object, required: [ready], properties: {ready: {type: integer}, kind: {type: string, enum: [A]}}}`)
		s.Required = required
	})
	return newGuard[*loose](r), l, u
}

func editing(edit func(*loose)) func(context.Context, *loose) error {
	return func(ctx context.Context, l *loose) error {
		edit(l)
		_, err := provision(ctx, l)
		return err
	}
}

func TestZeroValuesAreSentOnlyWhereTheSchemaNeedsThem(t *testing.T) {
	r := newRig(t)
	guard, l, u := looseVariant(r, "name", "totals")
	r.must(pass(r, guard, l, provision))
	r.wantStored(u, ready)
	for key, want := range map[string]string{"mode": "absent", "level": "absent", "owner": "absent", "name": `""`, "totals": `{"ready":0}`} {
		r.equal(key, r.storedJSON(u, key), want)
	}

	r.delete(u)
	create(r, raw(u.GetKind()))
	r.sent()
	r.must(pass(r, guard, l, provision))
	r.wantSent("PATCH status", "PATCH status") // the guard has learned the schema
}

func TestEnumThatThePassUnsetsIsRemoved(t *testing.T) {
	r := newRig(t)
	guard, l, u := looseVariant(r)
	r.must(pass(r, guard, l, does(editing(func(l *loose) { l.Status.Mode = "Fast" }))))
	r.must(pass(r, guard, l, does(editing(func(l *loose) { l.Status.Mode = "" }))))
	r.equal("mode", r.storedJSON(u, "mode"), "absent")
}

func TestNullThatThePassSetsIsStoredAndAnotherSurvives(t *testing.T) {
	r := newRig(t)
	guard, l, u := looseVariant(r)
	owner := "me"
	r.must(pass(r, guard, l, does(editing(func(l *loose) { l.Status.Owner = &owner }))))
	r.must(pass(r, guard, l, does(editing(func(l *loose) { l.Status.Owner = nil }))))
	r.equal("owner", r.storedJSON(u, "owner"), "null")
	r.wantError(pass(r, guard, l, does(func(context.Context, *loose) error { return errBoom })), "boom")
	r.equal("owner after another write", r.storedJSON(u, "owner"), "null")
}

func TestKeyIsAddedToAnObjectThatOnlyGoHas(t *testing.T) {
	r := newRig(t)
	guard, l, u := looseVariant(r)
	r.must(pass(r, guard, l, provision))
	r.patchStatus(u, `{"totals":null}`)
	r.must(pass(r, guard, l, does(editing(func(l *loose) {
		l.Status.Totals.Ready = 2
		conditions.MarkTrue(l, "Extra", "Added", "") // beside kept entries, which takes a JSON patch
	}))))
	r.equal("totals", r.storedJSON(u, "totals"), `{"ready":2}`)
}

func TestAnotherWritersConditionKeepsItsBytesAndItsManager(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	const entry = `{"lastTransitionTime":"2026-01-02T05:04:05.123+02:00","message":"","reason":"Theirs","status":"True","type":"Foreign"}`
	apply := func(entry string) error {
		u := raw("Widget")
		u.SetNamespace(w.Namespace)
		u.SetName(w.Name)
		var condition map[string]any
		r.must(json.Unmarshal([]byte(entry), &condition))
		u.Object["status"] = map[string]any{"conditions": []any{condition}}
		return admin.Status().Apply(r.Context(), client.ApplyConfigurationFromUnstructured(u), client.FieldOwner("them"))
	}
	r.must(apply(entry))
	for _, body := range []body{returns(errBoom), provision[*v1.Widget], returns(status.Paused("by hand"))} {
		_ = pass(r, guard, w, body)
		if list := r.storedJSON(r.unstructured(w), "conditions"); !strings.Contains(list, entry) {
			r.Fatalf("the conditions are %s", list)
		}
	}
	r.must(apply(strings.Replace(entry, "05.123", "06.123", 1))) // a conflict, had the guard taken the time
}

func TestZeroValueThatARuleReadsIsSent(t *testing.T) {
	r := newRig(t)
	s, u := typedVariant(r, &v1.Strict{}, func(s *schemaProps) {
		s.Properties["endpoint"] = r.parseSchema(`{type: string}`)
		s.XValidations = r.parseSchema(`{x-kubernetes-validations: [{rule: "self.endpoint != 'none'"}]}`).XValidations
	})
	r.must(pass(r, newGuard[*v1.Strict](r), s, provision))
	r.wantStored(u, ready)
}

func TestZeroValueThatThePassMeansIsNeverLeftOut(t *testing.T) {
	r := newRig(t)
	c, u := typedVariant(r, &v1.Counted{}, func(s *schemaProps) {
		s.Properties["replicas"], s.Properties["healthy"] = r.parseSchema(`{type: integer}`), r.parseSchema(`{type: boolean, default: true}`)
		s.XValidations = r.parseSchema(`{x-kubernetes-validations: [{rule: "!has(self.phase) || self.healthy", fieldPath: .healthy}]}`).XValidations
	})
	guard := newGuard[*v1.Counted](r)
	report := func(phase string, healthy bool) error {
		return pass(r, guard, c, does(func(_ context.Context, c *v1.Counted) error {
			c.Status.Phase, c.Status.Healthy = phase, healthy
			return nil
		}))
	}
	r.must(report("Serving", true))
	r.wantError(report("Serving", false), "status.healthy")
	r.must(report("", false))
	r.equal("healthy", r.storedJSON(u, "healthy"), "false")
}
