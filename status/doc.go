// Package status writes an object's status however a reconcile ends: with
// success, an error, a timeout or a panic.
//
// You write a function that does the work and sets conditions in memory. A
// [Guard] runs it, computes Ready and makes the writes. This is a whole reconciler:
//
//	package controller
//
//	import (
//		"context"
//		"time"
//
//		ctrl "sigs.k8s.io/controller-runtime"
//
//		v1 "example.com/widgets/api/v1"
//		"github.com/statusguard/statusguard/conditions"
//		"github.com/statusguard/statusguard/finalizer"
//		"github.com/statusguard/statusguard/status"
//	)
//
//	// Volumes is the outside system. Both calls are safe to repeat.
//	type Volumes interface {
//		Ensure(ctx context.Context, id string, size int) (done bool, err error)
//		Delete(ctx context.Context, id string) error
//	}
//
//	type WidgetReconciler struct{ Volumes Volumes }
//
//	func (r *WidgetReconciler) SetupWithManager(mgr ctrl.Manager) error {
//		c := mgr.GetClient()
//		guard, err := status.NewGuard(c, status.Options[*v1.Widget]{
//			Conditions: conditions.NewSet("Ready", conditions.Positive("Provisioned")),
//		})
//		if err != nil {
//			return err
//		}
//		guarded := guard.Wrap(finalizer.Wrap(c, "example.com/widget", r.reconcile, r.cleanup))
//		return ctrl.NewControllerManagedBy(mgr).For(&v1.Widget{}).Complete(guarded)
//	}
//
//	func (r *WidgetReconciler) reconcile(ctx context.Context, w *v1.Widget) (ctrl.Result, error) {
//		done, err := r.Volumes.Ensure(ctx, string(w.UID), w.Spec.Size)
//		if err != nil {
//			return ctrl.Result{}, err // Ready becomes False, with this error as its message
//		}
//		if !done {
//			return ctrl.Result{}, status.Waiting("Provisioning", "the volume is being created", 10*time.Second)
//		}
//		conditions.MarkTrue(w, "Provisioned", "Created", "the volume exists")
//		return ctrl.Result{}, nil // Ready becomes True
//	}
//
//	func (r *WidgetReconciler) cleanup(ctx context.Context, w *v1.Widget) (ctrl.Result, error) {
//		return ctrl.Result{}, r.Volumes.Delete(ctx, string(w.UID))
//	}
//
// The guard needs get and patch on the kind's status subresource, and the
// finalizer needs them on the kind. To keep a Reconcile of your own, call
// [Guard.Run] after its Get.
//
// # One reconcile
//
// Before your function runs, the guard adds any missing conditions as Unknown,
// which is called the baseline. Afterwards it writes your status edits, Ready and
// status.observedGeneration in one request, or sends nothing if nothing changed.
//
// Here, Ready means the summary condition, the first name in the condition
// set. The conditions that it is computed from are its inputs.
//
// The error that you return says how the reconcile ended:
//
//	Your function                Ready                   The controller
//	returns nil                  follows the inputs      follows your result
//	returns Waiting              False                   requeues
//	returns an error or Failure  False                   retries
//	returns a TerminalError      False, and Stalled      does not retry
//	panics                       False                   gets the panic
//	returns Paused               does not become True    follows your result
//	returns a conflict           does not become True    retries
//	fails during shutdown        does not become True    retries
//
// By default status.observedGeneration advances only after nil and terminal
// errors. AlreadyExists counts as a conflict, and the tenth reconcile in a row that
// ends in one is a failure. Credentials in an error are masked before it is stored.
//
// Your function also runs on an object that is being deleted, unless it is inside
// finalizer.Wrap or the deletion waits only for the garbage collector.
//
// # Children
//
// [Require] sets an input from a child, such as a Deployment or a Job, and returns
// the wait or the terminal error that goes with it. [Options.ProgressDeadline]
// bounds a wait that nothing else would end.
//
// # Writing during a reconcile
//
// The guard writes only status. [PatchObject] changes the spec or metadata, and
// [Flush] shows progress before slow work. You may also call Status().Update.
// The client's Get, Update and Patch replace the status in memory with the server's.
// What you have marked with package conditions still counts, but flush other
// edits first.
//
// # Keeping the status that your users know
//
// The guard works on your own condition type. [Options.Derive] keeps a phase and
// fixed reasons in line with the conditions, and other [Options] cover the rest.
//
// Your function may go on setting Ready itself, if the set is from
// [conditions.Set.WithOwnSummary]. [conditions.Set.WithFinal] is for work that stays finished,
// and [Parent] for Gateway API. For a kind with no conditions, leave the set out.
//
// # Webhooks, old CRDs and other writers
//
// The guard sends only what the reconcile changed, and checks the server's reply.
// If one of its conditions is not kept, the reconcile fails. Any other dropped
// field is logged and reported to hooks. If the server refuses a status, the guard
// stores all but what was refused, or at the least sets Ready to False.
package status
