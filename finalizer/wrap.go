package finalizer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/optional"
	"github.com/statusguard/statusguard/internal/plan"
	"github.com/statusguard/statusguard/internal/running"
	"github.com/statusguard/statusguard/internal/session"
	"github.com/statusguard/statusguard/internal/wire"
)

// Options are the optional last argument of [Wrap].
type Options[T client.Object] struct {
	// OldNames are earlier names of the finalizer, which are replaced with the new
	// one. An object that is being deleted with one gets the same cleanup.
	OldNames []string
	// AddWhen says whether an object needs the finalizer. Nil means always. If it
	// says no, the finalizer is not added and your function still runs, so it must
	// say yes to every object for which that makes something to clean up. A finalizer
	// that is already there, under an old name too, stays until its cleanup has run.
	// It does not cover Then: each [Step] has its own.
	//
	// It is asked once in a reconcile, about the copy that your function gets. If your own
	// patch makes the object need the finalizer, call [Ensure] before you create anything.
	AddWhen func(T) bool
	// Then lists further finalizers. All are added in one write. They clean up
	// in this order, after the first, each once the one before is removed.
	Then []Step[T]
	// APIReader reads past the cache after a write has failed. Without one, the
	// guard's is used, or else the status subresource is read. A kind with none
	// is read with a dry-run patch, which passes through its webhooks.
	APIReader client.Reader
}

// Step is one more finalizer with its cleanup.
type Step[T client.Object] struct {
	Name     string
	OldNames []string
	Cleanup  func(context.Context, T) (reconcile.Result, error)
	// AddWhen is as [Options.AddWhen], for this finalizer.
	AddWhen func(T) bool
}

// appliesTo reports whether a live object should hold the finalizer. An old name
// promises a cleanup, so it is replaced whatever AddWhen says.
func (s Step[T]) appliesTo(obj T, stored []string) bool {
	held := func(name string) bool { return slices.Contains(stored, name) }
	return s.AddWhen == nil || slices.ContainsFunc(s.OldNames, held) || s.AddWhen(obj)
}

func (s Step[T]) names() []string { return append([]string{s.Name}, s.OldNames...) }

// Wrap returns a reconcile function that stores the named finalizer and runs fn.
// While the object is being deleted and still has the finalizer, it runs cleanup
// instead, and then removes the finalizer. If fn comes from an operation's Wrap,
// a run that has finished since the last reconcile is recorded before cleanup.
//
// If an argument is invalid, the returned function only returns an error that says
// so. Wrap does not nest: use [Options.Then] for several finalizers. Without a
// guard, call Wrap once and keep its result, which remembers when a removal lost
// to another writer.
func Wrap[T client.Object](c client.Client, name string, fn, cleanup func(context.Context, T) (reconcile.Result, error), options ...Options[T]) func(context.Context, T) (reconcile.Result, error) {
	settings := optional.Merge(options)
	first := Step[T]{Name: name, OldNames: settings.OldNames, Cleanup: cleanup, AddWhen: settings.AddWhen}
	w := &wrapper[T]{api: wire.API{Client: c, Reader: settings.APIReader}, fn: fn, steps: append([]Step[T]{first}, settings.Then...)}
	for i, step := range w.steps {
		w.steps[i].OldNames = slices.Clone(step.OldNames)
		w.all.add, w.all.remove = append(w.all.add, step.Name), append(w.all.remove, step.OldNames...)
	}
	if err := w.validate(); err != nil {
		return running.Refuse[T](fmt.Errorf("finalizer.Wrap: %w", err))
	}
	return running.Wrapper[T]{Open: w.open}.Around(w.run)
}

type wrapper[T client.Object] struct {
	api    wire.API
	memory session.Memory // used without a guard
	fn     running.Func[T]
	steps  []Step[T]
	// all adds every finalizer, and removes every old name.
	all edit
}

func (w *wrapper[T]) validate() error {
	errs := []error{checkClient(w.api.Client), running.Inspect(w.fn).Refusal}
	for _, step := range w.steps {
		errs = append(errs, checkNewName(step.Name))
		if step.Cleanup == nil {
			errs = append(errs, fmt.Errorf("the cleanup of %q is nil: give the function that undoes the reconcile function's work", step.Name))
		} else {
			errs = append(errs, running.Inspect(step.Cleanup).Refusal)
		}
	}
	all := slices.Concat(w.all.add, w.all.remove)
	for i, name := range all {
		if i >= len(w.all.add) {
			errs = append(errs, checkName(name))
		}
		if slices.Contains(all[:i], name) {
			errs = append(errs, fmt.Errorf("the finalizer %q is given twice: name it once", name))
		}
	}
	return errors.Join(errs...)
}

