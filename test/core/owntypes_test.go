package core_test

import (
	"context"
	"reflect"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields/shapes"
	"github.com/statusguard/statusguard/reentrancy"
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

func TestWithNoStampsAnInputThatIsSetAgainNeverFlickers(t *testing.T) {
	ownSetter := func(_ context.Context, obj classic) error {
		for i := range obj.Status.Conditions {
			if c := &obj.Status.Conditions[i]; c.Type == "Provisioned" {
				c.Status, c.Reason, c.Message = "True", "Created", "it exists"
			}
		}
		return nil
	}
	flushes := func(ctx context.Context, obj classic) error {
		if err := status.Flush(ctx); err != nil {
			return err
		}
		_ = mark(ctx, obj)
		return status.Flush(ctx)
	}
	for name, body := range map[string]func(context.Context, classic) error{"by Mark": mark[classic], "by its own setter": ownSetter, "between flushes": flushes} {
		t.Run(name, func(t *testing.T) {
			var reports []status.Report
			o := newOwn(t, ownSchema, reporting[classic](&reports))
			o.must(o.pass(mark))
			o.editSpec(o.raw)
			reports = nil
			o.must(o.pass(body))
			o.want(healthy)
			for _, report := range reports {
				o.equal("input", conditions.Get(report.Object, "Provisioned").Stored.Status, metav1.ConditionTrue)
				o.equal("its message", conditions.Get(report.Object, "Provisioned").Stored.Message, "it exists")
			}
			o.equal("generation", o.storedJSON(o.raw, "observedGeneration"), "2")
		})
	}
}

func TestWithNoStampsOnlyTheBodysMarkProvesAnInput(t *testing.T) {
	for name, body := range map[string]func(own[classic], context.Context, classic) error{
		"it reads the object again": func(o own[classic], ctx context.Context, obj classic) error {
			return o.client.Get(ctx, client.ObjectKeyFromObject(obj), obj)
		},
		"it writes the status itself": func(o own[classic], ctx context.Context, obj classic) error {
			return o.client.Status().Update(ctx, obj)
		},
		"it flushes": func(_ own[classic], ctx context.Context, _ classic) error { return status.Flush(ctx) },
		"another writer comes first": func(o own[classic], _ context.Context, _ classic) error {
			o.patchStatus(o.raw, `{"phase":"theirs"}`)
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOwn[classic](t, ownSchema)
			o.must(o.pass(mark))
			o.editSpec(o.raw)
			result, err := passIn(o.Context(), o.guard, o.obj, does(func(ctx context.Context, obj classic) error { return body(o, ctx, obj) }))
			o.must(err)
			o.want(unproven)
			o.equal("result", result, reconcile.Result{RequeueAfter: time.Second})
		})
	}
}

func TestWithNoStampsAWaitLeavesTheInputsAsTheyAre(t *testing.T) {
	o := newOwn[classic](t, ownSchema)
	o.must(o.pass(mark))
	o.editSpec(o.raw)
	wait := func() {
		o.must(o.pass(func(_ context.Context, obj classic) error {
			o.equal("what the body finds", statuses(obj)[len(statuses(obj))-4:], "True")
			return status.Waiting("Soon", "", 0)
		}))
	}
	wait()
	o.wantAtRest(o.raw, wait)
	o.want("Ready=False Provisioned=True Reconciling=True")
	o.equal("message", conditions.Get(stored(o.rig, o.raw), "Provisioned").Stored.Message, "it exists")
	o.equal("what a reader sees", conditions.StatusOf(stored(o.rig, o.raw), "Provisioned"), metav1.ConditionUnknown)
}

func TestWithNoStampsAFailureOfAnEarlierSpecIsCleared(t *testing.T) {
	o := newOwn(t, ownSchema, func(o *status.Options[classic]) { o.FailureCondition = "Degraded" })
	o.must(o.pass(mark))
	o.wantError(o.pass(func(context.Context, classic) error { return errBoom }), "boom")
	o.editSpec(o.raw)
	o.must(o.pass(mark))
	o.want(healthy)
}

func TestWithNoStampsAnOperationKeepsItsResult(t *testing.T) {
	o := newOwn(t, ownSchema, func(o *status.Options[classic]) {
		o.Conditions = conditions.NewSet("Ready", conditions.Negative("Busy"))
	})
	operation, err := reentrancy.New(o.client, reentrancy.Options[classic, int]{
		Key: "example.com/work", Condition: "Busy",
		Needed: func(_ context.Context, obj classic) (int, bool, error) { return 1, obj.Status.Phase == "", nil },
		Do:     func(context.Context, classic, reentrancy.Marker[int]) error { return nil },
		Done:   func(context.Context, classic, reentrancy.Marker[int]) (bool, error) { return true, nil },
		Record: func(_ context.Context, obj classic, _ reentrancy.Outcome[int]) error {
			obj.Status.Phase = "Done"
			return nil
		},
	})
	o.must(err)
	for range 2 {
		o.must(pass(o.rig, o.guard, o.obj, operation.Wrap(does(idle[classic]))))
		o.wantStored(o.raw, "Ready=True/Satisfied@0 Busy=False/Completed@0")
		o.editSpec(o.raw)
	}
}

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
	o.equal("the log says what to do", strings.Contains(log.String(), "Options.DisableKstatus"), true)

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
	o.wantError(o.pass(func(context.Context, classic) error { return errBoom }), "boom", `Unsupported value: "ReconcileFailed"`)
	o.want("Ready=False Provisioned=True")
}
