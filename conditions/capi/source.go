package capi

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	upstream "sigs.k8s.io/cluster-api/util/conditions"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields"
)

// source shows Cluster API the conditions of any type, under the kind, name
// and labels that its messages use.
type source struct {
	metav1.PartialObjectMetadata
	list []metav1.Condition
}

func (s *source) GetConditions() []metav1.Condition { return s.list }

// input returns a condition as it should count, or nothing if it is absent. A
// stale one is Unknown, with subject as the start of its message.
func input(obj metav1.Object, conditionType, subject string) []metav1.Condition {
	reading := conditions.Get(preferV1Beta2(obj), conditionType)
	c := reading.Stored
	c.Status, c.Reason = reading.Status, cmp.Or(c.Reason, upstream.NoReasonReported)
	switch reading.Freshness {
	case conditions.Absent:
		return nil
	case conditions.Stale:
		// No generation numbers, so that stale objects share one line.
		c.Reason, c.Message = string(conditions.Stale), subject+" not yet reported for the current generation"
	default:
	}
	return []metav1.Condition{c}
}

// childInput is input for an object that another relies on. Like package
// conditions, it does not count on one that is being deleted.
func childInput(obj metav1.Object, conditionType string) []metav1.Condition {
	list := input(obj, conditionType, "Condition "+conditionType)
	if list != nil && list[0].Status == metav1.ConditionTrue && obj.GetDeletionTimestamp() != nil {
		list[0].Status, list[0].Reason, list[0].Message = metav1.ConditionUnknown, "Deleting", "Being deleted"
	}
	return list
}

// preferV1Beta2 returns a view of status.v1beta2.conditions if obj has them, as
// objects on the v1beta1 contract do, and otherwise obj.
func preferV1Beta2(obj metav1.Object) metav1.Object {
	if fields.IsNil(obj) {
		return obj
	}
	var list []metav1.Condition
	switch obj := obj.(type) {
	case interface{ GetV1Beta2Conditions() []metav1.Condition }:
		list = append(list, obj.GetV1Beta2Conditions()...)
	case runtime.Unstructured:
		// A status of another shape has no such conditions, which is no error.
		nested, _, _ := unstructured.NestedFieldNoCopy(obj.UnstructuredContent(), "status", "v1beta2")
		list = conditions.List(&unstructured.Unstructured{Object: map[string]any{"status": nested}})
	}
	if len(list) == 0 {
		return obj
	}
	for i := range list {
		list[i].ObservedGeneration = cmp.Or(list[i].ObservedGeneration, fields.Of(obj).Observed(obj))
	}
	view := &source{list: list}
	view.Generation = obj.GetGeneration()
	return view
}
