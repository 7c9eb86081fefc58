package workload

// slot is the Pod of one ordinal of a StatefulSet, or of one node of a DaemonSet.
type slot struct {
	revision  string
	available bool
}

// slots are the Pods of one such object.
type slots struct {
	pods []slot
	// broken holds the revisions whose Pods never become available. It is nil until the object is first seen.
	broken map[string]bool
}

// see notes the current revision. At first sight, the Pods that the status calls available are taken to be of it.
func (s *slots) see(revision string, available int32, fails bool) {
	if s.broken == nil {
		s.broken = map[string]bool{}
		for range available {
			s.pods = append(s.pods, slot{revision, true})
		}
	}
	s.broken[revision] = fails
}

// advance takes a controller's steps until it has to wait: for the delay or, once that is over, for good.
func (s *slots) advance(stage Stage, step func()) {
	if stage == Starting && len(s.pods) > 0 {
		return
	}
	if step(); stage != Done {
		return
	}
	for s.settle() {
		step()
	}
}

// settle lets each Pod succeed or fail, and reports whether that changed any.
func (s *slots) settle() (changed bool) {
	for i, pod := range s.pods {
		if works := !s.broken[pod.revision]; pod.available != works {
			s.pods[i].available, changed = works, true
		}
	}
	return changed
}

func (s *slots) available() int32 { return s.count(func(pod slot) bool { return pod.available }) }

func (s *slots) of(revision string) int32 {
	return s.count(func(pod slot) bool { return pod.revision == revision })
}

func (s *slots) count(matches func(slot) bool) (n int32) {
	for _, pod := range s.pods {
		if matches(pod) {
			n++
		}
	}
	return n
}
