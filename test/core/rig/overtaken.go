package rig

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/status"
)

// Overtaken is the pass of a slow replica. Its guard has checked obj while that was the
// server's copy, and whatever has happened since came between the check and the body.
func Overtaken[T client.Object](r *Rig, guard *status.Guard[T], obj T, body func(context.Context, T) (reconcile.Result, error)) error {
	c := &checkedEarlier{r.Client, obj.DeepCopyObject().(client.Object)}
	_, err := guard.WithClient(c).Run(r.Context(), obj, func(ctx context.Context, obj T) (reconcile.Result, error) {
		c.then = nil
		return body(ctx, obj)
	})
	return err
}

// checkedEarlier answers the first live read with an earlier copy, unless a write comes first.
type checkedEarlier struct {
	client.Client
	then client.Object
}

func (c *checkedEarlier) Status() client.SubResourceWriter {
	c.then = nil
	return c.Client.Status()
}

func (c *checkedEarlier) SubResource(name string) client.SubResourceClient {
	then := c.then
	if c.then = nil; then == nil {
		return c.Client.SubResource(name)
	}
	return earlierRead{then: then}
}

type earlierRead struct {
	client.SubResourceClient
	then client.Object
}

func (e earlierRead) Get(_ context.Context, _, into client.Object, _ ...client.SubResourceGetOption) error {
	fields.Replace(into, e.then)
	return nil
}
