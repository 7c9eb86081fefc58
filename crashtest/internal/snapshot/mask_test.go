package snapshot

import (
	"regexp"
	"testing"
)

func TestOnlyChanceIsMasked(t *testing.T) {
	const uid = "0b1e55ed-0000-4000-8000-00000000cafe"
	m := NewMasker([]*regexp.Regexp{regexp.MustCompile(`req-\d+`)})
	names := Names{Generated: map[string]string{"job-x7k2p": "job-"}, UID: func(s string) string { return map[string]string{uid: "Job job-x7k2p"}[s] }}
	for text, want := range map[string]string{
		`{"id":"abcdefghij234567","start":"2026-01-02T03:04:05Z","ownerUID":"` + uid + `","generation":3}`: `{"id":"<id>","start":"<time>","ownerUID":"<uid of Job job-<generated>>","generation":3}`,
		"backup-abcdefghijklmnop, then zzzzzzzzzzzzzzzz.":                                                  "backup-<id>, then <id>.",
		"since 2026-01-02 03:04:05.5 +0100 CET, or 2026-01-02T03:04:05.123+01:00":                          "since <time>, or <time>",
		"11111111-2222-3333-4444-555555555555 req-17":                                                      "<uuid> <masked>",
		"abcdefghijklmnopq abcdefghijklmno 0123456789abcdef Xabcdefghijklmnop job-other":                   "abcdefghijklmnopq abcdefghijklmno 0123456789abcdef Xabcdefghijklmnop job-other",
	} {
		if got := m.Text(text, names); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestKeysThatMaskAlikeAllCount(t *testing.T) {
	of := func(value map[string]any) *Snapshot {
		s := New(NewMasker(nil), Names{})
		s.Add("volumes", value)
		return s
	}
	one := of(map[string]any{"aaaaaaaaaaaaaaaa": true})
	if !one.Equal(of(map[string]any{"bbbbbbbbbbbbbbbb": true})) || one.Equal(of(map[string]any{"aaaaaaaaaaaaaaaa": true, "bbbbbbbbbbbbbbbb": true})) {
		t.Error("one random key should equal another, and differ from two")
	}
}
