package property_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/statusguard/statusguard/internal/property"
)

type report struct{ text string }

func (*report) Helper()                             {}
func (r *report) Fatalf(format string, args ...any) { r.text = fmt.Sprintf(format, args...) }

func TestFalseClaimFailsWithItsSmallestInput(t *testing.T) {
	for want, fail := range map[string]func(*property.T){
		"fails: too large":   func(t *property.T) { t.Fatal("too large") },
		"fails: panic: oops": func(*property.T) { panic("oops") },
	} {
		var got report
		property.Check(&got, func(t *property.T) {
			if slices.Max(property.SliceOfN(property.IntRange(0, 1000), 1, 20).Draw(t, "list")) >= 700 {
				fail(t)
			}
		})
		if !strings.Contains(got.text, want) || !strings.HasSuffix(got.text, "\nlist: []int{700}") {
			t.Errorf("want %q and a list of only 700, got %q", want, got.text)
		}
	}
}
