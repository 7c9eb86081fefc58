package store

// Derived returns what was computed from an object under a key, or computes it. Runs share objects, so they
// share this work too. The result must not be changed.
func Derived[K comparable, V any](o *Object, key K, compute func() V) V {
	if known, ok := o.derived.Load(key); ok {
		value, _ := known.(V)
		return value
	}
	value := compute()
	o.derived.Store(key, value)
	return value
}
