package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// What another party keeps on a Widget. Its writes follow rules that let the
// history alone tell them from damage.
const (
	// audited is a condition and a key of status.details. Both hold the number of
	// audits so far.
	audited = "Audited"
	// foreignFinalizer is added at most once, and removed only after the
	// annotation releasing is stored.
	foreignFinalizer = "other.statusguard.dev/hold"
	releasing        = "other.statusguard.dev/releasing"
)

// others are the users, and a controller that does not use the library. All their
// writes are locked.
type others struct{ client.Client }

func (o others) create(ctx context.Context, name string, finalizers ...string) error {
	return o.Create(ctx, &widget{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Finalizers: finalizers}, Spec: spec{Size: 1},
	})
}

func (o others) read(ctx context.Context, name string) (*widget, error) {
	w := &widget{}
	return w, o.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, w)
}

// retry repeats a write on a new read until it meets no conflict. retry.RetryOnConflict
// would report success if the context ended.
func (o others) retry(ctx context.Context, name string, write func(*widget) error) error {
	for {
		w, err := o.read(ctx, name)
		if err == nil {
			err = write(w)
		}
		if !apierrors.IsConflict(err) {
			return client.IgnoreNotFound(err)
		}
	}
}

func (o others) edit(ctx context.Context, name string, edit func(*widget)) error {
	return o.retry(ctx, name, func(w *widget) error { edit(w); return o.Update(ctx, w) })
}

func (o others) editStatus(ctx context.Context, name string, edit func(*widget)) error {
	return o.retry(ctx, name, func(w *widget) error { edit(w); return o.Status().Update(ctx, w) })
}

// delete needs its lock: without one, the server removes an object even if it gets
// its first finalizer while the request is being served.
func (o others) delete(ctx context.Context, name string) error {
	return o.retry(ctx, name, func(w *widget) error {
		return o.Delete(ctx, w, client.Preconditions{ResourceVersion: &w.ResourceVersion})
	})
}

// operation is one step of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// audit patches only the other party's own entries, since its Go type may lack
// keys that the operator's has.
func (o others) audit(ctx context.Context, name string) error {
	return o.retry(ctx, name, func(w *widget) error {
		index := slices.IndexFunc(w.Status.Conditions, func(c metav1.Condition) bool { return c.Type == audited })
		setAudits(w, audits(w)+1)
		entry := operation{"add", "/status/conditions/-", find(w, audited)}
		if index >= 0 {
			entry.Op, entry.Path = "replace", fmt.Sprint("/status/conditions/", index)
		} else if len(w.Status.Conditions) == 1 {
			entry.Path, entry.Value = "/status/conditions", w.Status.Conditions
		}
		patch, err := json.Marshal([]operation{{"replace", "/metadata/resourceVersion", w.ResourceVersion}, {"add", "/status/details", w.Status.Details}, entry})
		if err != nil {
			return err
		}
		err = o.Status().Patch(ctx, w, client.RawPatch(types.JSONPatchType, patch))
		if apierrors.IsInvalid(err) { // the patch is applied before its lock is checked
			return apierrors.NewConflict(groupVersion.WithResource("widgets").GroupResource(), name, err)
		}
		return err
	})
}

func audits(w *widget) int {
	count, _ := strconv.Atoi(w.Status.Details[audited]) // zero before the first
	return count
}

func setAudits(w *widget, count int) {
	text := strconv.Itoa(count)
	w.Status.Details = map[string]string{audited: text}
	meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{
		Type: audited, Status: metav1.ConditionTrue, Reason: "Counted", Message: text, ObservedGeneration: w.Generation,
	})
}

func (o others) hold(ctx context.Context, name string) error {
	return o.edit(ctx, name, func(w *widget) {
		if w.DeletionTimestamp == nil && w.Annotations[releasing] == "" {
			controllerutil.AddFinalizer(w, foreignFinalizer)
		}
	})
}

func (o others) release(ctx context.Context, name string) error {
	if err := o.edit(ctx, name, func(w *widget) { metav1.SetMetaDataAnnotation(&w.ObjectMeta, releasing, "true") }); err != nil {
		return err
	}
	return o.edit(ctx, name, func(w *widget) { controllerutil.RemoveFinalizer(w, foreignFinalizer) })
}
