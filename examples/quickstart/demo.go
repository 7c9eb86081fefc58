package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/statusguard/statusguard/conditions"
	v1 "github.com/statusguard/statusguard/examples/quickstart/api/v1"
)

//go:embed crd/quickstart.statusguard.dev_widgets.yaml
var crdFile []byte

type demo struct {
	out        io.Writer
	began      time.Time
	kubeconfig string

	client   client.WithWatch
	widget   *v1.Widget
	cloud    cloud
	watch    watch.Interface
	kill     func()
	versions int
}

func (d *demo) run(ctx context.Context) (err error) {
	config, namespace, err := load(d.kubeconfig)
	if err != nil {
		return fmt.Errorf("reading the kubeconfig: %w", err)
	}
	if d.client, err = client.NewWithWatch(config, client.Options{Scheme: newScheme()}); err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "quickstart")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	d.cloud, d.kill = cloud(folder), func() {}
	d.widget = &v1.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "demo"}, Spec: v1.WidgetSpec{Size: 10}}

	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := yaml.Unmarshal(crdFile, crd); err != nil {
		return err
	}
	if err := d.client.Create(ctx, crd); err != nil {
		return fmt.Errorf("installing the CRD: %w", err)
	}
	defer func() { err = errors.Join(err, d.tidy(ctx, crd)) }()
	if err := d.startWatch(ctx); err != nil {
		return fmt.Errorf("waiting for the CRD to be served: %w", err)
	}
	defer d.watch.Stop()
	return d.play(ctx)
}

// startWatch watches from version "0", which is wherever the server's cache is.
// No Widget exists yet, so that misses nothing. With no version, the server
// first waits for its cache to catch up with writes to other kinds, and behind
// an older etcd that times out.
func (d *demo) startWatch(ctx context.Context) error {
	var last error
	err := poll(ctx, func() bool {
		d.watch, last = d.client.Watch(ctx, &v1.WidgetList{}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
		return last == nil
	})
	return errors.Join(err, last)
}

// play tells the story. Each step acts, and then follows the watch until the
// object shows the result.
func (d *demo) play(ctx context.Context) error {
	start := func() error {
		kill, err := startOperator(ctx, d.kubeconfig, d.cloud)
		if err == nil {
			d.kill = kill
		}
		return err
	}
	ready := func(w *v1.Widget) bool { return conditions.IsTrue(w, "Ready") }
	for _, step := range []struct {
		what  string
		act   func() error
		until func(*v1.Widget) bool
	}{
		{"creating a Widget, with no operator running", func() error { return d.client.Create(ctx, d.widget) },
			func(*v1.Widget) bool { return true }},
		{"starting the operator; its first call to the cloud hangs", func() error { return errors.Join(d.cloud.set(hanging), start()) },
			func(w *v1.Widget) bool { return len(w.Finalizers) > 0 }},
		{"killing the operator with SIGKILL in mid-reconcile", func() error {
			defer d.kill()
			return poll(ctx, func() bool { return d.cloud.has(entered) })
		}, nil},
		{"restarting the operator", func() error { return errors.Join(d.cloud.unset(hanging), start()) }, ready},
		{"resizing the Widget while the cloud is down", func() error {
			return errors.Join(d.cloud.set(outage), d.patch(ctx, `{"spec":{"size":20}}`))
		}, func(w *v1.Widget) bool { return conditions.IsFalse(w, "Ready") }},
		{"the cloud recovers", func() error { return d.cloud.unset(outage) }, ready},
		{"deleting the Widget", func() error { return d.client.Delete(ctx, d.widget) },
			func(w *v1.Widget) bool { return w == nil }},
	} {
		d.say(step.what)
		err := step.act()
		if err == nil && step.until != nil {
			err = d.follow(ctx, step.until)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", step.what, err)
		}
	}
	d.say(fmt.Sprintf("all %d stored versions were true", d.versions))
	return nil
}

func (d *demo) patch(ctx context.Context, patch string) error {
	return d.client.Patch(ctx, d.widget, client.RawPatch(types.MergePatchType, []byte(patch)))
}

// tidy leaves the cluster as it was, even after an interrupt.
func (d *demo) tidy(ctx context.Context, crd client.Object) error {
	d.kill()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	var err error
	if d.widget.UID != "" {
		err = client.IgnoreNotFound(d.patch(ctx, `{"metadata":{"finalizers":null}}`))
	}
	return errors.Join(err, d.client.Delete(ctx, crd))
}

func poll(ctx context.Context, done func() bool) error {
	return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) { return done(), nil })
}
