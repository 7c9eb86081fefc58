package value

import "maps"

// Zeros says whether a patch sends a zero value, by paths such as
// "summary.count". A Go type cannot show whether the server has one, and a
// schema may require it or refuse it.
//
// With no entry, an unchanged zero value is sent only into an object that holds
// nothing else, and so may not exist yet. Even there, "" is taken for an unset
// enum and left out, as is null. A change to zero is always sent, except that a
// refused "" becomes a removal.
type Zeros map[string]bool

// Apply returns copies of base and next, such that a patch from one to the other
// sends the zero values that it should.
func (z Zeros) Apply(base, next Object) (Object, Object) { return z.apply("", base, next, false) }

func (z Zeros) apply(prefix string, base, next Object, create bool) (Object, Object) {
	create = create || IsZero(base) && !Equal(base, next)
	from, to := maps.Clone(base), maps.Clone(next)
	for key, after := range next {
		before := At(base, key)
		unchanged := IsZero(after) && Equal(before, after)
		send, listed := z[prefix+key]
		switch inner, _ := after.(Object); {
		case listed && !send && (unchanged || after == ""):
			if delete(to, key); unchanged {
				delete(from, key)
			}
		case send && unchanged:
			delete(from, key)
		case len(inner) > 0 && isObject(before):
			from[key], to[key] = z.apply(prefix+key+".", before.(Object), inner, create)
		case len(inner) > 0:
			_, to[key] = z.apply(prefix+key+".", nil, inner, false)
		case create && unchanged && after != "" && after != nil:
			delete(from, key)
		}
	}
	return from, to
}

// With returns a copy of z that has one more entry.
func (z Zeros) With(path string, send bool) Zeros {
	next := Zeros{}
	maps.Copy(next, z)
	next[path] = send
	return next
}
