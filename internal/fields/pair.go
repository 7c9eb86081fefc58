package fields

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/value"
)

// pair returns, for each condition of list, the index of its counterpart in
// other, or -1. Counterparts have the same type, and none is used twice. Among
// duplicates the closest are paired first, so that each keeps its own extras.
func pair(list, other []metav1.Condition) []int {
	pairs, free := slices.Repeat([]int{-1}, len(list)), make(map[string][]int, len(other))
	for j := range other {
		free[other[j].Type] = append(free[other[j].Type], j)
	}
	for _, near := range []func(i, j int) bool{
		func(i, j int) bool { return i == j && value.Same(&list[i], &other[j]) },
		func(i, j int) bool { return value.Same(&list[i], &other[j]) },
		func(i, j int) bool { return value.Alike(&list[i], &other[j]) },
		func(int, int) bool { return true },
	} {
		for i := range list {
			candidates := free[list[i].Type]
			if k := slices.IndexFunc(candidates, func(j int) bool { return pairs[i] < 0 && near(i, j) }); k >= 0 {
				pairs[i] = candidates[k]
				free[list[i].Type] = slices.Delete(candidates, k, k+1)
			}
		}
	}
	return pairs
}
