package rig

import (
	"context"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/reentrancy"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// MarkerKey is the key of Declare's operation.
const MarkerKey = "example.com/replace"

type (
	// Job is the payload of a run.
	Job struct {
		Machine string `json:"machine"`
	}
	// Marker is a run's.
	Marker = reentrancy.Marker[Job]
	// Declaration has the options of an operation.
	Declaration = reentrancy.Options[*v1.Widget, Job]
	// Operation is one on a Widget.
	Operation = reentrancy.Operation[*v1.Widget, Job]
)

// Declare returns an operation that creates one child and records it in status.
func Declare(r *Rig, edits ...func(*Declaration)) *Operation {
	r.Helper()
	d := Declaration{
		Key: MarkerKey, Condition: "Replacing",
		Needed: func(_ context.Context, w *v1.Widget) (Job, bool, error) { return Job{"m1"}, w.Status.Phase == "", nil },
		Do: func(ctx context.Context, w *v1.Widget, m Marker) error {
			child := &v1.Part{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: m.Name("child"), Labels: w.Labels}}
			m.Stamp(child)
			r.Must(controllerutil.SetOwnerReference(w, child, Scheme))
			return client.IgnoreAlreadyExists(r.Client.Create(ctx, child))
		},
		Done: reentrancy.ChildStamped[*v1.Widget, Job](Admin, &v1.PartList{}),
		Record: func(_ context.Context, w *v1.Widget, o reentrancy.Outcome[Job]) error {
			w.Status.Phase = string(o.State) + " " + o.Marker.Payload.Machine
			return nil
		},
	}
	for _, edit := range edits {
		edit(&d)
	}
	op, err := reentrancy.New(r.Client, d)
	r.Must(err)
	return op
}

// Stuck makes an operation begin and never get anywhere.
func Stuck(d *Declaration) { d.Do = func(context.Context, *v1.Widget, Marker) error { return nil } }

// ForbidDo fails the test if Do is called.
func ForbidDo(r *Rig) func(*Declaration) {
	return func(d *Declaration) {
		d.Do = func(context.Context, *v1.Widget, Marker) error { r.Error("Do was called"); return nil }
	}
}

// At moves an operation's clock.
func At(offset time.Duration) func(*Declaration) {
	return func(d *Declaration) { d.Now = func() time.Time { return time.Now().Add(offset) } }
}

// Lasting sets an operation's lifetime.
func Lasting(lifetime time.Duration) func(*Declaration) {
	return func(d *Declaration) { d.Lifetime = lifetime }
}

// Step runs one unguarded pass on the stored object.
func (r *Rig) Step(op *Operation, w *v1.Widget, want reentrancy.State) reentrancy.Outcome[Job] {
	r.Helper()
	outcome, err := op.Run(r.Context(), Stored(r, w))
	r.Must(err)
	r.Equal("state", outcome.State, want)
	if want != reentrancy.Idle {
		r.Equal("reason", conditions.Get(Stored(r, w), "Replacing").Stored.Reason, string(want))
		r.Equal("the condition is True while there is a marker", conditions.IsTrue(Stored(r, w), "Replacing"), r.Marked(w))
	}
	return outcome
}

// Marked reports whether the stored object has a marker.
func (r *Rig) Marked(w *v1.Widget) bool {
	_, ok := Stored(r, w).Annotations[MarkerKey]
	return ok
}

// WantFinished checks a run's result and children, and that its marker is gone.
func (r *Rig) WantFinished(w *v1.Widget, phase string, children int) {
	r.Helper()
	var parts v1.PartList
	r.Must(Admin.List(r.Context(), &parts, client.MatchingLabels{"rig": r.ObjectName}))
	r.Equal("children, marker and result", []any{len(parts.Items), r.Marked(w), Stored(r, w).Status.Phase}, []any{children, false, phase})
}

// Annotated creates a Widget with this marker.
func Annotated(r *Rig, value string) *v1.Widget {
	return Create(r, &v1.Widget{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{MarkerKey: value}}})
}

// BothWays runs a test under the guard and without it. Each call of process is
// a new operator, which remembers nothing, and is slow if it is given an old copy.
func BothWays(t *testing.T, name string, test func(r *Rig, process func(*Operation) func(*v1.Widget) error)) {
	t.Run("guarded/"+name, func(t *testing.T) {
		r := New(t)
		test(r, func(op *Operation) func(*v1.Widget) error {
			guard := NewGuard[*v1.Widget](r)
			return func(w *v1.Widget) error { return Overtaken(r, guard, w.DeepCopy(), op.Wrap(Provision)) }
		})
	})
	t.Run("alone/"+name, func(t *testing.T) {
		test(New(t), func(op *Operation) func(*v1.Widget) error {
			return func(w *v1.Widget) error { _, err := op.Run(t.Context(), w.DeepCopy()); return err }
		})
	})
}

// SeenWidget is past its baseline, so that the operation's writes come first.
func SeenWidget(r *Rig) *v1.Widget { _, w := ReadyWidget(r); return w }
