// Package snapshot makes the states of two runs comparable, and says where they differ.
package snapshot

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Masker replaces the parts of a text that differ from run to run by chance.
type Masker struct {
	patterns []*regexp.Regexp
	clock    *regexp.Regexp
	uuid     *regexp.Regexp
}

// NewMasker returns a Masker that also hides whatever the patterns match.
func NewMasker(patterns []*regexp.Regexp) *Masker {
	return &Masker{
		patterns: patterns,
		// RFC 3339, and time.Time's String.
		clock: regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d| [+-]\d{4} \w+( m=[+-][\d.]+)?)?`),
		uuid:  regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`),
	}
}

// Names is what one run knows about its own random names.
type Names struct {
	// Generated maps each name that the server generated to its prefix.
	Generated map[string]string
	// UID describes the object that has or had a UID, or returns "".
	UID func(uid string) string
	// Allocated describes an address or a port that the server has chosen, or returns "". It may be nil.
	Allocated func(address string) string
}

// maskGenerated goes from the longest name to the shortest, since one can be the prefix of another.
func (n Names) maskGenerated(s string) string {
	var found []string
	for name := range n.Generated {
		if strings.Contains(s, name) {
			found = append(found, name)
		}
	}
	slices.SortFunc(found, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	for _, name := range found {
		s = strings.ReplaceAll(s, name, n.Generated[name]+"<generated>")
	}
	return s
}

// maskAllocated looks up each word that may be an IPv4 address or a node port, and a text that is an IPv6 address.
func (n Names) maskAllocated(s string) string {
	if n.Allocated == nil {
		return s
	}
	if strings.Count(s, ":") >= 2 && strings.Trim(s, "0123456789abcdef:") == "" {
		return cmp.Or(n.describe(s), s)
	}
	const shortest = 5
	for start := 0; start+shortest <= len(s); start++ {
		end := start
		for end < len(s) && (digit(s[end]) || s[end] == '.' && end > start && end+1 < len(s) && digit(s[end+1])) {
			end++
		}
		if end-start >= shortest && (start == 0 || !alphanumeric(s[start-1])) && (end == len(s) || !alphanumeric(s[end])) {
			if mask := n.describe(s[start:end]); mask != "" {
				return s[:start] + mask + n.maskAllocated(s[end:])
			}
		}
		start = end
	}
	return s
}

func (n Names) describe(address string) string {
	if owner := n.Allocated(address); owner != "" {
		return "<" + owner + ">"
	}
	return ""
}

func digit(c byte) bool { return '0' <= c && c <= '9' }

// Text masks one text.
func (m *Masker) Text(s string, names Names) string {
	for _, p := range m.patterns {
		s = p.ReplaceAllLiteralString(s, "<masked>")
	}
	if strings.Count(s, "-") >= 4 {
		s = m.uuid.ReplaceAllStringFunc(s, func(uid string) string {
			if owner := names.UID(uid); owner != "" {
				return "<uid of " + owner + ">"
			}
			return "<uuid>"
		})
	}
	s = names.maskGenerated(names.maskAllocated(s))
	if strings.Count(s, ":") >= 2 {
		s = m.clock.ReplaceAllLiteralString(s, "<time>")
	}
	return MaskIDs(s, "<id>")
}

// MaskIDs hides operation IDs: words of exactly 16 lower-case base32 characters. It goes by shape, because
// an ID derived from a marker in an older format is stored nowhere that would give it away.
func MaskIDs(s, mask string) string {
	const length = 16
	for start := 0; start+length <= len(s); {
		end, base32 := start, true
		for ; end < len(s) && alphanumeric(s[end]); end++ {
			base32 = base32 && ('a' <= s[end] && s[end] <= 'z' || '2' <= s[end] && s[end] <= '7')
		}
		if base32 && end-start == length {
			return s[:start] + mask + MaskIDs(s[end:], mask)
		}
		start = end + 1
	}
	return s
}

func alphanumeric(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || digit(c)
}

// value returns a masked copy of a JSON value.
func (m *Masker) value(v any, names Names) any {
	switch v := v.(type) {
	case string:
		return m.Text(v, names)
	case int64:
		if names.Allocated != nil && v >= 10000 && v <= math.MaxUint16 {
			if mask := names.describe(strconv.FormatInt(v, 10)); mask != "" {
				return mask
			}
		}
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = m.value(item, names)
		}
		return out
	case map[string]any:
		out := make(map[string]any, len(v))
		var random map[string][]any
		for key, item := range v {
			masked := m.Text(key, names)
			if masked == key {
				out[key] = m.value(item, names)
				continue
			}
			if random == nil {
				random = map[string][]any{}
			}
			random[masked] = append(random[masked], m.value(item, names))
		}
		// Keys that mask to the same text all count.
		for key, items := range random {
			if out[key] = items[0]; len(items) > 1 {
				slices.SortFunc(items, compareJSON)
				out[key] = items
			}
		}
		return out
	}
	return v
}
