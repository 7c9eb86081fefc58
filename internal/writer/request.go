package writer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/diff"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/valid"
)

// The server refuses a JSON patch with more operations.
const maxOperations = 10000

// statusRequest is one locked write from the session's base to next. It sends
// only what differs. If the server refuses it for how it was put, rather than for
// what the pass changed, it is put another way.
type statusRequest struct {
	*Session
	next    metav1.Object
	options []client.SubResourcePatchOption

	zeros diff.Zeros
	// raw is the status with the keys that the server has, once it has been read.
	raw any
	// repaired are the types of inherited conditions that are sent again.
	repaired []string
}

func (r *statusRequest) send(ctx context.Context) (client.Object, error) {
	r.zeros = r.memory.learnZeros(nil)
	for attempt := 1; ; attempt++ {
		patch, err := r.patch()
		if err != nil {
			return nil, apierrors.NewBadRequest(err.Error()) // as if the server had been sent it
		}
		reply := Stub(r.obj)
		err = r.api.Client.Status().Patch(ctx, reply, patch, r.options...)
		switch {
		case err == nil || attempt == Attempts:
			return reply, err
		case patch.Type() == types.JSONPatchType && patchFailed(err):
			if err := r.readRaw(ctx, err); err != nil {
				return nil, err
			}
		case !r.relaxValidation(err) && !r.followCauses(err):
			return nil, err
		}
	}
}

// patch prefers a merge patch, which need not know which keys exist.
func (r *statusRequest) patch() (client.Patch, error) {
	from := r.base
	if r.repaired != nil {
		from = r.layout.Snapshot(from)
		r.editConditions(from, r.repaired, func(c *metav1.Condition) { c.Reason = "!" }) // no repaired entry has this
	}
	stored, errBase := r.layout.Encode(from)
	wanted, errNext := r.layout.Encode(r.next)
	if err := errors.Join(errBase, errNext); err != nil {
		return nil, err
	}
	base, next := r.zeros.Apply(stored, wanted)
	merge, exact := diff.MergePatch(base, next)
	if !exact {
		raw := r.raw
		if raw == nil {
			raw = stored
		}
		if ops := diff.JSONPatch("/status", base, next, raw); len(ops) < maxOperations {
			return jsonPatch(append(ops, lockAt(r.lock))), nil
		}
	}
	data, err := json.Marshal(diff.Object{"metadata": diff.Object{"resourceVersion": r.lock}, "status": merge})
	return client.RawPatch(types.MergePatchType, data), err
}

// readRaw finds out why a JSON patch could not be applied. It returns nil if
// the patch had only guessed wrongly which keys exist.
func (r *statusRequest) readRaw(ctx context.Context, failed error) error {
	stub, err := r.api.rawStub(r.obj)
	if err != nil {
		return err
	}
	fresh, err := r.api.Read(ctx, stub)
	switch {
	case err != nil:
		return err
	case fresh.GetResourceVersion() != r.lock:
		return Conflict(r.obj, "it has changed since it was read")
	case r.raw != nil:
		return failed
	}
	r.raw = diff.At(rawContent(fresh), "status")
	return nil
}

const laxValidation = client.FieldValidation(metav1.FieldValidationIgnore)

var unknownField = regexp.MustCompile(`unknown field "([^"]*)"`)

// relaxValidation lets a client with strict field validation write to a kind
// that has no observedGeneration. The operator's own fields stay strict.
func (r *statusRequest) relaxValidation(err error) bool {
	unknown := unknownField.FindAllStringSubmatch(statusOf(err).Message, -1)
	operators := func(match []string) bool {
		return match[1] != "status.observedGeneration" && !strings.HasSuffix(match[1], "].observedGeneration")
	}
	if unknown == nil || slices.ContainsFunc(unknown, operators) || slices.Contains(r.options, client.SubResourcePatchOption(laxValidation)) {
		return false
	}
	r.options = append(r.options, laxValidation)
	return true
}

var (
	conditionField = regexp.MustCompile(`^(?:\w+\.)*conditions\[(\d+)\]\.?(\w*)`)
	// A CEL rule requires a key by reading it.
	missingKey = regexp.MustCompile(`no such key: (\w+)`)
)

