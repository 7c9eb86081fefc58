package core_test

import (
	"context"
	"reflect"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields/shapes"
	"github.com/statusguard/statusguard/status"
)

type classic = *shapes.Kind[[]shapes.Classic]

// ownSchema is that of a condition type with optional keys of its own.
var ownSchema = conditionSchema(func(s *schemaProps) {
	s.Required = []string{"type", "status"}
	s.Properties["severity"], s.Properties["lastUpdateTime"] = schemaProps{Type: "string"}, schemaProps{Type: "string"}
})

func statuses(obj client.Object) string {
	var parts []string
	for _, c := range conditions.List(obj) {
		parts = append(parts, c.Type+"="+string(c.Status))
	}
	return strings.Join(parts, " ")
}

// own is an object of a kind with its own condition type.
type own[T client.Object] struct {
	*rig
	guard *status.Guard[T]
	obj   T
	raw   untyped
}

func newOwn[T client.Object](t *testing.T, schema func(*schemaProps), edits ...func(*status.Options[T])) own[T] {
	r := newRig(t)
	obj, u := typedVariant(r, reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T), schema)
	return own[T]{r, newGuard(r, edits...), obj, u}
}

func (o own[T]) pass(f func(context.Context, T) error) error {
	return pass(o.rig, o.guard, o.obj, does(f))
}

func (o own[T]) want(want string) {
	o.Helper()
	o.equal("stored conditions", statuses(stored(o.rig, o.raw)), want)
}

func mark[T client.Object](ctx context.Context, obj T) error {
	_, err := provision(ctx, obj)
	return err
}

func idle[T client.Object](context.Context, T) error { return nil }

const (
	healthy  = "Ready=True Provisioned=True"
	unproven = "Ready=Unknown Provisioned=Unknown Reconciling=True"
)

func guardShape[T client.Object](t *testing.T, name string) {
	t.Run(name, func(t *testing.T) {
		o := newOwn[T](t, ownSchema)
		o.must(o.pass(func(ctx context.Context, obj T) error { o.want(unproven); return mark(ctx, obj) }))
		o.want(healthy)
		o.sent()
		o.must(o.pass(mark))
		o.must(o.pass(idle))
		o.wantSent()

		o.wantError(o.pass(func(context.Context, T) error { return errBoom }), "boom")
		o.want("Ready=False Provisioned=True Reconciling=True")
		o.wantAtRest(o.raw, func() { o.wantError(o.pass(func(context.Context, T) error { return errBoom }), "boom") })

		o.editSpec(o.raw)
		for range 2 {
			o.must(o.pass(idle))
			o.equal("Ready when nothing is marked", conditions.StatusOf(stored(o.rig, o.raw), "Ready"), metav1.ConditionUnknown)
		}
		o.must(o.pass(mark))
		o.want(healthy)
		o.equal("what a reader sees", conditions.IsTrue(stored(o.rig, o.raw), "Ready"), true)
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
	guardShape[classic](t, "named strings, a time and no stamp")
	guardShape[*shapes.Kind[[]*shapes.Classic]](t, "a list of pointers")
	guardShape[*shapes.Kind[[]definedCondition]](t, "defined as metav1.Condition")
	guardShape[*shapes.Kind[[]timeByPointer]](t, "a time by pointer, and no words")
	guardShape[*shapes.Kind[[]shapes.Bare]](t, "only a type and a status")
	guardShape[*shapes.Converting](t, "accessors that drop stamps")
}

func TestSchemaWhoseTypeIsAnEnum(t *testing.T) {
	o := newOwn[classic](t, func(s *schemaProps) {
		ownSchema(s)
		s.Properties["conditions"].Items.Schema.Properties["type"] = schemaProps{
			Type: "string", Enum: []apiextensionsv1.JSON{{Raw: []byte(`"Ready"`)}, {Raw: []byte(`"Provisioned"`)}},
		}
	})
	ctx, log := o.logged()
	_, err := passIn(ctx, o.guard, o.obj, does(func(context.Context, classic) error {
		o.want("Ready=Unknown Provisioned=Unknown")
		return reconcile.TerminalError(errBoom)
	}))
	o.equal("error", err.Error(), "terminal error: boom")
	o.want("Ready=False Provisioned=Unknown")
	o.equal("the log says what to do", strings.Contains(log.String(), "crdcheck says what to change"), true)

	o.must(o.pass(mark))
	paused := func() { o.must(o.pass(func(context.Context, classic) error { return status.Paused("") })) }
	paused()
	o.sent()
	paused()
	o.wantSent()
	o.want(healthy)

	o.wantError(o.pass(func(_ context.Context, obj classic) error { conditions.MarkTrue(obj, "Other", "X", ""); return nil }), `Unsupported value: "Other"`)
	o.wantStored(o.raw, "Ready=False/StatusRejected@0 Provisioned=True/Created@0")
}

func TestFailureShowsInASchemaWhoseReasonIsAnEnum(t *testing.T) {
	o := newOwn[classic](t, func(s *schemaProps) {
		ownSchema(s)
		s.Properties["conditions"].Items.Schema.Properties["reason"] = schemaProps{
			Type: "string", Enum: []apiextensionsv1.JSON{{Raw: []byte(`"Satisfied"`)}, {Raw: []byte(`"Created"`)}},
		}
	})
	o.must(o.pass(mark))
	o.want(healthy)
	o.wantError(o.pass(func(context.Context, classic) error { return errBoom }), "boom")
	o.wantMessage(o.raw, "Ready", "boom")
	o.want("Ready=False Provisioned=True Reconciling=True")
}
