package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/refusal"
	"github.com/statusguard/statusguard/internal/valid"
	"github.com/statusguard/statusguard/internal/value"
)

// The server refuses a JSON patch with more operations.
const maxOperations = 10000

// form is how one draft is put to the server. It sends only what differs from base.
type form struct {
	base                             *value.Version
	dryRun, lax, isJSONPatch, renews bool
	// raw is the status with the keys that the server has, once it has been read.
	raw any
	// repairs make inherited conditions valid.
	repairs []value.Operation
}

// request prefers a merge patch, which need not know which keys exist. But that cannot store
// a null, and it sends a whole list, which takes over the entries of other writers.
func (f *form) request(next *value.Version, zeros value.Zeros) Request {
	stored, keys, lock := f.base.Status().Whole, f.base.ListKeys(), f.base.GetResourceVersion()
	from, to := zeros.Apply(stored, next.Status().Whole)
	merge, exact := value.MergePatch(from, to, keys)
	request := mergePatch(PatchStatus, value.Object{"status": merge}, lock)
	if !exact || f.repairs != nil {
		var raw any = stored
		if f.raw != nil {
			raw = f.raw
		}
		if ops := append(value.JSONPatch("/status", from, to, raw, keys), f.repairs...); len(ops) < maxOperations {
			request = jsonPatch(PatchStatus, ops, lock)
		}
	}
	f.isJSONPatch, request.DryRun, request.Lax = request.Type == types.JSONPatchType, f.dryRun, f.lax
	return request
}

// mergePatch is locked. The server ignores a UID in one, so nothing else would keep the
// write off an object that was deleted and created again under the same name.
func mergePatch(verb Verb, patch value.Object, lock string) Request {
	metadata := value.Object{"resourceVersion": lock}
	if own, ok := patch["metadata"].(value.Object); ok {
		metadata = maps.Clone(own)
		metadata["resourceVersion"] = lock
	}
	patch = maps.Clone(patch)
	patch["metadata"] = metadata
	return Request{Verb: verb, Type: types.MergePatchType, Data: encode(patch), Lock: lock}
}

// jsonPatch makes the server answer with a conflict if the object is not at the lock, if there is one.
func jsonPatch(verb Verb, ops []value.Operation, lock string) Request {
	if lock != "" {
		ops = append(slices.Clip(ops), value.Replace("/metadata/resourceVersion", lock))
	}
	return Request{Verb: verb, Type: types.JSONPatchType, Data: encode(ops), Lock: lock}
}

func encode(patch any) []byte {
	data, err := json.Marshal(patch)
	if err != nil {
		panic(fmt.Sprintf("encoding values that were decoded from JSON: %v", err))
	}
	return data
}

// mend is for a refusal of how next was put, rather than of what the reconcile has changed.
// It reports whether there is another way to try.
func (f *form) mend(err error, next *value.Version, zeros *value.Zeros) (changed bool) {
	if !f.lax && lacksOnlyGenerations(err) {
		f.lax = true
		return true
	}
	if answer.Status(err).Reason != metav1.StatusReasonInvalid {
		return false
	}
	for _, cause := range answer.Causes(err) {
		if index, key, ok := refusal.ConditionAt(cause.Field); ok {
			changed = f.repair(next, cause.Field, index, key) || changed
		} else if path, send, ok := zeroBehind(cause, f.base, next, *zeros); ok {
			*zeros, changed = zeros.With(path, send), true
		}
	}
	return changed
}

var unknownField = regexp.MustCompile(`unknown field "([^"]*)"`)

// lacksOnlyGenerations is for a client with strict field validation, and a kind that has no
// observedGeneration. The operator's own fields stay strict.
func lacksOnlyGenerations(err error) bool {
	unknown := unknownField.FindAllStringSubmatch(answer.Status(err).Message, -1)
	return unknown != nil && !slices.ContainsFunc(unknown, func(match []string) bool {
		return match[1] != "status.observedGeneration" && !strings.HasSuffix(match[1], "].observedGeneration")
	})
}

// A CEL rule requires a key by reading it.
var missingKey = regexp.MustCompile(`no such key: (\w+)`)

// zeroBehind returns the zero value that a cause is about, and whether to send
// it from now on. It reports false if that is nothing new.
func zeroBehind(cause metav1.StatusCause, base, next *value.Version, zeros value.Zeros) (path string, send, ok bool) {
	keys := slices.DeleteFunc(strings.Split(cause.Field, "."), func(key string) bool { return key == "" || key == "<nil>" })
	if len(keys) > 0 && keys[0] == "status" {
		keys = keys[1:]
	}
	send = cause.Type == metav1.CauseTypeFieldValueRequired
	if match := missingKey.FindStringSubmatch(cause.Message); match != nil {
		keys, send = append(keys, match[1]), true
	}
	at := func(version *value.Version) (found any) {
		found = version.Status().Whole
		for _, key := range keys {
			found = value.At(found, key)
		}
		return found
	}
	path, zero := strings.Join(keys, "."), at(next)
	switch sent, listed := zeros[path]; {
	case zero == value.Absent{} || !value.IsZero(zero) || sent || len(keys) == 0:
		return "", false, false // once a value is known to be required, leaving it out cannot help
	case send:
		return path, true, true
	case zero == "":
		return path, false, !listed && cause.Type == metav1.CauseTypeFieldValueNotSupported
	default:
		return path, false, !listed && value.Equal(zero, at(base)) // or the reconcile means it
	}
}

// repair makes a key of an inherited condition valid. The server lets an old entry break
// a newer schema only while it can tell that the entry is unchanged.
func (f *form) repair(next *value.Version, field string, index int, key string) bool {
	if index >= len(next.Conditions) {
		return false
	}
	c := next.Conditions[index]
	if !value.Alike(&c, f.base.Find(c.Type)) {
		return false
	}
	valid.Condition(&c)
	mended, ok := value.Object{
		"status": c.Status, "reason": c.Reason, "message": valid.Cut(c.Message, valid.ShortMessage),
		value.ObservedKey: max(c.ObservedGeneration, 0), "lastTransitionTime": next.GetCreationTimestamp().UTC().Format(time.RFC3339),
	}[key]
	path := "/status/" + strings.NewReplacer(".", "/", "[", "/", "]", "").Replace(strings.TrimPrefix(field, "status."))
	if !ok || slices.ContainsFunc(f.repairs, func(op value.Operation) bool { return op.Path == path }) {
		return false
	}
	f.repairs = append(f.repairs, value.Add(path, mended))
	return true
}
