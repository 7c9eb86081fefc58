package cluster

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// Load stores the scenario's objects. They are the past, so the log leaves them out.
func (c *Cluster) Load(objects []client.Object) error {
	for i, obj := range objects {
		if err := c.load(obj); err != nil {
			return fmt.Errorf("storing Objects[%d]: %w", i, err)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.log = nil
	return nil
}

func (c *Cluster) load(obj client.Object) error {
	gvk, err := c.Of(obj)
	if err != nil {
		return err
	}
	// An unstructured object may hold Go values that only a JSON round trip copies.
	content, err := store.AsJSON[map[string]any](obj)
	if err != nil {
		return err
	}
	u := &unstructured.Unstructured{Object: content}
	u.SetGroupVersionKind(gvk)
	u.SetResourceVersion("")
	if owners := u.GetOwnerReferences(); len(owners) > 0 {
		for i, ref := range owners {
			kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
			for _, namespace := range []string{"", u.GetNamespace()} {
				if owner := c.Get(store.Key{GroupKind: kind, Namespace: namespace, Name: ref.Name}); owner != nil {
					owners[i].UID = owner.GetUID()
				}
			}
		}
		u.SetOwnerReferences(owners)
	}

	status := u.Object["status"]
	stored, err := c.sendAsUser(store.Create, "", u)
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(status, stored.Object["status"]) && hasStatus(obj, status) {
		u = stored.DeepCopy()
		u.Object["status"] = status
		if _, err := c.sendAsUser(store.Update, "status", u); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if obj.GetDeletionTimestamp() != nil {
		_, err = c.sendAsUser(store.Delete, "", &stored.Unstructured)
	}
	return err
}

func (c *Cluster) sendAsUser(verb store.Verb, subresource string, u *unstructured.Unstructured) (_ *store.Object, err error) {
	request := store.Request{
		Verb: verb, GVK: u.GroupVersionKind(), Namespace: u.GetNamespace(), Name: u.GetName(), Subresource: subresource, FieldManager: "user",
	}
	if verb != store.Delete {
		if request.Body, err = json.Marshal(u.Object); err != nil {
			return nil, err
		}
	}
	if err := c.Address(&request); err != nil {
		return nil, err
	}
	reply, _, err := c.Send(&request)
	return reply, err
}

// hasStatus tells a status that was given from the one that an empty Go struct encodes to.
func hasStatus(obj client.Object, status any) bool {
	if _, ok := obj.(runtime.Unstructured); ok || status == nil {
		return status != nil
	}
	empty, err := store.AsJSON[map[string]any](store.EmptyLike(obj))
	return err != nil || !reflect.DeepEqual(status, empty["status"])
}
