package soak

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// version is one stored version of an object.
type version struct {
	// revision orders versions across kinds. The API does not promise that, but
	// both test servers keep all kinds in one etcd.
	revision int64
	event    watch.EventType
	obj      client.Object
}

// owner returns the UID of the Widget or gadget that the version is of, or belongs to.
func (v version) owner() types.UID {
	return cmp.Or(types.UID(v.obj.GetLabels()[ownerLabel]), v.obj.GetUID())
}

func (v version) String() string {
	line := fmt.Sprintf("%d %s %s", v.revision, v.event, v.obj.GetName())
	switch obj := v.obj.(type) {
	case *v1.Part:
		return fmt.Sprintf("%s (a Part) size=%d", line, obj.Spec.Size)
	case *gadget:
		return line + " " + describeGadget(obj)
	case *appsv1.Deployment:
		return line + " " + describeDeployment(obj)
	}
	w := v.obj.(*widget)
	line += fmt.Sprintf(" generation=%d size=%d broken=%t deleting=%t observed=%d count=%d paid=%d audits=%d", w.Generation, w.Spec.Size,
		w.Spec.Broken, w.DeletionTimestamp != nil, w.Status.ObservedGeneration, w.Status.Count, w.Status.Paid, audits(w))
	for _, c := range w.Status.Conditions {
		line += fmt.Sprintf(" %s=%s/%s@%d", c.Type, c.Status, c.Reason, c.ObservedGeneration)
	}
	if c := find(w, ready); c != nil {
		line += fmt.Sprintf(" %q", c.Message)
	}
	return strings.ReplaceAll(fmt.Sprintf("%s %v %v", line, w.Finalizers, w.Annotations), ".statusguard.dev", "")
}

// endPrefix names the objects that tell a watch that it has seen everything.
const endPrefix = "end-"

// source is a kind to record, with a valid object that has no name.
type source struct {
	client client.WithWatch
	list   client.ObjectList
	end    client.Object
}

// record watches Widgets and Parts from now on.
func record(t *testing.T, c client.WithWatch) func() []version {
	return recordAll(t, []source{{c, &widgetList{}, &widget{}}, {c, &v1.PartList{}, &v1.Part{}}})
}

// recordAll returns a function that gives every version stored since, in order.
func recordAll(t *testing.T, sources []source) func() []version {
	type result struct {
		versions []version
		err      error
	}
	results := make(chan result, len(sources))
	for _, s := range sources {
		check(t, s.client.List(t.Context(), s.list))
		go func() {
			f := follower{client: s.client, list: s.list, from: revisionOf(s.list)}
			err := f.follow(t.Context())
			results <- result{f.versions, err}
		}()
	}
	return func() (history []version) {
		for _, s := range sources {
			s.end.SetNamespace(namespace)
			s.end.SetGenerateName(endPrefix)
			check(t, s.client.Create(t.Context(), s.end))
		}
		for range cap(results) {
			r := <-results
			check(t, r.err)
			history = append(history, r.versions...)
		}
		slices.SortFunc(history, func(a, b version) int { return cmp.Compare(a.revision, b.revision) })
		return history
	}
}

// revisionOf returns zero for an object that is not stored.
func revisionOf(obj interface{ GetResourceVersion() string }) int64 {
	revision, _ := strconv.ParseInt(obj.GetResourceVersion(), 10, 64)
	return revision
}

// exactly has a list show a past revision.
func exactly(revision string) client.ListOption {
	return &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: revision, ResourceVersionMatch: metav1.ResourceVersionMatchExact}}
}

// follower collects the versions of one kind.
type follower struct {
	client client.WithWatch
	list   client.ObjectList
	// from is the revision up to which versions is complete.
	from     int64
	versions []version
	ended    bool
}

// follow resumes a closed watch where it stopped.
func (f *follower) follow(ctx context.Context) error {
	for !f.ended {
		err := f.watch(ctx)
		if apierrors.IsResourceExpired(err) {
			err = f.catchUp(ctx)
		}
		if err != nil && !apierrors.IsTooManyRequests(err) {
			return fmt.Errorf("following %T from revision %d: %w", f.list, f.from, err)
		}
	}
	return nil
}

func (f *follower) watch(ctx context.Context) error {
	stream, err := f.client.Watch(ctx, f.list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: fmt.Sprint(f.from)}})
	if err != nil {
		return err
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		obj, ok := event.Object.(client.Object)
		if !ok {
			return apierrors.FromObject(event.Object)
		}
		f.from = revisionOf(obj)
		if f.add(event.Type, obj); f.ended {
			break
		}
	}
	return nil
}

func (f *follower) add(event watch.EventType, obj client.Object) {
	if f.ended = f.ended || event == watch.Added && strings.HasPrefix(obj.GetName(), endPrefix); !f.ended {
		obj.SetManagedFields(nil)
		f.versions = append(f.versions, version{f.from, event, obj})
	}
}

// catchUp lists each revision that a watch can no longer start from, as after a
// change of the CRD. A single new list would skip versions.
func (f *follower) catchUp(ctx context.Context) error {
	now := f.list.DeepCopyObject().(client.ObjectList)
	if err := f.client.List(ctx, now); err != nil {
		return err
	}
	before, err := f.listAt(ctx, f.from)
	for err == nil && f.from < revisionOf(now) {
		var after map[types.UID]client.Object
		if after, err = f.listAt(ctx, f.from+1); err != nil {
			break
		}
		f.from++
		for uid, obj := range before {
			if after[uid] == nil {
				f.add(watch.Deleted, obj)
			}
		}
		for uid, obj := range after {
			if before[uid] == nil {
				f.add(watch.Added, obj)
			} else if revisionOf(obj) == f.from {
				f.add(watch.Modified, obj)
			}
		}
		before = after
	}
	return err
}

func (f *follower) listAt(ctx context.Context, revision int64) (map[types.UID]client.Object, error) {
	list := f.list.DeepCopyObject().(client.ObjectList)
	if err := errors.Join(meta.SetList(list, nil), f.client.List(ctx, list, exactly(fmt.Sprint(revision)))); err != nil {
		return nil, err
	}
	objects := map[types.UID]client.Object{}
	return objects, meta.EachListItem(list, func(item runtime.Object) error {
		objects[item.(client.Object).GetUID()] = item.(client.Object)
		return nil
	})
}
