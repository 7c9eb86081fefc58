package check

import (
	"github.com/statusguard/statusguard/crashtest/internal/store"
	"github.com/statusguard/statusguard/internal/builtin"
)

const ready = "Ready"

// ChildState is ConditionState under the rules for built-in kinds. What those add is on a second line, which is
// no part of a finding's ID.
func ChildState(o *store.Object, conditionType string) string {
	stored, c := ConditionState(o, conditionType), workedOut(o, conditionType)
	switch {
	case c == nil, stored != True && stored != absent:
		return stored
	case c.State == builtin.Reached:
		return True
	}
	return "not True\n" + o.Key.String() + " " + c.Predicate
}

type workedOutKey struct{ conditionType string }

func workedOut(o *store.Object, conditionType string) *builtin.Condition {
	return store.Derived(o, workedOutKey{conditionType}, func() *builtin.Condition { return builtin.Read(&o.Unstructured, conditionType) })
}
