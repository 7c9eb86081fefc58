// Package valid turns any text into what the API server accepts in a condition.
package valid

import (
	"fmt"
	"strings"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	maxReason = 1024
	// MaxMessage is in bytes. A CRD counts characters and built-in kinds count
	// bytes, and bytes satisfy both.
	MaxMessage = 32768
	cutMark    = "… [cut]"
)

// ShortMessage is a length in bytes that fits a CRD with its own limit on messages.
const ShortMessage = 256

// Condition repairs c's status, reason and message.
func Condition(c *metav1.Condition) {
	c.Status, c.Reason, c.Message = Status(c.Status), Reason(c.Reason), Message(c.Message)
}

// Status returns Unknown for anything but True and False.
func Status(s metav1.ConditionStatus) metav1.ConditionStatus {
	if s == metav1.ConditionTrue || s == metav1.ConditionFalse {
		return s
	}
	return metav1.ConditionUnknown
}

// Reason returns a valid reason unchanged, and joins the words of any other in
// CamelCase.
func Reason(reason string) string {
	if isReason(reason) {
		return reason
	}
	var joined strings.Builder
	for word := range strings.FieldsFuncSeq(reason, func(r rune) bool { return !isLetter(r) && !isDigit(r) }) {
		if joined.Len() == 0 && isDigit(rune(word[0])) {
			joined.WriteString("Reason")
		}
		joined.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	if joined.Len() == 0 {
		return "Unspecified"
	}
	return joined.String()[:min(joined.Len(), maxReason)]
}

// isReason is the server's pattern, by hand because every Mark call runs it.
func isReason(reason string) bool {
	if reason == "" || len(reason) > maxReason || !isLetter(rune(reason[0])) {
		return false
	}
	for i := 1; i < len(reason); i++ {
		if r := rune(reason[i]); !isLetter(r) && !isDigit(r) && r != '_' && (r != ',' && r != ':' || i == len(reason)-1) {
			return false
		}
	}
	return true
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
func isDigit(r rune) bool  { return '0' <= r && r <= '9' }

// Message returns text that fits a condition.
func Message(message string) string { return Cut(message, MaxMessage) }

// Cut returns valid UTF-8 of at most limit bytes. Longer text is cut between
// characters and marked as cut.
func Cut(text string, limit int) string {
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	if len(text) <= limit {
		return text
	}
	end := max(limit-len(cutMark), 0)
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + cutMark
}

// Type returns why the server would refuse a condition type, or nil.
func Type(conditionType string) error {
	if len(validation.IsQualifiedName(conditionType)) > 0 {
		return fmt.Errorf(`%q is not a valid condition type: use up to 63 letters, digits, "-", "_" and ".", as in "Ready" or "example.com/Ready"`, conditionType)
	}
	return nil
}
