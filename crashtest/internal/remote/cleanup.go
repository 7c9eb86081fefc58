package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// namespaceGrace is how long a namespace controller gets to show that it exists.
const namespaceGrace = 10 * time.Second

// touchInterval is how often a CRD that is slow to go gets an edit. If the server's
// own cleanup meets a conflict, it waits for the next edit or for a resync, minutes later.
const touchInterval = 2 * time.Second

// Reset implements store.Server.
func (s *Server) Reset() (err error) {
	s.inRealTime(func() { err = s.removeAll(s.created) })
	return err
}

// Close implements store.Server.
func (s *Server) Close() (err error) {
	s.inRealTime(func() { err = errors.Join(s.removeAll(s.created), s.removeAll(s.fixtures)) })
	close(s.jobs)
	return err
}

func (s *Server) removeAll(records map[store.Key]*record) error {
	var errs []error
	for _, namespaced := range []bool{true, false} {
		for key, rec := range records {
			if (key.Namespace != "") != namespaced {
				continue
			}
			if err := s.remove(key, rec); err != nil {
				errs = append(errs, fmt.Errorf("removing %s from the API server: %w", key, err))
				continue
			}
			delete(records, key)
		}
	}
	return errors.Join(errs...)
}

// remove deletes an object whatever holds it, and waits until it is gone. Every write names the UID or the
// version, so none lands on a namesake. A namespace or CRD stays if it would take the objects of others with it.
func (s *Server) remove(key store.Key, rec *record) error {
	if shared, err := s.holdsObjects(key, rec); shared || err != nil {
		return err
	}
	r := store.Request{Verb: store.Delete, GVK: rec.gvk, Namespace: key.Namespace, Name: key.Name, Delete: metav1.DeleteOptions{
		Preconditions:      &metav1.Preconditions{UID: &rec.uid},
		GracePeriodSeconds: ptr.To(int64(0)),
		PropagationPolicy:  ptr.To(metav1.DeletePropagationBackground),
	}}
	reply, err := s.send(r)
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) || err == nil && reply.GetKind() == "Status" {
		return nil
	} else if err != nil {
		return err
	}
	start, touched := time.Now(), time.Now()
	return wait.PollUntilContextTimeout(context.Background(), pollInterval, requestTimeout, true, func(context.Context) (bool, error) {
		current, err := s.get(rec.gvk, key)
		if err != nil || current.GetUID() != rec.uid {
			return true, client.IgnoreNotFound(err)
		}
		r := store.Request{GVK: rec.gvk, Namespace: key.Namespace, Name: key.Name}
		switch {
		case rec.gvk == crdKind():
			if time.Since(touched) > touchInterval {
				touched = time.Now()
				r.Verb, r.PatchType = store.Patch, types.MergePatchType
				r.Body = fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"annotations":{"statusguard.dev/removing":%[1]q}}}`, current.GetResourceVersion())
				_, _ = s.send(r) // an account may not patch CRDs, and waiting usually does
			}
			return false, nil
		case len(current.GetFinalizers()) > 0:
			r.Verb, r.PatchType = store.Patch, types.MergePatchType
			r.Body = fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"finalizers":null}}`, current.GetResourceVersion())
		case rec.gvk == namespaceKind() && (s.finalizeNamespaces || time.Since(start) > namespaceGrace):
			s.finalizeNamespaces = true
			delete(current.Object, "spec")
			r.Verb, r.Subresource = store.Update, "finalize"
			if r.Body, err = json.Marshal(current.Object); err != nil {
				return false, err
			}
		default:
			return false, nil
		}
		if _, err = s.send(r); apierrors.IsConflict(err) {
			return false, nil
		} else if err != nil {
			return true, client.IgnoreNotFound(err)
		}
		_, err = s.get(rec.gvk, key)
		return err != nil, client.IgnoreNotFound(err)
	})
}
