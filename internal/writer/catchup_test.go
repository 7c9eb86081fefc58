package writer

import "testing"

// An aggregated API server need not use numbers.
func TestVersionThatCannotBeComparedIsNotTrusted(t *testing.T) {
	if atLeast("b", "a") || !atLeast("a", "a") {
		t.Error("an opaque version must count only when it is the very one that was written")
	}
}
