package kinds_test

import (
	"context"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields/shapes"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/core/rig"
)

const (
	healthy  = "Ready=True Provisioned=True"
	unproven = "Ready=Unknown Provisioned=Unknown Reconciling=True"
)

func guardShape[T client.Object](t *testing.T, name string) {
	t.Run(name, func(t *testing.T) {
		o := rig.NewOwn[T](t, rig.OwnSchema)
		o.Must(o.Reconcile(func(ctx context.Context, obj T) error { o.Want(unproven); return rig.Mark(ctx, obj) }))
		o.Want(healthy)
		o.Sent()
		o.Must(o.Reconcile(rig.Mark))
		o.Must(o.Reconcile(rig.Idle))
		o.WantSent()

		o.WantError(o.Reconcile(func(context.Context, T) error { return rig.ErrBoom }), "boom")
		o.Want("Ready=False Provisioned=True Reconciling=True")
		o.WantAtRest(o.Raw, func() { o.WantError(o.Reconcile(func(context.Context, T) error { return rig.ErrBoom }), "boom") })

		o.EditSpec(o.Raw)
		for range 2 {
			o.Must(o.Reconcile(rig.Idle))
			o.Equal("Ready when nothing is marked", conditions.StatusOf(rig.Stored(o.Rig, o.Raw), "Ready"), metav1.ConditionUnknown)
		}
		o.Must(o.Reconcile(rig.Mark))
		o.Want(healthy)
		o.Equal("what a reader sees", conditions.IsTrue(rig.Stored(o.Rig, o.Raw), "Ready"), true)
	})
}

type (
	definedCondition metav1.Condition
	timeByPointer    struct {
		shapes.Bare
		At    *metav1.Time `json:"lastTransitionTime,omitempty"`
		Stamp int64        `json:"observedGeneration,omitempty"`
	}
)

func TestGuardWorksOnAKindsOwnConditionType(t *testing.T) {
	guardShape[rig.Classic](t, "named strings, a time and no stamp")
	guardShape[*shapes.Kind[[]*shapes.Classic]](t, "a list of pointers")
	guardShape[*shapes.Kind[[]definedCondition]](t, "defined as metav1.Condition")
	guardShape[*shapes.Kind[[]timeByPointer]](t, "a time by pointer, and no words")
	guardShape[*shapes.Kind[[]shapes.Bare]](t, "only a type and a status")
	guardShape[*shapes.Converting](t, "accessors that drop stamps")
}

func TestSchemaWhoseTypeIsAnEnum(t *testing.T) {
	o := rig.NewOwn[rig.Classic](t, func(s *rig.SchemaProps) {
		rig.OwnSchema(s)
		s.Properties["conditions"].Items.Schema.Properties["type"] = rig.SchemaProps{
			Type: "string", Enum: []apiextensionsv1.JSON{{Raw: []byte(`"Ready"`)}, {Raw: []byte(`"Provisioned"`)}},
		}
	})
	ctx, log := o.Logged()
	_, err := rig.ReconcileIn(ctx, o.Guard, o.Object, rig.Does(func(context.Context, rig.Classic) error {
		o.Want("Ready=Unknown Provisioned=Unknown")
		return reconcile.TerminalError(rig.ErrBoom)
	}))
	o.Equal("error", err.Error(), "terminal error: boom")
	o.Want("Ready=False Provisioned=Unknown")
	o.Equal("the log says what to do", strings.Contains(log.String(), "crdcheck says what to change"), true)

	o.Must(o.Reconcile(rig.Mark))
	paused := func() { o.Must(o.Reconcile(func(context.Context, rig.Classic) error { return status.Paused("") })) }
	paused()
	o.Sent()
	paused()
	o.WantSent()
	o.Want(healthy)

	o.WantError(o.Reconcile(func(_ context.Context, obj rig.Classic) error { conditions.MarkTrue(obj, "Other", "X", ""); return nil }), `Unsupported value: "Other"`)
	o.WantStored(o.Raw, "Ready=False/StatusRejected@0 Provisioned=True/Created@0")
}

func TestFailureShowsInASchemaWhoseReasonIsAnEnum(t *testing.T) {
	o := rig.NewOwn[rig.Classic](t, func(s *rig.SchemaProps) {
		rig.OwnSchema(s)
		s.Properties["conditions"].Items.Schema.Properties["reason"] = rig.SchemaProps{
			Type: "string", Enum: []apiextensionsv1.JSON{{Raw: []byte(`"Satisfied"`)}, {Raw: []byte(`"Created"`)}},
		}
	})
	o.Must(o.Reconcile(rig.Mark))
	o.Want(healthy)
	o.WantError(o.Reconcile(func(context.Context, rig.Classic) error { return rig.ErrBoom }), "boom")
	o.WantMessage(o.Raw, "Ready", "boom")
	o.Want("Ready=False Provisioned=True Reconciling=True")
}

func TestOwnTypeKeepsItsStatusAndReasonIfTheCRDTakesThem(t *testing.T) {
	lax := func(s *rig.SchemaProps) {
		rig.OwnSchema(s)
		item := s.Properties["conditions"].Items.Schema
		item.Properties["status"], item.Properties["reason"] = rig.SchemaProps{Type: "string"}, rig.SchemaProps{Type: "string"}
	}
	for want, schema := range map[string]func(*rig.SchemaProps){"Mode=Partly/two words@0": lax, "Mode=Unknown/TwoWords@0": rig.OwnSchema} {
		t.Run(want, func(t *testing.T) {
			o := rig.NewOwn[rig.Classic](t, schema)
			o.Must(o.Reconcile(func(ctx context.Context, obj rig.Classic) error {
				obj.Status.Conditions = append(obj.Status.Conditions, shapes.Classic{Type: "Mode", Status: "Partly", Reason: "two words"})
				return rig.Mark(ctx, obj)
			}))
			o.WantStored(o.Raw, "Ready=True/Satisfied@0 Provisioned=True/Created@0 "+want)
		})
	}
}
