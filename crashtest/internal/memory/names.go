package memory

import (
	"crypto/sha256"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/storage/names"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// draw returns random-looking bytes that depend only on the seed and on how often it was used. So an object
// has the same name and UID in every run, whatever else happened before it.
func draw(seed string, count uint64) [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%s %d", seed, count))
}

func (s *slot) drawUID(key store.Key) types.UID {
	s.uids++
	uid := draw(key.Group+key.String(), s.uids)
	return types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", uid[:4], uid[4:6], uid[6:8], uid[8:10], uid[10:16]))
}

// generateName returns a free name for a create that has none, or "" if its body gives no prefix.
func (s *Server) generateName(k *kind, r store.Request) (string, error) {
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"
	next, err := k.proposed(r, nil)
	if err != nil || next.GetGenerateName() == "" {
		return "", err
	}
	key, prefix := r.Key(), next.GetGenerateName()
	prefix = prefix[:min(len(prefix), names.MaxGeneratedNameLength)]
	for seed := key.Kind + key.Namespace + prefix; ; {
		s.names[seed]++
		random, name := draw(seed, s.names[seed]), []byte(prefix)
		for _, b := range random[:5] {
			name = append(name, alphabet[int(b)%len(alphabet)])
		}
		if key.Name = string(name); s.slots[key].latest == nil {
			return key.Name, nil
		}
	}
}
