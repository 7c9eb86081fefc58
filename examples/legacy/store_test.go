package legacy

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"

	"github.com/statusguard/statusguard/crashtest"
	"github.com/statusguard/statusguard/examples/legacy/objectstore"
)

const maxQuotaGiB = 100

// behaviour is how the object store answers at the moment.
type behaviour struct {
	busy       bool // no creation, resize or deletion finishes
	down       bool // every call fails
	noEndpoint bool // replies lack the endpoint, which the operator takes for granted
}

var errDown = errors.New("the object store is down")

// fakeStore is an object store in memory. The zero value is empty and healthy.
type fakeStore struct {
	mu      sync.Mutex
	now     behaviour
	buckets map[string]objectstore.Bucket
}

func (s *fakeStore) behave(b behaviour) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now = b
}

func (s *fakeStore) reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now, s.buckets = behaviour{}, nil
}

func (s *fakeStore) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.buckets)
}

func (s *fakeStore) Get(_ context.Context, name string) (*objectstore.Bucket, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.now.down {
		return nil, errDown
	}
	bucket, found := s.buckets[name]
	if !found {
		return nil, nil
	}
	if bucket.Busy = s.now.busy; !s.now.noEndpoint {
		bucket.Endpoint = &url.URL{Scheme: "https", Host: bucket.Region + ".store.example"}
	}
	return &bucket, nil
}

func (s *fakeStore) Put(ctx context.Context, name, region string, quotaGiB int32) (*objectstore.Bucket, error) {
	bucket := objectstore.Bucket{Region: region, QuotaGiB: quotaGiB, Busy: true}
	err := s.change(ctx, fmt.Sprintf("put %d GiB", quotaGiB), func() error {
		if quotaGiB > maxQuotaGiB {
			return fmt.Errorf("a quota of %d GiB is over the limit", quotaGiB)
		}
		if s.buckets == nil {
			s.buckets = map[string]objectstore.Bucket{}
		}
		s.buckets[name] = bucket
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &bucket, nil
}

func (s *fakeStore) Delete(ctx context.Context, name string) (gone bool, err error) {
	err = s.change(ctx, "delete", func() error {
		if gone = !s.now.busy; gone {
			delete(s.buckets, name)
		}
		return nil
	})
	return gone, err
}

func (s *fakeStore) change(ctx context.Context, effect string, do func() error) error {
	return crashtest.SideEffect(ctx, crashtest.Effect{Name: effect, Repeatable: true}, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.now.down {
			return errDown
		}
		return do()
	})
}
