package finalizer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/optional"
	"github.com/statusguard/statusguard/internal/running"
	"github.com/statusguard/statusguard/internal/writer"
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
func (s Step[T]) appliesTo(obj T) bool {
	held := func(name string) bool { return slices.Contains(obj.GetFinalizers(), name) }
	return s.AddWhen == nil || slices.ContainsFunc(s.OldNames, held) || s.AddWhen(obj)
}

func (s Step[T]) names() []string { return append([]string{s.Name}, s.OldNames...) }

// Wrap returns a reconcile function that stores the named finalizer and runs body.
// While the object is being deleted and still has the finalizer, it runs cleanup
// instead, and then removes the finalizer. If body comes from an operation's Wrap,
// a run that has finished since the last reconcile is recorded before cleanup.
//
// If an argument is invalid, the returned function only returns an error that says
// so. Wrap does not nest: use [Options.Then] for several finalizers. Without a
// guard, call Wrap once and keep its result, which remembers when a removal lost
// to another writer.
func Wrap[T client.Object](c client.Client, name string, body, cleanup func(context.Context, T) (reconcile.Result, error), options ...Options[T]) func(context.Context, T) (reconcile.Result, error) {
	settings := optional.Merge(options)
	first := Step[T]{Name: name, OldNames: settings.OldNames, Cleanup: cleanup, AddWhen: settings.AddWhen}
	w := &wrapper[T]{api: writer.API{Client: c, Reader: settings.APIReader}, body: body, steps: append([]Step[T]{first}, settings.Then...)}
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
	api    writer.API
	memory writer.Memory // used without a guard
	body   running.Body[T]
	steps  []Step[T]
	// all adds every finalizer, and removes every old name.
	all edit
}

func (w *wrapper[T]) validate() error {
	errs := []error{checkClient(w.api.Client), running.Inspect(w.body).Refusal}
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
	if err := writer.Check(obj); err != nil {
		return reconcile.Result{}, fmt.Errorf("finalizer: %w", err)
	}
	if obj.GetDeletionTimestamp() != nil {
		return w.finalize(ctx, obj)
	}
	if err := w.checkOutermost(ctx, obj); err != nil {
		return reconcile.Result{}, err
	}
	if !w.all.settled(obj.GetFinalizers()) {
		if err := w.editFor(obj).store(ctx, w.api, &w.memory, obj); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
	}
	return w.body(context.WithValue(ctx, running.InsideFinalizer, obj), obj)
}

func (w *wrapper[T]) checkOutermost(ctx context.Context, obj T) error {
	if ctx.Value(running.InsideFinalizer) == any(obj) {
		// The outer wrapper never calls its body on deletion, so this finalizer would stay for ever.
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
		e := w.editFor(obj)
		e.once = true
		_ = e.store(ctx, w.api, &w.memory, obj)
	}
}

// editFor returns the write that a live object needs before the body runs. It
// leaves the old names of other steps alone, which a newer copy may hold.
func (w *wrapper[T]) editFor(obj T) (e edit) {
	for _, step := range w.steps {
		if step.appliesTo(obj) {
			e.add, e.remove = append(e.add, step.Name), append(e.remove, step.OldNames...)
		}
	}
	return e
}

func (w *wrapper[T]) finalize(ctx context.Context, obj T) (result reconcile.Result, err error) {
	heldBy, session := func(string) {}, running.SessionFor(ctx, w.api, &w.memory, obj)
	if pass := running.For(ctx, obj); pass != nil {
		heldBy = pass.HeldBy
	} else if session.AskedToStartLive() { // a guard sees to this itself
		if err := session.Restart(ctx); err != nil {
			return result, client.IgnoreNotFound(err)
		}
	}
	for _, step := range w.steps {
		names := step.names()
		held := slices.IndexFunc(names, func(name string) bool { return slices.Contains(obj.GetFinalizers(), name) })
		if held < 0 {
			continue
		}
		heldBy(names[held])
		if result, err = w.cleanUp(ctx, session, obj, step); err != nil || running.Requeues(result) {
			return result, err
		}
		heldBy("")
	}
	return result, nil
}

// cleanUp runs one cleanup, and releases its finalizer if it has finished.
func (w *wrapper[T]) cleanUp(ctx context.Context, session *writer.Session, obj T, step Step[T]) (reconcile.Result, error) {
	if err := w.conclude(ctx, obj, step); err != nil {
		return reconcile.Result{}, err
	}
	seen, cleanup := obj.DeepCopyObject().(client.Object), running.Cleanup{Object: obj}
	result, err := step.Cleanup(running.WithCleanup(ctx, &cleanup), obj)
	release := edit{remove: step.names(), decidedOn: seen}
	if release.settled(obj.GetFinalizers()) {
		// A cleanup that ends in controllerutil.RemoveFinalizer has stored nothing.
		obj.SetFinalizers(slices.Clone(seen.GetFinalizers()))
	}
	if err != nil {
		return result, err
	}
	if result = running.Sooner(result, cleanup.Unfinished); running.Requeues(result) {
		return result, nil
	}
	return result, client.IgnoreNotFound(release.storeIn(ctx, session, w.api, obj))
}

// conclude lets the body's operations record what they have made, for cleanup to
// find. One that wraps the cleanup too sees to that itself.
func (w *wrapper[T]) conclude(ctx context.Context, obj T, step Step[T]) error {
	own := running.Inspect(step.Cleanup).Operations
	for _, operation := range running.Inspect(w.body).Operations {
		if slices.ContainsFunc(own, func(o running.Operation[T]) bool { return o.Key == operation.Key }) {
			continue
		}
		if err := operation.Conclude(ctx, obj); err != nil {
			return err
		}
	}
	return nil
}
