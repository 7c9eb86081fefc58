package snapshot

import "testing"

func TestAnObjectIsMaskedAgainOnlyWhenItsNamesChange(t *testing.T) {
	const text = "job-bcdfg of 01234567-89ab-cdef-0123-456789abcdef"
	var memo Memo
	maskings := 0
	for i, c := range []struct {
		owner     string
		generated map[string]string
		want      string
		maskings  int
	}{
		{"a", nil, "job-bcdfg of <uid of a>", 1},
		{"a", nil, "job-bcdfg of <uid of a>", 1},
		{"a deleted a", nil, "job-bcdfg of <uid of a deleted a>", 2},
		{"a deleted a", map[string]string{"job-bcdfg": "job-"}, "job-<generated> of <uid of a deleted a>", 3},
	} {
		got := memo.get(Names{Generated: c.generated, UID: func(string) string { return c.owner }}, func(names Names) any {
			maskings++
			return NewMasker(nil).Text(text, names)
		})
		if got != c.want || maskings != c.maskings {
			t.Errorf("case %d: got %q after %d maskings, want %q after %d", i, got, maskings, c.want, c.maskings)
		}
	}
}
