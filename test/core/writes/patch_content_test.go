package writes_test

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
	"github.com/statusguard/statusguard/test/core/rig"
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

func looseVariant(r *rig.Rig, required ...string) (*status.Guard[*loose], *loose, *unstructured.Unstructured) {
	l, u := rig.TypedVariant(r, &loose{}, func(s *rig.SchemaProps) {
		s.Properties["mode"] = r.ParseSchema(`{type: string, enum: [Fast, Slow]}`)
		s.Properties["name"] = r.ParseSchema(`{type: string}`)
		s.Properties["level"] = r.ParseSchema(`{type: integer, minimum: 1}`)
		s.Properties["owner"] = r.ParseSchema(`{type: string, nullable: true}`)
		s.Properties["totals"] = r.ParseSchema(`{type: object, required: [ready], properties: {ready: {type: integer}, kind: {type: string, enum: [A]}}}`)
		s.Required = required
	})
	return rig.NewGuard[*loose](r), l, u
}

func editing(edit func(*loose)) func(context.Context, *loose) error {
	return func(ctx context.Context, l *loose) error {
		edit(l)
		_, err := rig.Provision(ctx, l)
		return err
	}
}

func TestZeroValuesAreSentOnlyWhereTheSchemaNeedsThem(t *testing.T) {
	r := rig.New(t)
	guard, l, u := looseVariant(r, "name", "totals")
	r.Must(rig.Reconcile(r, guard, l, rig.Provision))
	r.WantStored(u, rig.Ready)
	for key, want := range map[string]string{"mode": "absent", "level": "absent", "owner": "absent", "name": `""`, "totals": `{"ready":0}`} {
		r.Equal(key, r.StoredJSON(u, key), want)
	}

	r.Delete(u)
	rig.Create(r, rig.Raw(u.GetKind()))
	r.Sent()
	r.Must(rig.Reconcile(r, guard, l, rig.Provision))
	r.WantSent("PATCH status", "PATCH status") // the guard has learned the schema
}

func TestEnumThatTheReconcileUnsetsIsRemoved(t *testing.T) {
	r := rig.New(t)
	guard, l, u := looseVariant(r)
	r.Must(rig.Reconcile(r, guard, l, rig.Does(editing(func(l *loose) { l.Status.Mode = "Fast" }))))
	r.Must(rig.Reconcile(r, guard, l, rig.Does(editing(func(l *loose) { l.Status.Mode = "" }))))
	r.Equal("mode", r.StoredJSON(u, "mode"), "absent")
}

func TestNullThatTheReconcileSetsIsStoredAndAnotherSurvives(t *testing.T) {
	r := rig.New(t)
	guard, l, u := looseVariant(r)
	owner := "me"
	r.Must(rig.Reconcile(r, guard, l, rig.Does(editing(func(l *loose) { l.Status.Owner = &owner }))))
	r.Must(rig.Reconcile(r, guard, l, rig.Does(editing(func(l *loose) { l.Status.Owner = nil }))))
	r.Equal("owner", r.StoredJSON(u, "owner"), "null")
	r.WantError(rig.Reconcile(r, guard, l, rig.Does(func(context.Context, *loose) error { return rig.ErrBoom })), "boom")
	r.Equal("owner after another write", r.StoredJSON(u, "owner"), "null")
}

func TestKeyIsAddedToAnObjectThatOnlyGoHas(t *testing.T) {
	r := rig.New(t)
	guard, l, u := looseVariant(r)
	r.Must(rig.Reconcile(r, guard, l, rig.Provision))
	r.PatchStatus(u, `{"totals":null}`)
	r.Must(rig.Reconcile(r, guard, l, rig.Does(editing(func(l *loose) {
		l.Status.Totals.Ready = 2
		conditions.MarkTrue(l, "Extra", "Added", "") // beside kept entries, which takes a JSON patch
	}))))
	r.Equal("totals", r.StoredJSON(u, "totals"), `{"ready":2}`)
}

func TestAnotherWritersConditionKeepsItsBytesAndItsManager(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	const entry = `{"lastTransitionTime":"2026-01-02T05:04:05.123+02:00","message":"","reason":"Theirs","status":"True","type":"Foreign"}`
	apply := func(entry string) error {
		u := rig.Raw("Widget")
		u.SetNamespace(w.Namespace)
		u.SetName(w.Name)
		var condition map[string]any
		r.Must(json.Unmarshal([]byte(entry), &condition))
		u.Object["status"] = map[string]any{"conditions": []any{condition}}
		return rig.Admin.Status().Apply(r.Context(), client.ApplyConfigurationFromUnstructured(u), client.FieldOwner("them"))
	}
	r.Must(apply(entry))
	for _, body := range []rig.Function{rig.Returns(rig.ErrBoom), rig.Provision[*v1.Widget], rig.Returns(status.Paused("by hand"))} {
		_ = rig.Reconcile(r, guard, w, body)
		if list := r.StoredJSON(r.Unstructured(w), "conditions"); !strings.Contains(list, entry) {
			r.Fatalf("the conditions are %s", list)
		}
	}
	r.Must(apply(strings.Replace(entry, "05.123", "06.123", 1))) // a conflict, had the guard taken the time
}

func TestZeroValueThatARuleReadsIsSent(t *testing.T) {
	r := rig.New(t)
	s, u := rig.TypedVariant(r, &v1.Strict{}, func(s *rig.SchemaProps) {
		s.Properties["endpoint"] = r.ParseSchema(`{type: string}`)
		s.XValidations = r.ParseSchema(`{x-kubernetes-validations: [{rule: "self.endpoint != 'none'"}]}`).XValidations
	})
	r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Strict](r), s, rig.Provision))
	r.WantStored(u, rig.Ready)
}

func TestZeroValueThatTheReconcileMeansIsNeverLeftOut(t *testing.T) {
	r := rig.New(t)
	c, u := rig.TypedVariant(r, &v1.Counted{}, func(s *rig.SchemaProps) {
		s.Properties["replicas"], s.Properties["healthy"] = r.ParseSchema(`{type: integer}`), r.ParseSchema(`{type: boolean, default: true}`)
		s.XValidations = r.ParseSchema(`{x-kubernetes-validations: [{rule: "!has(self.phase) || self.healthy", fieldPath: .healthy}]}`).XValidations
	})
	guard := rig.NewGuard[*v1.Counted](r)
	report := func(phase string, healthy bool) error {
		return rig.Reconcile(r, guard, c, rig.Does(func(_ context.Context, c *v1.Counted) error {
			c.Status.Phase, c.Status.Healthy = phase, healthy
			return nil
		}))
	}
	r.Must(report("Serving", true))
	r.WantError(report("Serving", false), "status.healthy")
	r.Must(report("", false))
	r.Equal("healthy", r.StoredJSON(u, "healthy"), "false")
}
