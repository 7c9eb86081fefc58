package kinds_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/fields/shapes"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestKeysThatMetav1LacksSurvive(t *testing.T) {
	o := rig.NewOwn[rig.Classic](t, rig.OwnSchema)
	o.PatchStatus(o.Raw, `{"conditions":[{"type":"Theirs","status":"True","severity":"Info"},{"type":"Provisioned","status":"False","severity":"Warning"}]}`)
	severities := func() (all []string) {
		o.Must(o.Client.Get(o.Context(), client.ObjectKeyFromObject(o.Object), o.Object))
		for _, c := range o.Object.Status.Conditions {
			all = append(all, c.Severity+"/"+c.Reason)
		}
		return all
	}
	o.Must(o.Reconcile(rig.Mark))
	o.Equal("severities", severities(), []string{"Info/", "Warning/Created", "/Satisfied"})

	for i, meanwhile := range []func(){func() {}, func() { o.PatchStatus(o.Raw, `{"phase":"theirs"}`) }} {
		severity := []string{"Error", "Fatal"}[i]
		o.Must(o.Reconcile(func(_ context.Context, obj rig.Classic) error {
			obj.Status.Conditions[1].Severity = severity
			meanwhile()
			return nil
		}))
		o.Equal("severities", severities(), []string{"Info/", severity + "/Created", "/Satisfied"})
	}

	o.Must(o.Reconcile(func(_ context.Context, obj rig.Classic) error { obj.Status.Conditions[1].Reason = ""; return nil }))
	o.Equal("a reason that is optional stays empty", severities()[1], "Fatal/")
}

func TestToleratedErrorLeavesASeverityAlone(t *testing.T) {
	o := rig.NewOwn(t, rig.OwnSchema, func(o *status.Options[rig.Classic]) { o.TolerateErrorsFor = time.Hour })
	o.Must(o.Reconcile(rig.Mark))
	o.Sent()
	o.WantError(o.Reconcile(func(_ context.Context, obj rig.Classic) error {
		obj.Status.Conditions[1] = shapes.Classic{Type: "Provisioned", Status: "False", Severity: "Error", Reason: "CloudError"}
		return rig.ErrBusy
	}), "slow down")
	o.WantSent()
}

func TestAnotherWritersSeverityIsLeftAlone(t *testing.T) {
	all := func(obj rig.Classic) {
		for i := range obj.Status.Conditions {
			obj.Status.Conditions[i].Severity = "Ours"
		}
	}
	for name, opt := range map[string]func(*status.Options[rig.Classic]){
		"Derive":    func(o *status.Options[rig.Classic]) { o.Derive = func(obj rig.Classic, _ status.Outcome) { all(obj) } },
		"Secondary": func(o *status.Options[rig.Classic]) { o.Secondary = true },
	} {
		t.Run(name, func(t *testing.T) {
			o := rig.NewOwn(t, rig.OwnSchema, opt)
			o.PatchStatus(o.Raw, `{"conditions":[{"type":"Theirs","status":"False","severity":"Info"}]}`)
			o.Must(o.Reconcile(func(ctx context.Context, obj rig.Classic) error {
				if name == "Secondary" {
					all(obj)
				}
				return rig.Mark(ctx, obj)
			}))
			o.Must(o.Client.Get(o.Context(), client.ObjectKeyFromObject(o.Object), o.Object))
			o.Equal("their severity", o.Object.Status.Conditions[0].Severity, "Info")
		})
	}
}

func TestNewProbeTimeAloneIsNotWritten(t *testing.T) {
	r := rig.New(t)
	guard, u := rig.InstallVariant(r, rig.ConditionSchema(func(s *rig.SchemaProps) { s.Properties["lastProbeTime"] = rig.SchemaProps{Type: "string"} }))
	r.Must(rig.Reconcile(r, guard, u, rig.Provision))
	r.Sent()
	for i := range 10 {
		r.Must(rig.Reconcile(r, guard, u, rig.Does(func(_ context.Context, u *unstructured.Unstructured) error {
			u.Object["status"].(map[string]any)["conditions"].([]any)[1].(map[string]any)["lastProbeTime"] = fmt.Sprintf("2026-01-02T03:04:0%dZ", i)
			return nil
		})))
	}
	r.Equal("writes: only the one that adds the key", len(r.Sent()), 1)
}
