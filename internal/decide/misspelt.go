package decide

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
)

// maxUndeclared bounds the pairs of names to compare.
const maxUndeclared = 16

// nameMisspelt adds to a summary the undeclared conditions that look like an input which
// nothing has set. It goes by the name, since the stored status does not say who set what.
func (d *decider) nameMisspelt(summary conditions.Verdict) conditions.Verdict {
	var undeclared []metav1.Condition
	for _, c := range d.next.Conditions {
		if d.Role(c.Type) == Shared && len(undeclared) < maxUndeclared {
			undeclared = append(undeclared, c)
		}
	}
	if undeclared == nil {
		return summary
	}
	for _, member := range d.Members {
		input := d.next.Find(member.Type)
		unset := input == nil || input.Status == metav1.ConditionUnknown && input.Message == d.Set.Baseline().Message
		if member.Healthy == "" || !unset {
			continue
		}
		for _, c := range undeclared {
			matters := member.Healthy == metav1.ConditionTrue || c.Status == metav1.ConditionTrue
			if matters && alike(c.Type, member.Type) {
				hint := fmt.Sprintf("%s is set but is not in the condition set: was %s meant?", c.Type, member.Type)
				summary.Message = strings.TrimPrefix(summary.Message+"; "+hint, "; ")
				break
			}
		}
	}
	return summary
}

// alike reports whether two names differ in about a quarter of their letters at most.
func alike(a, b string) bool {
	a, b = strings.ToLower(a), strings.ToLower(b)
	row := make([]int, len(b)+1) // the edit distances from the part of a so far to each prefix of b
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return 4*row[len(b)] <= len(b)+3
}
