package model

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
)

// ourItem names what the function reports in each shape.
const ourItem = "ours"

// An ending is how the function, or the cleanup, ends for a while.
type ending string

const (
	succeeds     ending = "succeeds"
	skipsInput   ending = "returns nil and marks no input"
	findsTrouble ending = "marks its input False"
	waits        ending = "waits"
	pauses       ending = "pauses"
	conflicts    ending = "returns a conflict"
	fails        ending = "fails, in new words each time"
	stalls       ending = "fails for good"
	panics       ending = "panics"
)

var endings = []ending{succeeds, succeeds, succeeds, skipsInput, findsTrouble, findsTrouble, waits, pauses, conflicts, fails, fails, stalls, panics}

// A deed is what the function does to its object for a while. It has one at a time:
// if it assigned the status and then stored it, the damage would be its own.
type deed string

const (
	onlyEdits     deed = "only edits"
	gets          deed = "gets its object again"
	updates       deed = "updates its object"
	updatesStatus deed = "updates the status"
	assigns       deed = "assigns the whole status"
	sharesMap     deed = "puts a shared map into status"
	holdsPointers deed = "holds pointers across a flush"
	dropsStamps   deed = "rewrites the conditions with no stamps"
)

var deeds = []deed{gets, updates, updatesStatus, assigns, sharesMap, holdsPointers, dropsStamps}

func (d deed) writes() bool { return d == updates || d == updatesStatus }

func (d deed) usesClient() bool { return d == gets || d.writes() }

// function is the operator's reconcile function. Its field edits come after its own
// Get or Update, which would replace them.
func (w *world) function(ctx context.Context, obj client.Object) error {
	if !slices.Contains(w.stored().GetFinalizers(), ourFinalizer) {
		w.fail("finalizer-late", "the function ran with no stored finalizer")
	}
	w.leaked = true
	generations := []int64{obj.GetGeneration()}
	var err error
	switch w.deed {
	case gets:
		err = w.ownRequest(func() error { return w.client.Get(ctx, w.key, obj) })
		generations = append(generations, obj.GetGeneration())
	case updates:
		if w.Style != finalInput { // which the guard does not take from before an Update
			w.markInput(ctx, obj, generations)
		}
		obj.SetLabels(map[string]string{"length": fmt.Sprint(len(w.member))})
		err = w.ownRequest(func() error { return w.client.Update(ctx, obj) })
	case updatesStatus:
		w.report(obj)
		err = w.ownRequest(func() error { return w.client.Status().Update(ctx, obj) })
	case assigns:
		w.assignStatus(obj)
	case sharesMap:
		w.shareMap(obj)
	}
	if err != nil {
		return err
	}

	finish := w.report(obj)
	if w.Informational && storedStatus(obj, informational) != metav1.ConditionTrue {
		conditions.MarkTrue(obj, informational, "Sent", "once is enough")
	}
	if w.deed != updates || w.Style == finalInput {
		w.markInput(ctx, obj, generations)
	}
	if w.OwnPaused {
		conditions.MarkTrue(obj, status.ConditionPaused, "Scaled", "it is held at its size")
	}
	if w.flushes {
		w.last.flushes++
		if err := status.Flush(ctx); err != nil {
			return err
		}
	}
	finish()
	w.last.finished = true
	if err := w.end(); err != nil {
		return err
	}
	if w.Policy == status.GenerationSetByBody {
		editFields(obj, func(f *Fields) { f.ObservedGeneration = generations[0] })
	}
	w.last.succeededAt = generations
	return nil
}

// ownRequest keeps the function's requests out of the library's count.
func (w *world) ownRequest(send func() error) error {
	defer func(before int) { w.last.requests = before }(w.last.requests)
	return send()
}