// followCauses mends what a schema has refused, where that is not the pass's
// doing. It reports whether there is anything new to try.
func (r *statusRequest) followCauses(err error) (changed bool) {
	status := statusOf(err)
	if status.Reason != metav1.StatusReasonInvalid || status.Details == nil {
		return false
	}
	learned, repairs := diff.Zeros{}, map[int][]string{}
	for _, cause := range status.Details.Causes {
		if match := conditionField.FindStringSubmatch(cause.Field); match != nil {
			index, _ := strconv.Atoi(match[1])
			repairs[index] = append(repairs[index], match[2])
		} else if path, send, ok := r.zeroBehind(cause); ok {
			learned[path], changed = send, true
		}
	}
	r.zeros = r.memory.learnZeros(learned)
	for index, keys := range repairs {
		changed = r.repair(index, keys) || changed
	}
	return changed
}

// zeroBehind returns the zero value that a cause is about, and whether to send
// it from now on. It reports false if that is nothing new.
func (r *statusRequest) zeroBehind(cause metav1.StatusCause) (path string, send, ok bool) {
	keys := slices.DeleteFunc(strings.Split(cause.Field, "."), func(key string) bool { return key == "" || key == "<nil>" })
	if len(keys) > 0 && keys[0] == "status" {
		keys = keys[1:]
	}
	send = cause.Type == metav1.CauseTypeFieldValueRequired
	if match := missingKey.FindStringSubmatch(cause.Message); match != nil {
		keys, send = append(keys, match[1]), true
	}
	at := func(obj metav1.Object) (value any) {
		value = r.encode(obj)
		for _, key := range keys {
			value = diff.At(value, key)
		}
		return value
	}
	path, value := strings.Join(keys, "."), at(r.next)
	switch sent, listed := r.zeros[path]; {
	case value == diff.Absent{} || !diff.IsZero(value) || sent || len(keys) == 0:
		return "", false, false // once a value is known to be required, leaving it out cannot help
	case send:
		return path, true, true
	case value == "":
		return path, false, !listed && cause.Type == metav1.CauseTypeFieldValueNotSupported
	default:
		return path, false, !listed && diff.Equal(value, at(r.base)) // or the pass means it
	}
}

// repair makes an inherited condition valid. The server lets an old entry break
// a newer schema only while it can tell that the entry is unchanged.
func (r *statusRequest) repair(index int, refusedKeys []string) bool {
	list := r.layout.State(r.next).Conditions
	if index >= len(list) {
		return false
	}
	c := list[index]
	if slices.Contains(r.repaired, c.Type) || !fields.Same(&c, fields.Find(r.Stored().Conditions, c.Type)) {
		return false
	}
	r.repaired = append(r.repaired, c.Type)
	valid.Condition(&c)
	c.ObservedGeneration = max(c.ObservedGeneration, 0)
	if c.LastTransitionTime.IsZero() {
		c.LastTransitionTime = metav1.Now().Rfc3339Copy()
	}
	if slices.Contains(refusedKeys, "message") {
		c.Message = valid.Cut(c.Message, valid.ShortMessage)
	}
	// Two edits, since an unstructured entry gains its missing keys only when it changes.
	r.editConditions(r.next, []string{c.Type}, func(entry *metav1.Condition) { entry.Reason = "!" })
	r.editConditions(r.next, []string{c.Type}, func(entry *metav1.Condition) { *entry = c })
	return true
}

func (s *Session) editConditions(obj metav1.Object, conditionTypes []string, edit func(*metav1.Condition)) {
	list := slices.Clone(s.layout.Conditions(obj))
	for _, conditionType := range conditionTypes {
		edit(fields.Find(list, conditionType))
	}
	s.layout.SetConditions(obj, list)
}

func jsonPatch(ops []diff.Operation) client.Patch {
	data, err := json.Marshal(ops)
	if err != nil {
		panic(fmt.Sprintf("encoding values that were decoded from JSON: %v", err))
	}
	return client.RawPatch(types.JSONPatchType, data)
}

// lockAt makes the server answer a JSON patch with a conflict if the object has
// another resourceVersion.
func lockAt(version string) diff.Operation { return diff.Replace("/metadata/resourceVersion", version) }
