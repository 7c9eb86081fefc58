package freshness

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhatAStampSaysOfAGeneration(t *testing.T) {
	type answers struct{ names, holds, proves, ahead bool }
	for why, c := range map[string]struct {
		own, observed, generation int64
		want                      answers
	}{
		"its own stamp comes first":           {2, 1, 2, answers{true, true, true, false}},
		"even if the top-level one is newer":  {1, 2, 2, answers{}},
		"the top-level one stands in":         {0, 2, 2, answers{true, true, true, false}},
		"none at all is taken at its word":    {0, 0, 2, answers{holds: true}},
		"none is proof for the only spec":     {0, 0, 1, answers{holds: true, proves: true}},
		"a kind with no generation":           {0, 0, 0, answers{holds: true, proves: true}},
		"a backup'g is from the future":       {7, 0, 1, answers{ahead: true}},
		"the CRD'g default names no spec yet": {0, -1, 1, answers{}},
	} {
		stamp := Of(&metav1.Condition{ObservedGeneration: c.own}, c.observed)
		got := answers{stamp.Names(c.generation), stamp.Holds(c.generation), stamp.Proves(c.generation), stamp.Ahead(c.generation)}
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", why, got, c.want)
		}
	}
}
