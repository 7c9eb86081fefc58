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
// ends in one is a failure. A server-side apply conflict over a field's owner is
// one at once. Of joined errors, a failure counts before a wait, and a wait before
// a conflict.
//
// The guard ignores your edits to Ready, Reconciling, Stalled, Paused=True and
// status.observedGeneration. If that would make the object look healthier than you
// said, the reconcile fails with an error that says what to do instead.
//
// Errors, panics and the messages that you set are masked before they are stored:
// logins in URLs, tokens, private keys, the values of keys such as password, and
// objects that the API server quotes. So are the values in a URL's query, except in
// a message of your own. The log has the whole text.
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
// edits first. If someone else writes after such a call, the guard cannot tell
// your edits from theirs, so it drops them and returns a conflict.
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
// A status write is one locked patch of what the reconcile changed. After a conflict
// the guard reads the object again, merges conditions by type, fields by key and
// keyed lists by item, and tries again. It returns a conflict if both writers have
// changed a list with no keys, or another reconcile has stored a newer Ready. Keys
// that your Go type does not know are left alone. They stay with a list item that
// changes if the CRD has x-kubernetes-list-map-keys and your cache keeps managedFields.
//
// The guard checks the server's reply. If one of its conditions is not kept, the
// reconcile fails as [ReasonStatusRejected]. Any other dropped field is logged and
// reported to hooks, and is not sent for its own sake again for three minutes.
//
// If the server refuses a status, the guard first gives up its own wording: it
// shortens messages, takes the nearest reason that an enum allows, and leaves out
// Reconciling, Stalled and Paused. Then it stores all but what was refused, and
// fails the reconcile. At the least it sets the stored Ready to False.
//
// An object counts as gone only after a 404 that names it, or if another UID has its
// name. A 404 from a webhook is an ordinary error, which IgnoreNotFound keeps.
//
// # A status that keeps changing
//
// Every write triggers a reconcile, so such a status would loop. While an object is
// not Ready, the guard writes a change to messages alone three times, and then once
// a minute. It never holds back a field. Instead, once ten reconciles in a row have
// each answered the guard's own write with another, and changed the status of no
// condition, it postpones the next by up to 30 seconds. Anyone else's write to the
// object ends that, but a child's event does not.
//
// For all this the guard remembers a little about each object, until it is gone or has
// had no reconcile for a day or two. A restart loses that, and costs only requests.
package status
