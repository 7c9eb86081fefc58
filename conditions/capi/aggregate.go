package capi

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	upstream "sigs.k8s.io/cluster-api/util/conditions"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/optional"
)

// AggregateOptions are the optional last argument of [Aggregate].
type AggregateOptions struct {
	Reasons Reasons
	// Negative is for a condition that is healthy when False, such as
	// Deleting. The result is then True if any object's condition is True.
	Negative bool
	// Expected is how many objects there should be, such as spec.replicas. Each
	// missing one counts as Unknown. Nil means one, so that an empty list
	// from a lagging cache gives Unknown.
	Expected *int32
}

// Aggregate combines one condition of many objects, as [conditions.All] does,
// but with Cluster API's reason and message. Objects with the same message share
// a line, and control plane Machines come first. The order of objs does not
// matter. Set the result on your object with [conditions.Mark].
func Aggregate[T metav1.Object](objs []T, conditionType string, options ...AggregateOptions) conditions.Verdict {
	settings := optional.Merge(options)
	healthy, expected := metav1.ConditionTrue, 1
	var negative upstream.NegativePolarityConditionTypes
	if settings.Negative {
		healthy, negative = metav1.ConditionFalse, append(negative, conditionType)
	}
	if settings.Expected != nil {
		expected = int(*settings.Expected)
	}

	inputs := sources(objs, conditionType, settings.Negative)
	if len(inputs) == 0 { // which Cluster API refuses; this one leaves no trace
		inputs = []*source{{list: []metav1.Condition{{Type: conditionType, Status: healthy}}}}
	}
	verdict := verdictOf(upstream.NewAggregateCondition(inputs, conditionType, negative))
	if len(objs) < expected {
		shortfall := fmt.Sprintf("* Found %d of %d expected objects", len(objs), expected)
		if verdict.Status == healthy {
			verdict = conditions.Verdict{Status: metav1.ConditionUnknown, Reason: conditions.ReasonTooFewObjects, Message: shortfall}
		} else {
			verdict.Message = shortfall + "\n" + verdict.Message
		}
	}
	return settings.Reasons.apply(verdict)
}

// sources gives each object a name of its own and sorts by it. Cluster API
// breaks ties by names in the order given, and a cache lists in any order, so
// the message would otherwise change with each reconcile.
func sources[T metav1.Object](objs []T, conditionType string, negative bool) []*source {
	namespaces := map[string]bool{}
	for _, obj := range objs {
		if !fields.IsNil(obj) {
			namespaces[obj.GetNamespace()] = true
		}
	}
	inputs := make([]*source, len(objs))
	for i, obj := range objs {
		s := &source{}
		if negative { // such as Deleting, whose True is no claim of health
			s.list = input(obj, conditionType, "Condition "+conditionType)
		} else {
			s.list = childInput(obj, conditionType)
		}
		inputs[i] = s
		if fields.IsNil(obj) {
			s.Kind, s.Name = "Object", "(missing)"
			if typ := reflect.TypeOf(obj); typ != nil {
				s.Kind = typ.Elem().Name()
			}
			continue
		}
		s.Kind, s.Name, s.Labels = fields.Kind(obj), obj.GetName(), obj.GetLabels()
		if s.list != nil { // objects share a line only if their messages leave out their names
			s.list[0].Message = strings.TrimPrefix(s.list[0].Message, fields.Describe(obj)+" ")
		}
		if len(namespaces) > 1 {
			s.Name = fields.Name(obj)
		}
	}
	slices.SortFunc(inputs, func(a, b *source) int { return cmp.Compare(a.Name, b.Name) })
	return inputs
}
