package snapshot

// Mix combines numbers into one that is never 0. It is the same in every program, so a seed's choices are too.
func Mix(parts ...uint64) (sum uint64) {
	for _, part := range parts {
		sum = (sum + part + 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9
		sum = (sum ^ sum>>29) * 0x94d049bb133111eb
		sum ^= sum >> 32
	}
	return sum | 1
}

// HashText is Mix for a text.
func HashText(text string) (sum uint64) {
	for i := range len(text) {
		sum = (sum ^ uint64(text[i])) * 0x100000001b3
	}
	return Mix(sum)
}

// Hash sums up a JSON value without its chance parts. Numbers count alike, since most of those only count versions.
func (m *Masker) Hash(value any, names Names) (sum uint64) {
	switch value := value.(type) {
	case string:
		return HashText(m.Text(value, names))
	case bool:
		if value {
			return 1
		}
	case []any:
		for _, item := range value {
			sum += Mix(m.Hash(item, names))
		}
	case map[string]any:
		for key, item := range value {
			if key != "resourceVersion" && key != "managedFields" {
				sum += Mix(m.Hash(key, names), m.Hash(item, names))
			}
		}
	}
	return sum
}
