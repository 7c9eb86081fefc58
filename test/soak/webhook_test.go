package soak

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/statusguard/statusguard/test/admission"
)

// A habit is one way to treat the operator's writes of one Widget. None destroys
// what is stored already, such as a marker or a result: no operator survives that.
type habit string

const (
	harmless habit = ""

	stripsFinalizer habit = "strips a new finalizer"
	stripsMarker    habit = "strips a new marker"
	stripsResult    habit = "strips a new result"
	stripsInput     habit = "strips an input"

	restoresMetadata habit = "puts back markers and finalizers"
	rewritesInput    habit = "rewrites an input"
	rewritesMessages habit = "rewrites messages"

	refusesStatus     habit = "refuses status"
	refusesEverything habit = "refuses everything"
	status404         habit = "answers 404 to status"
	metadata404       habit = "answers 404 to metadata"

	// busyWriter is no webhook: the other party writes just before each write.
	busyWriter habit = "busy writer"
)

var habits = []habit{
	stripsFinalizer, stripsMarker, stripsResult, stripsInput, restoresMetadata, rewritesInput, rewritesMessages,
	refusesStatus, refusesEverything, status404, metadata404, busyWriter,
}

// rewritten is the reason or the message that the webhook puts in.
const rewritten = "Rewritten"

// admit refuses a write that would turn old into w, or edits the request.
func (h habit) admit(r *admission.Request, old, w *widget) *metav1.Status {
	// The guard can show a failure only if the server takes its smallest write.
	aboveSmallest := r.Status && !onlyLowersReady(old, w)
	switch {
	case h == refusesEverything, h == refusesStatus && aboveSmallest:
		return admission.Deny(http.StatusForbidden, metav1.StatusReasonForbidden, "the policy forbids this")
	case h == status404 && aboveSmallest, h == metadata404 && !r.Status:
		return admission.NotFound(w.Name)
	case r.Status:
		h.editStatus(r, old)
	default:
		h.editMetadata(r.Object, old)
	}
	return nil
}

func onlyLowersReady(old, w *widget) bool {
	rest := func(w *widget) objectStatus[metav1.Condition] {
		status := w.Status
		status.Conditions = slices.DeleteFunc(slices.Clone(status.Conditions), func(c metav1.Condition) bool { return c.Type == ready })
		return status
	}
	return !isTrue(w, ready) && equality.Semantic.DeepEqual(rest(old), rest(w))
}

func (h habit) editStatus(r *admission.Request, old *widget) {
	switch h {
	case stripsResult:
		status, _ := r.Object.Object["status"].(map[string]any)
		for key, stored := range map[string]int64{"count": old.Status.Count, "paid": int64(old.Status.Paid)} {
			if _, sent := status[key]; sent {
				status[key] = stored
			}
		}
	case stripsInput:
		r.EditCondition(provisioned, func(map[string]any) bool { return false })
	case rewritesInput: // to a status that the body never gives it
		r.EditCondition(provisioned, func(c map[string]any) bool { c["status"], c["reason"] = "Unknown", rewritten; return true })
	case rewritesMessages:
		for _, conditionType := range []string{ready, provisioned, resizing, paying, scanned} {
			r.EditCondition(conditionType, func(c map[string]any) bool { c["message"] = rewritten; return true })
		}
	}
}

func (h habit) editMetadata(obj client.Object, old *widget) {
	switch held := holds(old, ownFinalizer); {
	case h == stripsFinalizer && !held && controllerutil.ContainsFinalizer(obj, ownFinalizer):
		controllerutil.RemoveFinalizer(obj, ownFinalizer)
	case h == restoresMetadata && held:
		controllerutil.AddFinalizer(obj, ownFinalizer)
	}
	for _, key := range []string{resizeKey, payKey} {
		annotations := map[string]string{}
		maps.Copy(annotations, obj.GetAnnotations())
		value, has := annotations[key]
		before, had := old.Annotations[key]
		switch {
		case h == stripsMarker && has && !had:
			delete(annotations, key)
		case h == stripsMarker && has && value != before, // in place of a claim
			h == restoresMetadata && had && !has:
			annotations[key] = before
		default:
			continue
		}
		obj.SetAnnotations(annotations)
	}
}

// versions returns the stored Widget that a request would replace, and its replacement.
func versions(ctx context.Context, c client.Reader, r *admission.Request) (old, w *widget, err error) {
	w = &widget{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(r.Object.Object, w); err != nil {
		return nil, nil, err
	}
	// A dry run's reply has the resourceVersion of the object that was patched.
	var list widgetList
	if err := c.List(ctx, &list, exactly(w.ResourceVersion), client.InNamespace(namespace), client.MatchingFields{"metadata.name": w.Name}); err != nil {
		return nil, nil, err
	}
	if len(list.Items) != 1 {
		return nil, nil, fmt.Errorf("%s did not exist at revision %s", w.Name, w.ResourceVersion)
	}
	return &list.Items[0], w, nil
}