// report edits the fields. With holdsPointers, a new value comes only with finish.
func (w *world) report(obj client.Object) (finish func()) {
	editFields(obj, func(f *Fields) {
		if f.Phase = "Seen"; !slices.Contains(f.Members, w.member) {
			f.Members = append(f.Members, w.member)
		}
		delete(f.Details, "default")
	})
	var setters []func(string)
	for _, s := range w.Shapes {
		it := item{Name: ourItem, Value: w.member, Zone: "a"}
		if w.deed == holdsPointers && s.value(obj, ourItem) != w.member {
			it.Value = "begun"
			setters = append(setters, s.put(obj, it, w.front))
		} else {
			s.put(obj, it, w.front)
		}
	}
	return func() {
		for _, set := range setters {
			set(w.member)
		}
	}
}

func (w *world) markInput(ctx context.Context, obj client.Object, generations []int64) {
	switch {
	case w.Style == stateField, w.ending == skipsInput && w.Style == ownSummary && w.Policy == status.GenerationSetByBody:
		w.provisioned = append(w.provisioned, generations...) // a success is the function's word for it
		return
	case w.ending == skipsInput:
		return
	case w.ending == findsTrouble:
		w.mark(ctx, obj, conditions.Verdict{Status: metav1.ConditionFalse, Reason: "Lost", Message: "it is gone"})
	default:
		w.mark(ctx, obj, conditions.Verdict{Status: metav1.ConditionTrue, Reason: "Created", Message: "it exists"})
		w.provisioned = append(w.provisioned, generations...)
	}
	if w.deed != dropsStamps {
		return
	}
	if o, ok := obj.(typed); ok {
		o.dropStamps()
		return
	}
	for _, c := range conditionsOf(obj) {
		delete(c.(map[string]any), "observedGeneration")
	}
}

// assignStatus carries over only what it would be the function's own fault to lose.
func (w *world) assignStatus(obj client.Object) {
	state := stringMap.value(obj, stateKey)
	result, observed := w.Result.value(obj, resultKey), fieldsOf(obj).ObservedGeneration
	if o, ok := obj.(typed); ok {
		o.clearStatus()
	} else {
		contentOf(obj)["status"] = map[string]any{}
	}
	if state != "" {
		stringMap.put(obj, item{Name: stateKey, Value: state}, false)
	}
	if result != "" {
		w.Result.put(obj, item{Name: resultKey, Value: result}, false)
	}
	if w.Policy == status.GenerationSetByBody {
		editFields(obj, func(f *Fields) { f.ObservedGeneration = observed })
	}
}

// sharedMaps are one map that the function only reads, for typed and unstructured objects.
type sharedMaps struct {
	typed map[string]item
	raw   map[string]any
}

func newSharedMaps() sharedMaps {
	it := item{Name: "tier", Value: "basic", Zone: "a"}
	return sharedMaps{map[string]item{it.Name: it}, map[string]any{it.Name: toMap(&it)}}
}

func (w *world) shareMap(obj client.Object) {
	if o, ok := obj.(typed); ok {
		o.fields().Shared = w.shared.typed
	} else {
		statusOf(obj)["shared"] = w.shared.raw
	}
}

func (w *world) cleanup() error {
	err := w.end()
	w.leaked = w.leaked && err != nil
	return err
}

func (w *world) end() error {
	switch w.ending {
	case waits:
		return status.Waiting("Starting", "soon", 0)
	case pauses:
		return status.Paused("by hand")
	case conflicts:
		return apierrors.NewConflict(schema.GroupResource{Resource: "children"}, "child", errors.New("it has changed"))
	case fails:
		text := fmt.Sprintf("boom in request %d %s", w.rand.Int(), strings.Repeat("x", 300))
		if w.FailureReasons {
			return status.Failure(failureReason, text, nil)
		}
		return errors.New(text)
	case stalls:
		return reconcile.TerminalError(errors.New("boom"))
	case panics:
		panic(errPanicked)
	default:
		return nil
	}
}

var errPanicked = errors.New("boom, a panic")
