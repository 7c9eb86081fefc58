package conditionstest

import (
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/builtin"
	"github.com/statusguard/statusguard/internal/fields"
)

// TestingT is the part of testing.TB that this package uses. Ginkgo's GinkgoT() has
// it too.
type TestingT interface {
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

var (
	errNoType        = errors.New(`conditionstest: the expectation names no condition: build it with, say, conditionstest.True("Ready")`)
	errNoExpectation = errors.New(`conditionstest: nothing is expected: pass, say, conditionstest.True("Ready")`)
	errNilObject     = errors.New("conditionstest: the object is nil: pass a pointer to the object")
)

// Assert fails the test, and lets it continue, unless obj meets every
// expectation. It looks at obj as it is in memory.
func Assert(t TestingT, obj metav1.Object, expectations ...Expectation) {
	t.Helper()
	if err := validate(obj, expectations); err != nil {
		t.Fatalf("%v", err)
	} else if report := unmet(obj, expectations); report != "" {
		t.Errorf("%s", report)
	}
}

// Check is [Assert] for code that wants an error, such as a crashtest scenario.
func Check(obj metav1.Object, expectations ...Expectation) error {
	if err := validate(obj, expectations); err != nil {
		return err
	}
	if report := unmet(obj, expectations); report != "" {
		return errors.New(report)
	}
	return nil
}

func validate(obj metav1.Object, expectations []Expectation) error {
	switch {
	case fields.IsNil(obj):
		return errNilObject
	case len(expectations) == 0:
		return errNoExpectation
	}
	for _, e := range expectations {
		if err := e.validate(); err != nil {
			return err
		}
	}
	return nil
}

// unmet reports every expectation that obj fails, or returns "" if none.
func unmet(obj metav1.Object, expectations []Expectation) string {
	var report string
	for _, e := range expectations {
		if why := e.mismatch(obj); why != "" {
			report += fmt.Sprintf("want %s, but %s\n", e, why)
			// The table has only what is stored.
			if c := builtin.Read(obj, e.conditionType); c != nil {
				report += fields.Describe(obj) + " " + c.Predicate + "\n"
			}
		}
	}
	if report == "" {
		return ""
	}
	return report + table(obj)
}
