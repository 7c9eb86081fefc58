package conditions

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/valid"
	"github.com/statusguard/statusguard/internal/value"
)

// Verdict is the content of a condition, without its type. [Mark] sets it.
type Verdict struct {
	Status  metav1.ConditionStatus
	Reason  string
	Message string
	// Failed is set if waiting will not make the status True, because a child has
	// given up: a Job has failed, a Deployment has passed its progress deadline, a
	// claim has lost its volume, or a custom object is Stalled. For a built-in kind,
	// ask for Ready to see that. It is not stored.
	Failed bool
}

// ReasonSatisfied is the reason of a True result from [All], [Any] or
// [Set.Summarize]. Any other result has the reason of the first object or input
// that its message names.
const ReasonSatisfied = "Satisfied"

// These bound a verdict's message to under 6 KiB.
const (
	maxNamed  = 5
	maxDetail = 1024
)

func (r Reading) reason() string {
	if r.Freshness != Fresh {
		return string(r.Freshness)
	}
	return valid.Reason(r.Stored.Reason)
}

func (r Reading) explain(conditionType string) string {
	switch {
	case r.Freshness == Absent, r.Freshness == Stale && value.HasPlaceholderTime(&r.Stored):
		return conditionType + " is not reported"
	case r.Freshness == Stale:
		return conditionType + " describes another generation"
	default:
		return conditionType + " is " + string(r.Status) + ": " + cmp.Or(r.Stored.Message, r.reason())
	}
}

// enumerate joins the first few of total details and counts the rest.
func enumerate(details []string, total int) string {
	details = details[:min(len(details), maxNamed)]
	for i, detail := range details {
		details[i] = valid.Cut(detail, maxDetail)
	}
	if total > len(details) {
		details = append(details, fmt.Sprintf("and %d more", total-len(details)))
	}
	return strings.Join(details, "; ")
}
