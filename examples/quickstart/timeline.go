package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/statusguard/statusguard/conditions"
	v1 "github.com/statusguard/statusguard/examples/quickstart/api/v1"
)

func (d *demo) say(what string) {
	_, _ = fmt.Fprintf(d.out, "%4.1fs  %s\n", time.Since(d.began).Seconds(), what)
}

func (d *demo) show(verdict kstatus.Status, text string) {
	_, _ = fmt.Fprintf(d.out, "         %-12s %s\n", verdict, text)
}

// follow prints and checks each stored version until one satisfies done, which
// gets nil once the object is gone.
func (d *demo) follow(ctx context.Context, done func(*v1.Widget) bool) error {
	for {
		var event watch.Event
		select {
		case event = <-d.watch.ResultChan():
		case <-ctx.Done():
			return ctx.Err()
		}
		widget, ok := event.Object.(*v1.Widget)
		if !ok {
			return errors.Join(ctx.Err(), watchEnded(event))
		}
		volume := d.cloud.size(string(widget.UID))
		if event.Type == watch.Deleted {
			d.show(kstatus.NotFoundStatus, "gone")
			if volume != 0 || widget.DeletionTimestamp == nil {
				return errors.New("the Widget went without its cleanup")
			}
			return nil
		}
		verdict, err := judge(widget)
		if err != nil {
			return err
		}
		d.versions++
		d.show(verdict, describe(widget))
		if ready := conditions.Get(widget, "Ready"); ready.Status == "False" {
			d.show("", "  "+ready.Stored.Message)
		}
		if err := check(widget, verdict, volume); err != nil {
			return fmt.Errorf("a stored version was wrong: %w", err)
		}
		if done(widget) {
			return nil
		}
	}
}

func watchEnded(last watch.Event) error {
	if last.Type == watch.Error {
		return fmt.Errorf("the watch failed: %w", apierrors.FromObject(last.Object))
	}
	return errors.New("the watch was closed")
}

func judge(widget *v1.Widget) (kstatus.Status, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(widget)
	if err != nil {
		return "", err
	}
	result, err := kstatus.Compute(&unstructured.Unstructured{Object: content})
	if err != nil {
		return "", err
	}
	return result.Status, nil
}

func describe(widget *v1.Widget) string {
	parts := []string{fmt.Sprintf("generation %d:", widget.Generation)}
	for _, c := range widget.Status.Conditions {
		part := c.Type + "=" + string(c.Status)
		if c.ObservedGeneration == 0 {
			part += "(default)"
		} else if c.ObservedGeneration != widget.Generation {
			part += "(stale)"
		}
		parts = append(parts, part)
	}
	if len(widget.Finalizers) > 0 {
		parts = append(parts, "+finalizer")
	}
	return strings.Join(parts, " ")
}

// check compares a stored version with the real size of its volume.
func check(widget *v1.Widget, verdict kstatus.Status, volume int) error {
	ready := conditions.IsTrue(widget, "Ready")
	switch {
	case ready && volume != widget.Spec.Size:
		return fmt.Errorf("it is Ready with a volume of %d GiB, not %d", volume, widget.Spec.Size)
	case ready != (verdict == kstatus.CurrentStatus):
		return fmt.Errorf("kstatus says %s while Ready is %s", verdict, conditions.StatusOf(widget, "Ready"))
	case volume != 0 && len(widget.Finalizers) == 0:
		return errors.New("it has a volume and no finalizer")
	case len(widget.Status.Conditions) == 0:
		return errors.New("it has no conditions")
	case widget.Status.ObservedGeneration > widget.Generation:
		return errors.New("it claims a generation that does not exist")
	}
	return nil
}
