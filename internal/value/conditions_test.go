package value

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/property"
)

func TestFindReturnsTheFirstOfAType(t *testing.T) {
	name := property.StringOf("ab", 0, 3)
	property.Check(t, func(t *property.T) {
		list := property.SliceOfN(property.Map(name, func(name string) metav1.Condition { return metav1.Condition{Type: name} }), 0, 2*shortList).Draw(t, "list")
		wanted := name.Draw(t, "type")
		var want *metav1.Condition
		if i := slices.IndexFunc(list, func(c metav1.Condition) bool { return c.Type == wanted }); i >= 0 {
			want = &list[i]
		}
		if got := NewState(list, 0).Find(wanted); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
