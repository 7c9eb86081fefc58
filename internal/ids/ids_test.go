package ids

import (
	"regexp"
	"testing"
)

func TestIDsRepeatOnlyFromSequenceToSequence(t *testing.T) {
	var first, second Sequence
	one, two := first.In(t.Context()), second.In(t.Context())
	drawn := []string{New(one, "a"), New(one, "a"), New(one, "b"), New(t.Context(), "a"), New(t.Context(), "a")}
	seen := map[string]bool{}
	for _, id := range drawn {
		if seen[id] || !regexp.MustCompile(`^[a-z2-7]{16}$`).MatchString(id) {
			t.Errorf("%q is repeated or malformed, in %q", id, drawn)
		}
		seen[id] = true
	}
	if b, a := New(two, "b"), New(two, "a"); a != drawn[0] || b != drawn[2] {
		t.Errorf("in another order it drew %q and %q, want %q and %q", a, b, drawn[0], drawn[2])
	}
}
