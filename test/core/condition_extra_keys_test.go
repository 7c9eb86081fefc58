package core_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/fields/shapes"
	"github.com/statusguard/statusguard/status"
)

func TestKeysThatMetav1LacksSurvive(t *testing.T) {
	o := newOwn[classic](t, ownSchema)
	o.patchStatus(o.raw, `{"conditions":[{"type":"Theirs","status":"True","severity":"Info"},{"type":"Provisioned","status":"False","severity":"Warning"}]}`)
	severities := func() (all []string) {
		o.must(o.client.Get(o.Context(), client.ObjectKeyFromObject(o.obj), o.obj))
		for _, c := range o.obj.Status.Conditions {
			all = append(all, c.Severity+"/"+c.Reason)
		}
		return all
	}
	o.must(o.pass(mark))
	o.equal("severities", severities(), []string{"Info/", "Warning/Created", "/Satisfied"})

	for i, meanwhile := range []func(){func() {}, func() { o.patchStatus(o.raw, `{"phase":"theirs"}`) }} {
		severity := []string{"Error", "Fatal"}[i]
		o.must(o.pass(func(_ context.Context, obj classic) error {
			obj.Status.Conditions[1].Severity = severity
			meanwhile()
			return nil
		}))
		o.equal("severities", severities(), []string{"Info/", severity + "/Created", "/Satisfied"})
	}

	o.must(o.pass(func(_ context.Context, obj classic) error { obj.Status.Conditions[1].Reason = ""; return nil }))
	o.equal("a reason that is optional stays empty", severities()[1], "Fatal/")
}

func TestToleratedErrorLeavesASeverityAlone(t *testing.T) {
	o := newOwn(t, ownSchema, func(o *status.Options[classic]) { o.TolerateErrorsFor = time.Hour })
	o.must(o.pass(mark))
	o.sent()
	o.wantError(o.pass(func(_ context.Context, obj classic) error {
		obj.Status.Conditions[1] = shapes.Classic{Type: "Provisioned", Status: "False", Severity: "Error", Reason: "CloudError"}
		return errBusy
	}), "slow down")
	o.wantSent()
}

func TestAnotherWritersSeverityIsLeftAlone(t *testing.T) {
	all := func(obj classic) {
		for i := range obj.Status.Conditions {
			obj.Status.Conditions[i].Severity = "Ours"
		}
	}
	for name, opt := range map[string]func(*status.Options[classic]){
		"Derive":    func(o *status.Options[classic]) { o.Derive = func(obj classic, _ status.Outcome) { all(obj) } },
		"Secondary": func(o *status.Options[classic]) { o.Secondary = true },
	} {
		t.Run(name, func(t *testing.T) {
			o := newOwn(t, ownSchema, opt)
			o.patchStatus(o.raw, `{"conditions":[{"type":"Theirs","status":"False","severity":"Info"}]}`)
			o.must(o.pass(func(ctx context.Context, obj classic) error {
				if name == "Secondary" {
					all(obj)
				}
				return mark(ctx, obj)
			}))
			o.must(o.client.Get(o.Context(), client.ObjectKeyFromObject(o.obj), o.obj))
			o.equal("their severity", o.obj.Status.Conditions[0].Severity, "Info")
		})
	}
}

func TestNewProbeTimeAloneIsNotWritten(t *testing.T) {
	r := newRig(t)
	guard, u := installVariant(r, conditionSchema(func(s *schemaProps) { s.Properties["lastProbeTime"] = schemaProps{Type: "string"} }))
	r.must(pass(r, guard, u, provision))
	r.sent()
	for i := range 10 {
		r.must(pass(r, guard, u, does(func(_ context.Context, u *unstructured.Unstructured) error {
			u.Object["status"].(map[string]any)["conditions"].([]any)[1].(map[string]any)["lastProbeTime"] = fmt.Sprintf("2026-01-02T03:04:0%dZ", i)
			return nil
		})))
	}
	r.equal("writes: only the one that adds the key", len(r.sent()), 1)
}
