package operations_test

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
	"github.com/statusguard/statusguard/test/core/rig"
)

// emptyCache has yet to see any object.
type emptyCache struct{ cache.Cache }

func (emptyCache) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

func (emptyCache) Get(_ context.Context, key client.ObjectKey, _ client.Object, _ ...client.GetOption) error {
	return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
}

func TestProbesLookPastTheCacheBeforeTheySayNo(t *testing.T) {
	cached, err := client.New(rig.Server.Config, client.Options{Scheme: rig.Scheme, Cache: &client.CacheOptions{Reader: emptyCache{}}})
	if err != nil {
		t.Fatal(err)
	}
	typed := reentrancy.CreatedAfterOptions{Belongs: func(owner, child client.Object) bool { return child.(*v1.Part).Labels["rig"] == owner.GetName() }}
	for name, probe := range map[string]reentrancy.Probe[*v1.Widget, rig.Job]{
		"a client":        reentrancy.ChildStamped[*v1.Widget, rig.Job](cached, &v1.PartList{}),
		"the cache alone": reentrancy.ChildStamped[*v1.Widget, rig.Job](emptyCache{}, &v1.PartList{}),
		"only metadata":   reentrancy.ChildStamped[*v1.Widget, rig.Job](cached, metadataOfParts()),
		"by time":         reentrancy.ChildCreatedAfter[*v1.Widget, rig.Job](cached, &v1.PartList{}, typed),
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			r.Step(rig.Declare(r, func(d *rig.Declaration) { d.Done = probe }), rig.SeenWidget(r), reentrancy.Completed)
		})
	}
	t.Run("the cache of another cluster", func(t *testing.T) {
		r, elsewhere := rig.New(t), &metav1.PartialObjectMetadataList{}
		elsewhere.SetGroupVersionKind(v1.GroupVersion.WithKind("ElsewhereList"))
		probe := reentrancy.ChildStamped[*v1.Widget, rig.Job](emptyCache{}, elsewhere)
		r.Step(rig.Declare(r, func(d *rig.Declaration) { d.Done = probe }), rig.SeenWidget(r), reentrancy.Running)
	})
	t.Run("an index of the cache", func(t *testing.T) {
		r := rig.New(t)
		indexed := reentrancy.StampedOptions{List: []client.ListOption{client.MatchingFields{"owner": r.ObjectName}}}
		op := rig.Declare(r, func(d *rig.Declaration) {
			d.Done = reentrancy.ChildStamped[*v1.Widget, rig.Job](cached, &v1.PartList{}, indexed)
		})
		_, err := op.Run(r.Context(), rig.SeenWidget(r))
		r.WantConflict(err)
	})
}

func metadataOfParts() client.ObjectList {
	var list runtime.Object = &metav1.PartialObjectMetadataList{}
	list.GetObjectKind().SetGroupVersionKind(v1.GroupVersion.WithKind("PartList"))
	return list.(client.ObjectList)
}

func TestChildFromBeforeARunIsNoProof(t *testing.T) {
	byTime := func(d *rig.Declaration) {
		d.Done = reentrancy.ChildCreatedAfter[*v1.Widget, rig.Job](rig.Admin, &v1.PartList{})
	}
	// withOlderChild returns an owner, and a clock that has just read its child's time plus the offset.
	withOlderChild := func(r *rig.Rig, offset time.Duration) (*v1.Widget, func(*rig.Declaration)) {
		w, older := rig.SeenWidget(r), &v1.Part{ObjectMeta: metav1.ObjectMeta{Namespace: "default"}}
		r.Must(controllerutil.SetOwnerReference(w, older, rig.Scheme))
		created := rig.Create(r, older).CreationTimestamp
		return w, func(d *rig.Declaration) { d.Now = func() time.Time { return created.Add(offset) } }
	}
	t.Run("in the same second", func(t *testing.T) {
		r := rig.New(t)
		w, clock := withOlderChild(r, 0)
		r.Step(rig.Declare(r, byTime, clock, rig.Stuck), w, reentrancy.Running)
		r.Step(rig.Declare(r, byTime), w, reentrancy.Completed)
	})
	t.Run("by a clock that is behind", func(t *testing.T) {
		r := rig.New(t)
		w, clock := withOlderChild(r, -time.Minute)
		r.Equal("the run is put off", r.Step(rig.Declare(r, byTime, clock, rig.ForbidDo(r)), w, reentrancy.Idle).RequeueAfter, time.Second)
	})
	t.Run("after a restore", func(t *testing.T) {
		r := rig.New(t)
		w, soon := withOlderChild(r, 0)
		r.Patch(w, `{"metadata":{"annotations":{"`+rig.MarkerKey+`":"{\"v\":1,\"id\":\"a\",\"start\":\"2020-01-01T00:00:00Z\",\"ownerUID\":\"earlier\"}"}}}`)
		r.Step(rig.Declare(r, byTime, rig.ForbidDo(r)), w, reentrancy.Inherited)
		_, readable := rig.Declare(r).Marker(rig.Stored(r, w))
		r.Equal("cleanup is given another object's run", readable, false)

		adopting := func(d *rig.Declaration) {
			d.Adopt = func(context.Context, *v1.Widget, rig.Marker) (bool, error) { return true, nil }
		}
		r.Step(rig.Declare(r, byTime, adopting, soon, rig.ForbidDo(r)), w, reentrancy.Inherited)
		later := rig.Declare(r, byTime, adopting, rig.Stuck, func(d *rig.Declaration) { d.Now = func() time.Time { return time.Now().Add(time.Minute) } })
		r.Step(later, w, reentrancy.Running)
		r.Step(later, w, reentrancy.Running)
	})
}

func TestMarkerThatBlocksAnOperationFailsTheReconcileIfNoConditionShowsIt(t *testing.T) {
	for want, owner := range map[string]string{"belongs to another object": "earlier", "blocks new runs": ""} {
		t.Run(want, func(t *testing.T) {
			r := rig.New(t)
			w := rig.Annotated(r, `{"v":1,"id":"a","start":"2020-01-01T00:00:00Z","ownerUID":"`+owner+`"}`)
			op := rig.Declare(r, rig.ForbidDo(r), func(d *rig.Declaration) {
				if d.Condition = ""; owner == "" {
					d.Hold, d.Lifetime = true, time.Hour
				}
			})
			r.WantError(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, op.Wrap(rig.Provision)), want)
			r.Equal("Ready", conditions.IsFalse(rig.Stored(r, w), "Ready"), true)
			r.WantMessage(w, "Ready", want, "to remove the marker")
		})
	}
}
