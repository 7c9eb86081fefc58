package httpapi

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// beforeAnyChange is the version of a list whose kind has not been written to in the run.
const beforeAnyChange = "1"

// informerTimeout is the least that an informer asks for. It draws its timeouts by chance, so those are not kept.
const informerTimeout = 5 * time.Minute

// version is that of the kind's latest write.
func (c call) version() string {
	for _, change := range slices.Backward(c.Cluster.Log()) {
		if change.Key.GroupKind == c.gvk.GroupKind() && change.After != nil {
			return change.After.GetResourceVersion()
		}
	}
	return beforeAnyChange
}

// watch begins with the present objects, or with what has changed since the version that the client has.
func (c call) watch(present cluster.Objects) (any, error) {
	query := c.http.URL.Query()
	since, lists := query.Get("resourceVersion"), query.Get("sendInitialEvents") == "true"
	var backlog []cluster.Change
	if lists || since == "" || since == "0" {
		for _, o := range present {
			backlog = append(backlog, cluster.Change{After: o})
		}
	} else {
		for _, change := range c.Cluster.Log() {
			if change.Key.GroupKind != c.gvk.GroupKind() {
				continue
			}
			if backlog = append(backlog, change); change.After != nil && change.After.GetResourceVersion() == since {
				backlog = nil
			}
		}
	}
	s := &stream{more: make(chan struct{}, 1), process: c.Backend.Context()}
	for _, change := range backlog {
		if err := c.announce(s, change); err != nil {
			return nil, err
		}
	}
	if lists {
		end := map[string]any{"resourceVersion": c.version(), "annotations": map[string]any{metav1.InitialEventsAnnotationKey: "true"}}
		if err := s.send(watch.Bookmark, c.envelope(end)); err != nil {
			return nil, err
		}
	}
	s.request, s.close = context.WithCancel(c.http.Context())
	if timeout, _ := time.ParseDuration(query.Get("timeoutSeconds") + "s"); timeout > 0 && timeout < informerTimeout {
		time.AfterFunc(timeout, s.close)
	}
	s.stop = c.Backend.Watch(c.gvk.GroupKind(), func(change cluster.Change) error { return c.announce(s, change) })
	return s, nil
}

// announce tells of an object that enters or leaves the selection as of one that is added or deleted.
func (c call) announce(s *stream, change cluster.Change) error {
	selected := func(o *store.Object) bool {
		if o == nil {
			return false
		}
		// The list that began the watch has shown that the selectors are valid.
		found, _ := c.Cluster.SelectAsServer(cluster.Objects{o}, c.gvk, c.selection(), cluster.Selectors{})
		return len(found) > 0
	}
	switch was, is := selected(change.Before), selected(change.After); {
	case was && is:
		return s.send(watch.Modified, c.show(change.After))
	case is:
		return s.send(watch.Added, c.show(change.After))
	case was:
		return s.send(watch.Deleted, c.show(change.Before))
	}
	return nil
}

// stream is the body of a watch. A send never waits for the reader.
type stream struct {
	// It ends with either of these.
	request, process context.Context
	close, stop      func()
	more             chan struct{}

	mu     sync.Mutex
	unread bytes.Buffer
}

func (s *stream) send(kind watch.EventType, object map[string]any) error {
	event, err := json.Marshal(map[string]any{"type": kind, "object": object})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unread.Write(event)
	select {
	case s.more <- struct{}{}:
	default:
	}
	return err
}

func (s *stream) Read(into []byte) (int, error) {
	for {
		s.mu.Lock()
		n, _ := s.unread.Read(into)
		s.mu.Unlock()
		if n > 0 || len(into) == 0 {
			return n, nil
		}
		select {
		case <-s.more:
		case <-s.request.Done():
			return 0, io.EOF
		case <-s.process.Done():
			return 0, io.EOF
		}
	}
}

func (s *stream) Close() error {
	s.close()
	s.stop()
	return nil
}
