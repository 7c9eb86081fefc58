package core_test

import (
	"context"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func TestTopLevelGenerationDoesNotVouchForAnInputWithNoStamp(t *testing.T) {
	type object = *unstructured.Unstructured
	for name, c := range map[string]struct {
		first   error
		restart bool
	}{
		"after a success":               {nil, false},
		"after a success and a restart": {nil, true},
		"after a wait":                  {status.Waiting("Starting", "", 0), true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			guard, u := installVariant(r, conditionSchema(func(s *schemaProps) { delete(s.Properties, "observedGeneration") }))
			r.must(pass(r, guard, u, does(func(ctx context.Context, u object) error { _, _ = provision(ctx, u); return c.first })))
			r.editSpec(u)
			if c.restart {
				guard = newGuard(r, func(o *status.Options[object]) { o.GroupVersionKind = u.GroupVersionKind() })
			}
			r.must(pass(r, guard, u, fails[object](nil)))
			r.wantStored(u, "Ready=Unknown/Stale@0 Provisioned=Unknown/Stale@0 Reconciling=True/Stale@0")
			r.equal("top-level generation", r.storedJSON(u, "observedGeneration"), "2")
			r.sent()
			r.must(pass(r, guard, u, fails[object](nil)))
			r.wantSent()

			r.editSpec(u)
			r.must(pass(r, guard, u, provision))
			r.equal("Ready once the input is marked", conditions.IsTrue(stored(r, u), "Ready"), true)
		})
	}
}

func TestReadingTheObjectAgainDoesNotFreshenAnInputWithNoStamp(t *testing.T) {
	r := newRig(t)
	p, u := typedVariant(r, &v1.Plain{}, conditionSchema(func(s *schemaProps) { delete(s.Properties, "observedGeneration") }))
	guard := newGuard[*v1.Plain](r)
	setsByHand := does(func(_ context.Context, p *v1.Plain) error {
		meta.SetStatusCondition(&p.Status.Conditions, metav1.Condition{Type: "Provisioned", Status: metav1.ConditionTrue, Reason: "Created"})
		return nil
	})
	for range 2 {
		r.editSpec(u)
		r.must(pass(r, guard, p, setsByHand))
		r.equal("Ready with an input that is set in place", conditions.IsTrue(stored(r, u), "Ready"), true)
	}
	r.editSpec(u)
	r.must(pass(r, guard, p, does(func(ctx context.Context, p *v1.Plain) error {
		return r.client.Get(ctx, client.ObjectKeyFromObject(p), p)
	})))
	r.wantStored(u, "Ready=Unknown/Stale@0 Provisioned=Unknown/Stale@0 Reconciling=True/Stale@0")
}

func TestStampsThatAreDroppedFromNowOnLeaveNoFreshLookingInput(t *testing.T) {
	r := newRig(t)
	dropping := r.admit(mutating(func(request *admission.Request) {
		request.EditCondition("*", func(c map[string]any) bool { delete(c, "observedGeneration"); return true })
	}))
	dropping.Store(false)
	guard, w := readyWidget(r)
	dropping.Store(true)
	r.editSpec(w)
	r.must(pass(r, guard, w, returns(nil)))
	r.wantStored(w, "Ready=Unknown/Stale@0 Provisioned=Unknown/Stale@0 Reconciling=True/Stale@0")
}
