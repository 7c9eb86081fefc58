package capi

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	upstream "sigs.k8s.io/cluster-api/util/conditions"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/optional"
)

// SummaryOptions are the optional argument of [Summarizer].
type SummaryOptions struct {
	Reasons Reasons
}

// Summarizer returns a function for status.Options.Summarize, which you can also
// call yourself. It computes Ready by the rules of [conditions.Set.Summarize],
// but with Cluster API's reason and message. The message has one line,
// "* Type: message", for each input that is unhealthy or Unknown, in the order of
// the condition set.
func Summarizer(options ...SummaryOptions) func(conditions.Set, metav1.Object) conditions.Verdict {
	reasons := optional.Merge(options).Reasons
	return func(set conditions.Set, obj metav1.Object) conditions.Verdict {
		return reasons.apply(summarize(set, obj))
	}
}

// Cluster API refuses to summarize nothing, while a set whose inputs are all
// negative and absent is healthy. A True input with no message leaves no trace.
const filler = "(no inputs)"

func summarize(set conditions.Set, obj metav1.Object) conditions.Verdict {
	if fields.IsNil(obj) {
		return set.Summarize(obj)
	}
	inputs := &source{list: []metav1.Condition{{Type: filler, Status: metav1.ConditionTrue}}}
	types := upstream.ForConditionTypes{filler}
	var negative []string
	for _, member := range set.Members() {
		if member.Healthy == "" {
			continue
		}
		if member.Healthy == metav1.ConditionFalse {
			negative = append(negative, member.Type)
		}
		types = append(types, member.Type)
		inputs.list = append(inputs.list, input(obj, member.Type, "Condition")...)
	}
	return verdictOf(upstream.NewSummaryCondition(inputs, set.Summary(), types,
		upstream.NegativePolarityConditionTypes(negative), upstream.IgnoreTypesIfMissing(negative)))
}
