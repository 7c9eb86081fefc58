package core_test

import (
	"context"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/reentrancy"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// emptyCache has yet to see any object.
type emptyCache struct{ cache.Cache }

func (emptyCache) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

func (emptyCache) Get(_ context.Context, key client.ObjectKey, _ client.Object, _ ...client.GetOption) error {
	return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
}

func TestProbesLookPastTheCacheBeforeTheySayNo(t *testing.T) {
	cached, err := client.New(server.Config, client.Options{Scheme: scheme, Cache: &client.CacheOptions{Reader: emptyCache{}}})
	if err != nil {
		t.Fatal(err)
	}
	typed := reentrancy.CreatedAfterOptions{Belongs: func(owner, child client.Object) bool { return child.(*v1.Part).Labels["rig"] == owner.GetName() }}
	for name, probe := range map[string]reentrancy.Probe[*v1.Widget, job]{
		"a client":        reentrancy.ChildStamped[*v1.Widget, job](cached, &v1.PartList{}),
		"the cache alone": reentrancy.ChildStamped[*v1.Widget, job](emptyCache{}, &v1.PartList{}),
		"only metadata":   reentrancy.ChildStamped[*v1.Widget, job](cached, metadataOfParts()),
		"by time":         reentrancy.ChildCreatedAfter[*v1.Widget, job](cached, &v1.PartList{}, typed),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.step(declare(r, func(d *declaration) { d.Done = probe }), seenWidget(r), reentrancy.Completed)
		})
	}
	t.Run("the cache of another cluster", func(t *testing.T) {
		r, elsewhere := newRig(t), &metav1.PartialObjectMetadataList{}
		elsewhere.SetGroupVersionKind(v1.GroupVersion.WithKind("ElsewhereList"))
		probe := reentrancy.ChildStamped[*v1.Widget, job](emptyCache{}, elsewhere)
		r.step(declare(r, func(d *declaration) { d.Done = probe }), seenWidget(r), reentrancy.Running)
	})
	t.Run("an index of the cache", func(t *testing.T) {
		r := newRig(t)
		indexed := reentrancy.StampedOptions{List: []client.ListOption{client.MatchingFields{"owner": r.name}}}
		op := declare(r, func(d *declaration) {
			d.Done = reentrancy.ChildStamped[*v1.Widget, job](cached, &v1.PartList{}, indexed)
		})
		_, err := op.Run(r.Context(), seenWidget(r))
		r.wantConflict(err)
	})
}

func metadataOfParts() client.ObjectList {
	var list runtime.Object = &metav1.PartialObjectMetadataList{}
	list.GetObjectKind().SetGroupVersionKind(v1.GroupVersion.WithKind("PartList"))
	return list.(client.ObjectList)
}

func TestChildFromBeforeARunIsNoProof(t *testing.T) {
	byTime := func(d *declaration) { d.Done = reentrancy.ChildCreatedAfter[*v1.Widget, job](admin, &v1.PartList{}) }
	// withOlderChild returns an owner, and a clock that has just read its child's time plus the offset.
	withOlderChild := func(r *rig, offset time.Duration) (*v1.Widget, func(*declaration)) {
		w, older := seenWidget(r), &v1.Part{ObjectMeta: metav1.ObjectMeta{Namespace: "default"}}
		r.must(controllerutil.SetOwnerReference(w, older, scheme))
		created := create(r, older).CreationTimestamp
		return w, func(d *declaration) { d.Now = func() time.Time { return created.Add(offset) } }
	}
	t.Run("in the same second", func(t *testing.T) {
		r := newRig(t)
		w, clock := withOlderChild(r, 0)
		r.step(declare(r, byTime, clock, stuck), w, reentrancy.Running)
		r.step(declare(r, byTime), w, reentrancy.Completed)
	})
	t.Run("by a clock that is behind", func(t *testing.T) {
		r := newRig(t)
		w, clock := withOlderChild(r, -time.Minute)
		r.equal("the run is put off", r.step(declare(r, byTime, clock, forbidDo(r)), w, reentrancy.Idle).RequeueAfter, time.Second)
	})
	t.Run("after a restore", func(t *testing.T) {
		r := newRig(t)
		w, soon := withOlderChild(r, 0)
		r.patch(w, `{"metadata":{"annotations":{"`+markerKey+`":"{\"v\":1,\"id\":\"a\",\"start\":\"2020-01-01T00:00:00Z\",\"ownerUID\":\"earlier\"}"}}}`)
		r.step(declare(r, byTime, forbidDo(r)), w, reentrancy.Inherited)
		_, readable := declare(r).Marker(stored(r, w))
		r.equal("cleanup is given another object's run", readable, false)

		adopting := func(d *declaration) {
			d.Adopt = func(context.Context, *v1.Widget, marker) (bool, error) { return true, nil }
		}
		r.step(declare(r, byTime, adopting, soon, forbidDo(r)), w, reentrancy.Inherited)
		later := declare(r, byTime, adopting, stuck, func(d *declaration) { d.Now = func() time.Time { return time.Now().Add(time.Minute) } })
		r.step(later, w, reentrancy.Running)
		r.step(later, w, reentrancy.Running)
	})
}

func TestMarkerThatBlocksAnOperationFailsThePassIfNoConditionShowsIt(t *testing.T) {
	for want, owner := range map[string]string{"belongs to another object": "earlier", "blocks new runs": ""} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			w := annotated(r, `{"v":1,"id":"a","start":"2020-01-01T00:00:00Z","ownerUID":"`+owner+`"}`)
			op := declare(r, forbidDo(r), func(d *declaration) {
				if d.Condition = ""; owner == "" {
					d.Hold, d.Lifetime = true, time.Hour
				}
			})
			r.wantError(pass(r, newGuard[*v1.Widget](r), w, op.Wrap(provision)), want)
			r.equal("Ready", conditions.IsFalse(stored(r, w), "Ready"), true)
			r.wantMessage(w, "Ready", want, "to remove the marker")
		})
	}
}
