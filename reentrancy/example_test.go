package reentrancy_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/sample"
	"github.com/statusguard/statusguard/reentrancy"
)

// Do this once, and resume it after a crash.
func Example() {
	c, widget := sample.Client() // in an operator, mgr.GetClient()
	crash := errors.New("the operator died")

	backup, err := reentrancy.New(c, reentrancy.Options[*sample.Widget, string]{
		Key: "example.com/backup", Condition: "BackingUp",
		Needed: func(ctx context.Context, w *sample.Widget) (string, bool, error) {
			if conditions.Get(w, "BackingUp").Stored.Reason == string(reentrancy.Completed) {
				return "", false, nil
			}
			// A restore loses the status, so ask the children too. Use mgr.GetAPIReader().
			var children corev1.ConfigMapList
			err := c.List(ctx, &children, client.InNamespace(w.Namespace), client.MatchingLabels{"example.com/backup-of": w.Name})
			return "nightly", len(children.Items) == 0, err
		},
		Do: func(ctx context.Context, w *sample.Widget, m reentrancy.Marker[string]) error {
			child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: m.Name(m.Payload)}}
			child.Labels = map[string]string{"example.com/backup-of": w.Name}
			m.Stamp(child)
			return errors.Join(client.IgnoreAlreadyExists(c.Create(ctx, child)), crash)
		},
		Done: reentrancy.ChildStamped[*sample.Widget, string](c, &corev1.ConfigMapList{}),
	})
	if err != nil {
		panic(err)
	}

	for range 3 {
		outcome, err := backup.Run(context.Background(), widget)
		var children corev1.ConfigMapList
		_ = c.List(context.Background(), &children)
		fmt.Println(outcome.State, "- crashed:", err != nil, "markers:", len(widget.Annotations), "children:", len(children.Items))
	}
	// Output:
	// Running - crashed: true markers: 1 children: 1
	// Completed - crashed: false markers: 0 children: 1
	// Idle - crashed: false markers: 0 children: 1
}

// A codec takes over an annotation that the operator already writes.
func ExampleCodec() {
	type remediation struct {
		Machine    string    `json:"machine"`
		Timestamp  time.Time `json:"timestamp"`
		RetryCount int       `json:"retryCount"`
	}
	c, widget := sample.Client()
	widget.Annotations = map[string]string{"example.com/remediation": `{"machine":"m1","timestamp":"2026-01-02T03:04:05Z","retryCount":1}`}
	_ = c.Update(context.Background(), widget)

	replace, err := reentrancy.New(c, reentrancy.Options[*sample.Widget, remediation]{
		Key: "example.com/remediation",
		Codec: &reentrancy.Codec[remediation]{
			Encode: func(start time.Time, r remediation) (string, error) {
				r.Timestamp = start
				value, err := json.Marshal(r)
				return string(value), err
			},
			Decode: func(value string) (start time.Time, r remediation, err error) {
				err = json.Unmarshal([]byte(value), &r)
				return r.Timestamp, r, err
			},
		},
		Needed: func(context.Context, *sample.Widget) (remediation, bool, error) { return remediation{}, false, nil },
		Do: func(_ context.Context, _ *sample.Widget, m reentrancy.Marker[remediation]) error {
			fmt.Println("resuming the replacement of", m.Payload.Machine, "as", m.Name("machine"))
			return nil
		},
		Done: reentrancy.ChildCreatedAfter[*sample.Widget, remediation](c, &corev1.ConfigMapList{}),
	})
	if err != nil {
		panic(err)
	}
	_, _ = replace.Run(context.Background(), widget)
	// Output: resuming the replacement of m1 as machine-hpv42gqwlcsidzxp
}

// A payment that cannot be looked up or safely sent again is left to a person.
func Example_atMostOnce() {
	c, widget := sample.Client()
	var payments int

	pay, err := reentrancy.New(c, reentrancy.Options[*sample.Widget, int]{
		Key: "example.com/pay", Condition: "Paying",
		AtMostOnce: true, Lifetime: 10 * time.Minute,
		Needed: func(_ context.Context, w *sample.Widget) (int, bool, error) { return 100, w.Status.Result == "", nil },
		Do: func(context.Context, *sample.Widget, reentrancy.Marker[int]) error {
			payments++
			return errors.New("the bank did not reply")
		},
		Done: func(context.Context, *sample.Widget, reentrancy.Marker[int]) (bool, error) { return false, nil },
		Record: func(_ context.Context, w *sample.Widget, _ reentrancy.Outcome[int]) error {
			w.Status.Result = "paid"
			return nil
		},
	})
	if err != nil {
		panic(err)
	}
	pass := func() string {
		outcome, _ := pay.Run(context.Background(), widget)
		fmt.Println(outcome.State, "- payments:", payments)
		return outcome.Marker.ID
	}

	pass()
	id := pass()
	// The condition's message has the kubectl command that does this.
	widget.Annotations["example.com/pay.outcome"] = id + ":happened"
	_ = c.Update(context.Background(), widget)
	pass()
	pass()
	// Output:
	// Unconfirmed - payments: 1
	// Unconfirmed - payments: 1
	// Completed - payments: 1
	// Idle - payments: 1
}

// An upgrade that has been reverted is given up.
func ExampleOptions_obsolete() {
	c, widget := sample.Client()
	running := "1.0"
	wanted := func(w *sample.Widget) string { return w.Labels["version"] } // in an operator, the spec

	upgrade, err := reentrancy.New(c, reentrancy.Options[*sample.Widget, string]{
		Key: "example.com/upgrade", Condition: "Upgrading",
		Needed: func(_ context.Context, w *sample.Widget) (string, bool, error) {
			return wanted(w), running != wanted(w), nil
		},
		Do: func(_ context.Context, _ *sample.Widget, m reentrancy.Marker[string]) error {
			if running = m.Payload; running == "2.0" {
				running = "mixed" // this version never comes up
			}
			return nil
		},
		Done: func(_ context.Context, _ *sample.Widget, m reentrancy.Marker[string]) (bool, error) {
			return running == m.Payload, nil
		},
		Obsolete: func(_ context.Context, w *sample.Widget, m reentrancy.Marker[string]) (bool, error) {
			return m.Payload != wanted(w), nil
		},
		Record: func(_ context.Context, _ *sample.Widget, o reentrancy.Outcome[string]) error {
			fmt.Println(o.Marker.Payload, o.State)
			return nil
		},
	})
	if err != nil {
		panic(err)
	}

	for _, version := range []string{"2.0", "1.0"} {
		widget.Labels = map[string]string{"version": version}
		_ = c.Update(context.Background(), widget)
		_, err := upgrade.Run(context.Background(), widget)
		fmt.Println("running:", running, err)
	}
	// Output:
	// running: mixed <nil>
	// 2.0 Abandoned
	// 1.0 Completed
	// running: 1.0 <nil>
}
