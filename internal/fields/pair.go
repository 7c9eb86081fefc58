package fields

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// pair returns, for each condition of list, the index of its counterpart in
// other, or -1. Counterparts have the same type, and none is used twice. Among
// duplicates the closest are paired first, so that each keeps its own extras.
func pair(list, other []metav1.Condition) []int {
	pairs, taken := slices.Repeat([]int{-1}, len(list)), make([]bool, len(other))
	for _, alike := range []func(i, j int) bool{
		func(i, j int) bool { return i == j && Same(&list[i], &other[j]) },
		func(i, j int) bool { return Same(&list[i], &other[j]) },
		func(i, j int) bool {
			return list[i].Status == other[j].Status && list[i].Reason == other[j].Reason && list[i].Message == other[j].Message
		},
		func(int, int) bool { return true },
	} {
		for i := range list {
			for j := 0; pairs[i] < 0 && j < len(other); j++ {
				if !taken[j] && list[i].Type == other[j].Type && alike(i, j) {
					pairs[i], taken[j] = j, true
				}
			}
		}
	}
	return pairs
}
