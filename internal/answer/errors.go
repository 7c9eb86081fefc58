// Package answer says what an error from the API server means, and makes the library's own.
// Each class of error is told here and nowhere else.
package answer

import (
	"errors"
	"fmt"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/refusal"
)

// Gone returns a NotFound error for obj. No error of the core is NotFound
// unless the object is gone.
func Gone(obj metav1.Object) error { return apierrors.NewNotFound(resource(obj), obj.GetName()) }

// ErrFilteredOut is for an object that the guard's filter has refused.
var ErrFilteredOut = errors.New("the guard's filter says that the object is not this controller's")

// Conflict returns a Conflict error, which asks for a new reconcile on a fresh copy.
func Conflict(obj metav1.Object, why string) error {
	return apierrors.NewConflict(resource(obj), obj.GetName(), errors.New(why))
}

// Outdated is the Conflict for a write that has lost its lock.
func Outdated(obj metav1.Object) error { return Conflict(obj, "it has changed since it was read") }

func resource(obj metav1.Object) schema.GroupResource {
	return schema.GroupResource{Resource: fields.Kind(obj)}
}

// Absent reports whether err is the API server's own 404 for the named object.
// A webhook, an unserved version and a missing namespace also answer 404.
func Absent(err error, name string) bool {
	status := Status(err)
	return status.Reason == metav1.StatusReasonNotFound && status.Details != nil && status.Details.Name == name &&
		!apierrors.IsUnexpectedServerError(err) &&
		// A webhook may pass on the 404 for an object of another kind with the same name.
		!strings.HasPrefix(status.Message, "admission webhook ")
}

// NotAbsence returns err such that apierrors.IsNotFound, and so
// client.IgnoreNotFound, do not take it for a missing object.
func NotAbsence(err error) error {
	if err == nil || !apierrors.IsNotFound(err) {
		return err
	}
	return otherNotFoundError{err}
}

// IsOtherNotFound reports whether err comes from [NotAbsence].
func IsOtherNotFound(err error) bool { return errors.As(err, new(otherNotFoundError)) }

type otherNotFoundError struct{ err error }

func (e otherNotFoundError) Error() string { return e.err.Error() }

// Errors shows the cause to the guard, but not to errors.As.
func (e otherNotFoundError) Errors() []error { return []error{e.err} }

// ErrUnfitCRD is for a kind in which no status can be stored.
var ErrUnfitCRD = errors.New("the CRD cannot hold this status")

var errNotKept = errors.New("the API server did not keep")

// NotKept returns the error for a value that is missing from a write's reply.
func NotKept(value string) error {
	return fmt.Errorf("%w %s: check that the CRD is up to date, and that no mutating webhook or policy changes it", errNotKept, value)
}

// IsNotKept reports whether err comes from [NotKept].
func IsNotKept(err error) bool { return errors.Is(err, errNotKept) }

// Rejected reports whether the schema, an admission check or a size limit
// refused the content of a write.
func Rejected(err error) bool {
	return Status(err).Code != 0 &&
		(TooLarge(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) && !unauthorized(err))
}

// TooLarge recognises a size limit. Those of etcd come back as a 500, known only by their text.
func TooLarge(err error) bool {
	message := Status(err).Message
	return strings.Contains(message, "request is too large") || strings.Contains(message, "message larger than max") || apierrors.IsRequestEntityTooLargeError(err)
}

// Unwritable reports whether no status at all can be stored.
func Unwritable(err error) bool { return unauthorized(err) || errors.Is(err, ErrUnfitCRD) }

// Permanent reports whether sending the same status again cannot help.
func Permanent(err error) bool { return Rejected(err) || IsNotKept(err) || Unwritable(err) }

// Transient reports whether err is that of a busy or unreachable server.
func Transient(err error) bool {
	return apierrors.IsTooManyRequests(err) || MayHaveLanded(err) && !Permanent(err) && !IsOtherNotFound(err)
}

// MayHaveLanded reports whether a write that failed with err could still be stored.
func MayHaveLanded(err error) bool {
	return Status(err).Code/100 != 4 && !Rejected(err) && !PatchFailed(err)
}

// PatchFailed reports whether the server could not apply a JSON patch. It does
// not say which operation failed, and a schema's refusal always has causes.
func PatchFailed(err error) bool {
	if errors.Is(err, jsonpatch.ErrTestFailed) || errors.Is(err, jsonpatch.ErrMissing) || errors.Is(err, jsonpatch.ErrInvalidIndex) {
		return true // controller-runtime's fake client, which like the API server uses v4
	}
	return Status(err).Reason == metav1.StatusReasonInvalid && len(Causes(err)) == 0
}

// unauthorized tells RBAC's 403 from an admission check's.
func unauthorized(err error) bool {
	status := Status(err)
	return status.Reason == metav1.StatusReasonForbidden && strings.Contains(status.Message, " cannot patch resource ")
}

// WithPermission adds the permission that is missing, if err is RBAC's.
func WithPermission(err error, permission string) error {
	if unauthorized(err) {
		return fmt.Errorf("%w (the operator's RBAC role needs %s)", err, permission)
	}
	return err
}

// Status returns the server's answer in err, or the zero value.
func Status(err error) metav1.Status {
	if err == nil {
		return metav1.Status{}
	}
	var answer apierrors.APIStatus
	if errors.As(err, &answer) {
		return answer.Status()
	}
	return metav1.Status{}
}

// Causes returns what the server's answer in err says about single fields.
func Causes(err error) []metav1.StatusCause { return refusal.Causes(Status(err)) }

var errSpent = errors.New("the reconcile has sent as many requests as it may")

// Spent is the Conflict for a request that is beyond the reconcile's budget, and was not sent.
func Spent(obj metav1.Object) error {
	return fmt.Errorf("%w%.0w", Conflict(obj, errSpent.Error()), errSpent)
}

// IsSpent reports whether err comes from [Spent].
func IsSpent(err error) bool { return errors.Is(err, errSpent) }
