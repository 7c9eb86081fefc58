package value

import "testing"

// An aggregated API server need not use numbers.
func TestVersionThatCannotBeComparedIsNotTrusted(t *testing.T) {
	if AtLeast("b", "a") || !AtLeast("a", "a") {
		t.Error("an opaque version must count only when it is the very one that was written")
	}
}
