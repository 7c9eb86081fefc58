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

// Seed returns a copy of a scenario's object for Load. It has a status only if it was given one.
func Seed(obj client.Object, gvk schema.GroupVersionKind) (*unstructured.Unstructured, error) {
	// An unstructured object may hold Go values that only a JSON round trip copies.
	content, err := store.AsJSON[map[string]any](obj)
	if err != nil {
		return nil, err
	}
	if _, ok := obj.(runtime.Unstructured); !ok {
		if empty, err := store.AsJSON[map[string]any](store.EmptyLike(obj)); err == nil && reflect.DeepEqual(content["status"], empty["status"]) {
			delete(content, "status")
		}
	}
	u := &unstructured.Unstructured{Object: content}
	u.SetGroupVersionKind(gvk)
	u.SetResourceVersion("")
	return u, nil
}

// Load empties the server, and stores the scenario's objects. They are the past, so the log leaves them out. If admit
// is set, each create goes through it, and Load returns the objects as it has changed them.
func (c *Cluster) Load(seeds []*unstructured.Unstructured, admit func(*store.Request) error) ([]*unstructured.Unstructured, error) {
	if err := c.server.Reset(); err != nil {
		return nil, err
	}
	c.mu.Lock()
	clear(c.kinds)
	c.mu.Unlock()
	admitted := make([]*unstructured.Unstructured, len(seeds))
	for i, seed := range seeds {
		admitted[i] = c.withOwners(seed)
		if err := c.load(admitted[i], admit); err != nil {
			return nil, fmt.Errorf("storing Objects[%d]: %w", i, err)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.log = nil
	return admitted, nil
}

// withOwners returns a copy whose owner references have the UIDs of this run.
func (c *Cluster) withOwners(seed *unstructured.Unstructured) *unstructured.Unstructured {
	seed = seed.DeepCopy()
	owners := seed.GetOwnerReferences()
	for i, ref := range owners {
		kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
		for _, namespace := range []string{"", seed.GetNamespace()} {
			if owner := c.Get(store.Key{GroupKind: kind, Namespace: namespace, Name: ref.Name}); owner != nil {
				owners[i].UID = owner.GetUID()
			}
		}
	}
	seed.SetOwnerReferences(owners)
	return seed
}

func (c *Cluster) load(seed *unstructured.Unstructured, admit func(*store.Request) error) error {
	status := seed.Object["status"]
	create, err := c.byUser(store.Create, "", seed)
	if err == nil && admit != nil {
		if err = admit(create); err == nil {
			seed.Object = nil
			err = json.Unmarshal(create.Body, &seed.Object)
		}
	}
	if err != nil {
		return err
	}
	if seed.Object["status"] = status; status == nil {
		delete(seed.Object, "status")
	}
	stored, _, err := c.Send(create)
	if err != nil {
		return err
	}
	if status != nil && !reflect.DeepEqual(status, stored.Object["status"]) {
		next := stored.DeepCopy()
		next.Object["status"] = status
		if err := c.sendAsUser(store.Update, "status", next); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if seed.GetDeletionTimestamp() != nil {
		return c.sendAsUser(store.Delete, "", &stored.Unstructured)
	}
	return nil
}

func (c *Cluster) byUser(verb store.Verb, subresource string, u *unstructured.Unstructured) (_ *store.Request, err error) {
	request := &store.Request{
		Verb: verb, GVK: u.GroupVersionKind(), Namespace: u.GetNamespace(), Name: u.GetName(), Subresource: subresource, FieldManager: "user",
	}
	if verb != store.Delete {
		if request.Body, err = json.Marshal(u.Object); err != nil {
			return nil, err
		}
	}
	return request, c.Address(request)
}

func (c *Cluster) sendAsUser(verb store.Verb, subresource string, u *unstructured.Unstructured) error {
	request, err := c.byUser(verb, subresource, u)
	if err == nil {
		_, _, err = c.Send(request)
	}
	return err
}
