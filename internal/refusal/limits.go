// Package refusal reads why a server has refused a status, and finds the least that
// the next write has to give up. It does no I/O.
package refusal

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/valid"
	"github.com/statusguard/statusguard/internal/value"
)

// Limits are what a server does not take in conditions. The zero value has none.
type Limits struct {
	// Types are refused, of the conditions that the guard adds of its own accord.
	Types []string
	// Reasons are those to choose from, or nil. They are the only ones allowed, unless
	// Refused is set: a rule other than an enum shows only which it does not take.
	Reasons, Refused []string
	// Message is the most characters in one, unless it is zero.
	Message int
	// Parents is the most entries in the list of parents or ancestors, unless it is zero.
	Parents int
	// Unsigned is set if status.observedGeneration cannot be negative.
	Unsigned bool
	// Standard is set once it has refused a status or a reason that metav1.Condition does not allow.
	Standard bool
}

// Write is a status that was refused.
type Write struct {
	Sent, Stored value.State
	// Extra reports whether the guard adds a condition of its own accord.
	Extra func(conditionType string) bool
	// Parents is the key of the list in which the guard keeps entries, or "".
	Parents string
	Answer  metav1.Status
}

var (
	conditionField = regexp.MustCompile(`^(?:\w+\.)*conditions\[(\d+)\]\.?(\w*)`)
	quotedValue    = regexp.MustCompile(`"([^"]*)"`)
	mostItems      = regexp.MustCompile(`at most (\d+) item`)
	longest        = regexp.MustCompile(`(?:more|longer) than (\d+)`)
)

// ConditionAt returns the index and the key that a cause's field names in a list of conditions.
func ConditionAt(field string) (index int, key string, ok bool) {
	match := conditionField.FindStringSubmatch(field)
	if match == nil {
		return 0, "", false
	}
	index, err := strconv.Atoi(match[1])
	return index, match[2], err == nil
}

// Causes returns what an answer says of single fields, or nil.
func Causes(answer metav1.Status) []metav1.StatusCause {
	if answer.Details == nil {
		return nil
	}
	return answer.Details.Causes
}

// Learn adds the limits that a schema has stated, and reports whether any is new.
func (l Limits) Learn(w Write) (_ Limits, learned bool) {
	for _, cause := range Causes(w.Answer) {
		if strings.TrimPrefix(cause.Field, "status.") == "observedGeneration" && w.Sent.Observed < 0 && !l.Unsigned {
			l.Unsigned, learned = true, true
		}
		if match := mostItems.FindStringSubmatch(cause.Message); match != nil && l.Parents == 0 && w.Parents != "" && strings.TrimPrefix(cause.Field, "status.") == w.Parents {
			l.Parents, _ = strconv.Atoi(match[1])
			learned = learned || l.Parents > 0
		}
		index, key, ok := ConditionAt(cause.Field)
		if !ok || index >= len(w.Sent.Conditions) {
			continue
		}
		switch c := w.Sent.Conditions[index]; {
		case !l.Standard && !value.Alike(&c, w.Stored.Find(c.Type)) && (key == "status" && c.Status != valid.Status(c.Status) || key == "reason" && c.Reason != valid.Reason(c.Reason)):
			l.Standard, learned = true, true
		case key == "type" && w.Extra(c.Type) && !slices.Contains(l.Types, c.Type):
			l.Types, learned = append(slices.Clone(l.Types), c.Type), true
		case key == "reason" && l.Allows(c.Reason) && !value.Same(&c, w.Stored.Find(c.Type)):
			if enum := enumIn(cause.Message); enum == nil {
				l.Refused, learned = append(slices.Clone(l.Refused), c.Reason), true
			} else if !slices.Contains(enum, c.Reason) {
				l.Reasons, l.Refused, learned = enum, nil, true
			}
		case key == "message" && cause.Type == metav1.CauseType("FieldValueTooLong"):
			limit := 0
			if match := longest.FindStringSubmatch(cause.Message); match != nil {
				limit, _ = strconv.Atoi(match[1])
			}
			if limit = cmp.Or(limit, valid.ShortMessage); l.Message == 0 || limit < l.Message {
				l.Message, learned = limit, true
			}
		}
	}
	if l.Refused != nil {
		l.Reasons = slices.DeleteFunc(w.likelyReasons(), func(reason string) bool { return !l.Allows(reason) })
	}
	return l, learned
}

func enumIn(message string) (values []string) {
	_, enum, _ := strings.Cut(message, "supported values: ")
	for _, match := range quotedValue.FindAllStringSubmatch(enum, -1) {
		values = append(values, match[1])
	}
	return values
}

// likelyReasons are those that are in use, and a short one for each sense.
func (w Write) likelyReasons() (reasons []string) {
	for _, c := range slices.Concat(w.Sent.Conditions, w.Stored.Conditions) {
		if c.Reason == valid.Reason(c.Reason) {
			reasons = append(reasons, c.Reason)
		}
	}
	return append(reasons, "Ready", "Pending", "Failed")
}

// Guess narrows the limits after a refusal that states none, as a webhook's or one for
// size. It shortens messages, then leaves out new extra conditions, and then reports false.
func (l Limits) Guess(w Write) (_ Limits, narrowed bool) {
	namesAnother := func(cause metav1.StatusCause) bool {
		index, key, ok := ConditionAt(cause.Field)
		return ok && key != "message" && index < len(w.Sent.Conditions) && !w.Extra(w.Sent.Conditions[index].Type)
	}
	if named, mentioned := Fields(w.Answer); named != nil || mentioned != nil || slices.ContainsFunc(Causes(w.Answer), namesAnother) {
		return l, false
	}
	for _, c := range w.Sent.Conditions {
		long := utf8.RuneCountInString(c.Message) > valid.ShortMessage && !value.Same(&c, w.Stored.Find(c.Type))
		if long && (l.Message == 0 || l.Message > valid.ShortMessage) {
			l.Message = valid.ShortMessage
			return l, true
		}
	}
	for _, c := range w.Sent.Conditions {
		if w.Extra(c.Type) && w.Stored.Find(c.Type) == nil && !slices.Contains(l.Types, c.Type) {
			l.Types, narrowed = append(slices.Clone(l.Types), c.Type), true
		}
	}
	return l, narrowed
}

// Allows reports whether a reason is within the limits.
func (l Limits) Allows(reason string) bool {
	if l.Refused != nil {
		return !slices.Contains(l.Refused, reason)
	}
	return l.Reasons == nil || slices.Contains(l.Reasons, reason)
}

// Cut returns a message that is within the limits.
func (l Limits) Cut(message string) string {
	if l.Message == 0 || utf8.RuneCountInString(message) <= l.Message {
		return message
	}
	if cut := valid.Cut(message, l.Message); len(cut) <= l.Message {
		return cut
	}
	return "" // there is no room even for the mark
}
