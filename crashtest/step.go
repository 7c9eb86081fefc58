package crashtest

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Step is something that a user does. By default it waits until the system has settled. That settled state is
// compared with the clean run's, like the state at the end.
type Step struct {
	// Name labels it in timelines.
	Name string
	// After, if set, runs the step that much virtual time after the previous one, whether or not the system has
	// settled. Use it to act while the controllers wait for something, before they time out. No fault moves it. Where
	// one has held the operator up, the step counts as early, and its error is ignored.
	After time.Duration
	// Do gets a client that reads live and gets no faults. An error fails the test.
	Do func(context.Context, client.Client) error
	// NotEarly keeps [StepTiming] from running the step early. Set it if the step makes sense only once the system
	// has settled. A step that only reads needs none, since its error is ignored when it runs early.
	NotEarly bool
}

// Edit is a step that reads the object with obj's name, applies change and updates it. Status is not written.
func Edit[T client.Object](obj T, change func(T)) Step {
	return Step{Name: "edit " + obj.GetName(), Do: func(ctx context.Context, c client.Client) error {
		current, _ := obj.DeepCopyObject().(T)
		if err := c.Get(ctx, client.ObjectKeyFromObject(obj), current); err != nil {
			return err
		}
		change(current)
		return c.Update(ctx, current)
	}}
}

// Delete is a step that deletes the object with obj's name.
func Delete(obj client.Object, opts ...client.DeleteOption) Step {
	return Step{Name: "delete " + obj.GetName(), Do: func(ctx context.Context, c client.Client) error {
		return c.Delete(ctx, obj, opts...)
	}}
}
