package conditionstest

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
)

// Expectation describes one condition. Start with [True], [False], [Unknown] or
// [Absent]. Its methods return copies, so it is safe to share.
type Expectation struct {
	conditionType string
	freshness     conditions.Freshness
	status        metav1.ConditionStatus // empty when the condition must be absent
	reason        *string
	fragment      *string
}

// True expects a condition to be True and not stale.
func True(conditionType string) Expectation { return present(conditionType, metav1.ConditionTrue) }

// False expects a condition to be False and not stale.
func False(conditionType string) Expectation { return present(conditionType, metav1.ConditionFalse) }

// Unknown expects a condition to be stored as Unknown and not stale. For an
// absent or a stale condition, use [Absent] and [Expectation.Stale].
func Unknown(conditionType string) Expectation {
	return present(conditionType, metav1.ConditionUnknown)
}

// Absent expects the object to have no condition of this type.
func Absent(conditionType string) Expectation {
	return Expectation{conditionType: conditionType, freshness: conditions.Absent}
}

func present(conditionType string, status metav1.ConditionStatus) Expectation {
	return Expectation{conditionType: conditionType, freshness: conditions.Fresh, status: status}
}

// WithReason also expects exactly this reason.
func (e Expectation) WithReason(reason string) Expectation {
	e.reason = &reason
	return e
}

// WithMessageContaining also expects this text somewhere in the message.
func (e Expectation) WithMessageContaining(text string) Expectation {
	e.fragment = &text
	return e
}

// Stale expects the condition to be stale: to describe another generation than
// the object's. Its status is compared as it is stored.
func (e Expectation) Stale() Expectation {
	e.freshness = conditions.Stale
	return e
}

// String describes the expectation, as in "Ready=False with reason "DiskFull"".
func (e Expectation) String() string {
	if e.status == "" {
		return "no " + e.conditionType + " condition"
	}
	text := e.conditionType + "=" + string(e.status)
	if e.freshness == conditions.Stale {
		text += " (stale)"
	}
	joiner := " with "
	if e.reason != nil {
		text += fmt.Sprintf("%sreason %q", joiner, *e.reason)
		joiner = " and "
	}
	if e.fragment != nil {
		text += fmt.Sprintf("%sa message containing %q", joiner, *e.fragment)
	}
	return text
}

// validate refuses an expectation that says nothing, or that nothing can meet.
func (e Expectation) validate() error {
	switch {
	case e.conditionType == "":
		return errNoType
	case e.status == "" && e != Absent(e.conditionType):
		return fmt.Errorf("conditionstest: Absent(%q) cannot have a reason, a message or be stale: start with True, False or Unknown", e.conditionType)
	}
	return nil
}

// mismatch says how obj falls short, or returns "" if it does not.
func (e Expectation) mismatch(obj metav1.Object) string {
	reading := conditions.Get(obj, e.conditionType)
	switch absent := reading.Freshness == conditions.Absent; {
	case absent && e.status == "":
		return ""
	case absent:
		return "it is absent"
	case e.status == "":
		return "it is present"
	}
	var faults []string
	if reading.Freshness != e.freshness {
		faults = append(faults, "it is "+strings.ToLower(string(reading.Freshness)))
	}
	if reading.Stored.Status != e.status {
		faults = append(faults, fmt.Sprintf("its status is %q", reading.Stored.Status))
	}
	if e.reason != nil && reading.Stored.Reason != *e.reason {
		faults = append(faults, fmt.Sprintf("its reason is %q", reading.Stored.Reason))
	}
	if e.fragment != nil && !strings.Contains(reading.Stored.Message, *e.fragment) {
		faults = append(faults, "its message does not contain that")
	}
	return strings.Join(faults, " and ")
}