func (w *wrapper[T]) run(ctx context.Context, obj T) (reconcile.Result, error) {
	if err := wire.Check(obj); err != nil {
		return reconcile.Result{}, fmt.Errorf("finalizer: %w", err)
	}
	if obj.GetDeletionTimestamp() != nil {
		return w.finalize(ctx, obj)
	}
	if err := w.checkOutermost(ctx, obj); err != nil {
		return reconcile.Result{}, err
	}
	// A guard knows the server's list. Without one, a reconcile with nothing to do would need a request.
	if running.For(ctx, obj) != nil || !w.all.settled(obj.GetFinalizers()) {
		if err := w.add(ctx, obj, edit{reserve: plan.AfterFinalizer}); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
	}
	return w.fn(context.WithValue(ctx, running.InsideFinalizer, obj), obj)
}

func (w *wrapper[T]) checkOutermost(ctx context.Context, obj T) error {
	if ctx.Value(running.InsideFinalizer) == any(obj) {
		// The outer wrapper never calls its function on deletion, so this finalizer would stay for ever.
		return fmt.Errorf("finalizer.Wrap for %q is inside another on %s: list it in the outer one's Options.Then", w.all.add[0], fields.Describe(obj))
	}
	if ctx.Value(running.InsideOperation) == any(obj) {
		return fmt.Errorf("finalizer.Wrap for %q is inside an operation's Wrap, which acts before the finalizer is stored: put finalizer.Wrap outside", w.all.add[0])
	}
	return nil
}

// open tries once to add the finalizers. It does not go on to a newer copy, for
// which AddWhen may have another answer.
func (w *wrapper[T]) open(ctx context.Context, obj T) {
	if obj.GetDeletionTimestamp() == nil && !w.all.settled(obj.GetFinalizers()) && w.checkOutermost(ctx, obj) == nil {
		once := func(_ metav1.Object, failed error) (plan.Hold, error) { return plan.Locked, failed }
		_ = w.add(ctx, obj, edit{reserve: plan.AfterBaseline, hold: once})
	}
}

// add makes the write that a live object needs before the function runs. It
// leaves the old names of other steps alone, which a newer copy may hold.
func (w *wrapper[T]) add(ctx context.Context, obj T, e edit) error {
	s := running.SessionFor(ctx, w.api, &w.memory, obj)
	current, err := s.Current(ctx, w.api)
	if err != nil {
		return w.all.describe(obj, err)
	}
	stored := current.GetFinalizers()
	if w.all.settled(stored) {
		return nil
	}
	for _, step := range w.steps {
		if step.appliesTo(obj, stored) {
			e.add, e.remove = append(e.add, step.Name), append(e.remove, step.OldNames...)
		}
	}
	return e.storeOn(ctx, s, w.api, current)
}

func (w *wrapper[T]) finalize(ctx context.Context, obj T) (result reconcile.Result, err error) {
	s, guarded := running.SessionFor(ctx, w.api, &w.memory, obj), running.For(ctx, obj)
	if guarded == nil {
		defer s.Save()
		if guarded = new(running.Reconcile); s.AskedToStartLive() { // a guard sees to this itself
			err = s.Restart(ctx)
		}
	}
	if err == nil {
		_, err = s.Current(ctx, w.api)
	}
	if err != nil {
		return result, client.IgnoreNotFound(err)
	}
	for i, step := range w.steps {
		names, stored := step.names(), s.Stored.GetFinalizers()
		held := slices.IndexFunc(names, func(name string) bool { return slices.Contains(stored, name) })
		if held < 0 {
			continue
		}
		if guarded.HeldBy = names[held]; i > 0 {
			s.Allow() // the budget is for one finalizer
		}
		if result, err = w.cleanUp(ctx, s, obj, step); err != nil || running.Requeues(result) {
			return result, err
		}
		guarded.HeldBy = ""
	}
	return result, nil
}

// cleanUp runs one cleanup, and releases its finalizer if it has finished.
func (w *wrapper[T]) cleanUp(ctx context.Context, s *session.Session, obj T, step Step[T]) (reconcile.Result, error) {
	if err := w.conclude(ctx, obj, step); err != nil {
		return reconcile.Result{}, err
	}
	seen, cleanup := s.Seen(), running.Cleanup{Object: obj}
	result, err := step.Cleanup(running.WithCleanup(ctx, &cleanup), obj)
	if err != nil {
		return result, err
	}
	if result = running.Sooner(result, cleanup.Unfinished); running.Requeues(result) {
		return result, nil
	}
	return result, client.IgnoreNotFound(release(s, step.names(), seen).store(ctx, s, w.api))
}

// conclude lets the function's operations record what they have made, for cleanup to
// find. One that wraps the cleanup too sees to that itself.
func (w *wrapper[T]) conclude(ctx context.Context, obj T, step Step[T]) error {
	own := running.Inspect(step.Cleanup).Operations
	for _, operation := range running.Inspect(w.fn).Operations {
		if slices.ContainsFunc(own, func(o running.Operation[T]) bool { return o.Key == operation.Key }) {
			continue
		}
		if err := operation.Conclude(ctx, obj); err != nil {
			return err
		}
	}
	return nil
}
