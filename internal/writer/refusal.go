package writer

import (
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/diff"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/refusal"
	"github.com/statusguard/statusguard/internal/valid"
)

// This file mends a status request that was refused for how it was put.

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

// A CEL rule requires a key by reading it.
var missingKey = regexp.MustCompile(`no such key: (\w+)`)

// followCauses mends what a schema has refused, where that is not the pass's
// doing. It reports whether there is anything new to try.
func (r *statusRequest) followCauses(err error) (changed bool) {
	status := statusOf(err)
	if status.Reason != metav1.StatusReasonInvalid || status.Details == nil {
		return false
	}
	learned, repairs := diff.Zeros{}, map[int][]string{}
	for _, cause := range status.Details.Causes {
		if index, key, ok := refusal.ConditionAt(cause.Field); ok {
			repairs[index] = append(repairs[index], key)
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

var statusConditionKey = regexp.MustCompile(`^(?:status\.)?conditions\[\d+\]\.(\w+)`)

// RefusedConditionKey returns the key in status.conditions for which a schema has
// refused a write. It is empty if there is none.
func RefusedConditionKey(err error) string {
	for _, cause := range causesOf(err) {
		if match := statusConditionKey.FindStringSubmatch(cause.Field); match != nil {
			return match[1]
		}
	}
	return ""
}
