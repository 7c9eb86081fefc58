package core_test

import (
	"context"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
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
