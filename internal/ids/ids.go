// Package ids draws the IDs of operations. They are random, except in a crash test, whose runs must repeat.
package ids

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strings"
	"sync"
)

// length is the number of lower-case base32 characters in an ID.
const length = 16

// Random returns an ID that never repeats.
func Random() string { return strings.ToLower(rand.Text()[:length]) }

// Derived returns an ID that depends on seed alone. Users' children are named after such IDs, so it must not change.
func Derived(seed []byte) string {
	sum := sha256.Sum256(seed)
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:length])
}

// New returns the next ID of the subject in ctx's Sequence or, if there is none, a random one.
func New(ctx context.Context, subject string) string {
	s, ok := ctx.Value(key{}).(*Sequence)
	if !ok {
		return Random()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.drawn == nil {
		s.drawn = map[string]int{}
	}
	s.drawn[subject]++
	return Derived(fmt.Appendf(nil, "%s %d", subject, s.drawn[subject]))
}

// Sequence gives each subject the same IDs as any other Sequence does, whatever other subjects draw meanwhile.
type Sequence struct {
	mu    sync.Mutex
	drawn map[string]int
}

type key struct{}

// In returns a context in which New draws from s.
func (s *Sequence) In(ctx context.Context) context.Context { return context.WithValue(ctx, key{}, s) }
