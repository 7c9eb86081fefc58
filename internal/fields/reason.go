package fields

import "slices"

// OmitsEmptyReason reports whether a condition is encoded with no reason if it
// has none, which the schema must then allow.
func (l *Layout) OmitsEmptyReason() bool {
	f := l.foreign
	return f != nil && !slices.ContainsFunc(f.required, func(at path) bool { return slices.Equal(at, f.reason) })
}
