package conditionstest_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/conditions/conditionstest"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/fields/shapes"
)

// oneObject answers every read with the same object.
type oneObject struct {
	client.Reader
	stored client.Object
}

func (r oneObject) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	fields.Replace(into, r.stored)
	return nil
}

func TestOwnConditionTypesAreChecked(t *testing.T) {
	for _, shape := range shapes.All() {
		t.Run(shape.Name, func(t *testing.T) {
			stored, obj := shape.New().(client.Object), shape.New().(client.Object)
			obj.SetName("w")
			stored.SetGeneration(1)
			conditions.MarkFalse(stored, "Ready", "DiskFull", "no space")
			fields.Of(stored).SetObserved(stored, 1)

			notReady := conditionstest.False("Ready")
			conditionstest.Wait(t.Context(), t, oneObject{stored: stored}, obj, notReady)
			conditionstest.Assert(t, obj, notReady, conditionstest.Absent("Stalled"))
			if ok, err := notReady.WithReason("DiskFull").WithMessageContaining("space").Match(obj); ok != shape.Words || err != nil {
				t.Errorf("matching the reason and message gave %t, %v", ok, err)
			}
			obj.SetGeneration(2)
			conditionstest.Assert(t, obj, notReady.Stale())
			if report := fmt.Sprint(conditionstest.Check(obj, notReady)); !strings.Contains(report, "it is stale") || !strings.Contains(report, "Ready  False") {
				t.Errorf("the report is %s", report)
			}
		})
	}
}
