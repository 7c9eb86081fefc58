package reentrancy

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/wire"
)

// clientKey is the context key of the client of the operation that asks a probe.
type clientKey struct{}

// search is one look for a probe's child.
type search struct {
	reader client.Reader
	list   client.ObjectList
	query  client.ListOptions
	match  func(client.Object) bool
}

func anyChild(ctx context.Context, reader client.Reader, list client.ObjectList, owner client.Object, options []client.ListOption, match func(client.Object) bool) (bool, error) {
	if fields.IsNil(reader) || fields.IsNil(list) {
		return false, errors.New("the probe has a nil reader or list: give it a client and an empty list of the children's kind")
	}
	query := (&client.ListOptions{Namespace: owner.GetNamespace()}).ApplyOptions(options)
	if query.LabelSelector != nil {
		// A cache would return no object for it, and a server every one.
		if _, selectable := query.LabelSelector.Requirements(); !selectable {
			return false, errors.New("the probe's label selector can match no child: leave a nil or unset selector out of its List option")
		}
	}
	query.Limit, query.Continue = 0, "" // the child may be on any page
	s := search{reader, list, *query, match}
	if found, err := s.in(ctx, reader, list.DeepCopyObject().(client.ObjectList)); err != nil || found != nil {
		return found != nil, err
	}
	return s.pastTheCache(ctx)
}

// pastTheCache lists unstructured objects, which a client does not cache unless told to.
func (s search) pastTheCache(ctx context.Context) (bool, error) {
	_, untyped := s.list.(runtime.Unstructured)
	if c, isClient := s.reader.(client.Client); isClient && !untyped {
		return s.live(ctx, c)
	}
	c, _ := ctx.Value(clientKey{}).(client.Client)
	if _, isCache := s.reader.(cache.Informers); !isCache || c == nil {
		return false, nil // as far as anything shows, the reader has asked the server
	}
	found, err := s.live(ctx, c)
	if meta.IsNoMatchError(err) || runtime.IsNotRegisteredError(err) || apierrors.IsForbidden(err) {
		return false, nil // the cache is another cluster's
	}
	return found, err
}

func (s search) live(ctx context.Context, c client.Client) (bool, error) {
	kind, err := c.GroupVersionKindFor(s.list)
	if err != nil {
		return false, err
	}
	live := &unstructured.UnstructuredList{}
	live.SetGroupVersionKind(kind.GroupVersion().WithKind(strings.TrimSuffix(kind.Kind, "List") + "List"))
	found, err := s.in(ctx, c, live)
	if !apierrors.IsBadRequest(err) || s.query.FieldSelector == nil {
		return found != nil, err
	}
	// The selector is on an index of the cache's, so only the cache can say what it selects.
	s.query.FieldSelector = nil
	if found, err = s.in(ctx, c, live); err != nil {
		return false, err
	}
	for _, child := range found {
		if err := s.reader.Get(ctx, client.ObjectKeyFromObject(child), wire.Stub(child)); apierrors.IsNotFound(err) {
			return false, answer.Conflict(child, "the cache does not have it yet")
		} else if err != nil {
			return false, err
		}
	}
	return false, nil
}

// in returns the children that match, with the Go type of the probe's list.
func (s search) in(ctx context.Context, reader client.Reader, into client.ObjectList) (found []client.Object, err error) {
	query := s.query
	query.Raw = query.Raw.DeepCopy() // the client writes to it, and reconciles run concurrently
	if err := reader.List(ctx, into, &query); err != nil {
		return nil, err
	}
	if live, ok := into.(runtime.Unstructured); ok {
		if _, untyped := s.list.(runtime.Unstructured); !untyped {
			into = s.list.DeepCopyObject().(client.ObjectList)
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.UnstructuredContent(), into); err != nil {
				return nil, fmt.Errorf("decoding the children: %w", err)
			}
		}
	}
	err = meta.EachListItem(into, func(item runtime.Object) error {
		if child, ok := item.(client.Object); ok && s.match(child) {
			found = append(found, child)
		}
		return nil
	})
	return found, err
}
