package reentrancy_test

import (
	"context"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/internal/fields/shapes"
	"github.com/statusguard/statusguard/internal/sample"
	"github.com/statusguard/statusguard/reentrancy"
)

type options = reentrancy.Options[*corev1.ConfigMap, int]

func endless() options {
	return options{
		Key:    "example.com/op",
		Needed: func(context.Context, *corev1.ConfigMap) (int, bool, error) { return 0, true, nil },
		Do:     func(context.Context, *corev1.ConfigMap, reentrancy.Marker[int]) error { return nil },
		Done:   func(context.Context, *corev1.ConfigMap, reentrancy.Marker[int]) (bool, error) { return false, nil },
	}
}

func TestNewNamesTheCause(t *testing.T) {
	working, _ := sample.Client()
	for want, edit := range map[string]func(*options, *client.Client){
		"the client is nil":      func(_ *options, c *client.Client) { *c = nil },
		"set Options.Key":        func(o *options, _ *client.Client) { o.Key = "a b" },
		"set Options.Needed":     func(o *options, _ *client.Client) { o.Needed = nil },
		"set Options.Do":         func(o *options, _ *client.Client) { o.Do = nil },
		"set Options.Done":       func(o *options, _ *client.Client) { o.Done = nil },
		"a second or more":       func(o *options, _ *client.Client) { o.Lifetime = 60 },
		"Options.PollInterval":   func(o *options, _ *client.Client) { o.PollInterval = -1 },
		"Options.Lifetime too":   func(o *options, _ *client.Client) { o.Hold = true },
		"both Encode and Decode": func(o *options, _ *client.Client) { o.Codec = &reentrancy.Codec[int]{} },
		"has no conditions":      func(o *options, _ *client.Client) { o.Condition = "Busy" },
	} {
		o, c := endless(), working
		edit(&o, &c)
		if _, err := reentrancy.New(c, o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWrapRequeuesWithoutAGuardOnAKindWithoutStatus(t *testing.T) {
	c, _ := sample.Client()
	obj := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}}
	op, err := reentrancy.New(c, endless())
	if err != nil || c.Create(t.Context(), obj) != nil {
		t.Fatal(err)
	}
	for own, want := range map[time.Duration]time.Duration{0: 30 * time.Second, time.Second: time.Second, time.Hour: 30 * time.Second} {
		result, err := op.Wrap(func(context.Context, *corev1.ConfigMap) (reconcile.Result, error) {
			return reconcile.Result{RequeueAfter: own}, nil
		})(t.Context(), obj)
		if err != nil || result.RequeueAfter != want {
			t.Errorf("with the body's own %s, got %v and %v", own, result, err)
		}
	}
}

func TestNewRefusesWhatCannotBeAtMostOnce(t *testing.T) {
	type (
		options = reentrancy.Options[*sample.Widget, int]
		marker  = reentrancy.Marker[int]
	)
	c, _ := sample.Client()
	no := func(context.Context, *sample.Widget, marker) (bool, error) { return false, nil }
	valid := options{
		Key: "example.com/" + strings.Repeat("k", 55), Condition: "Busy", AtMostOnce: true, Lifetime: time.Minute, Done: no,
		Needed: func(context.Context, *sample.Widget) (int, bool, error) { return 0, true, nil },
		Do:     func(context.Context, *sample.Widget, marker) error { return nil },
	}
	if _, err := reentrancy.New(c, valid); err != nil {
		t.Fatal(err)
	}
	for want, edit := range map[string]func(*options){
		"remove Options.Hold":   func(o *options) { o.Hold = true },
		"remove Options.Adopt":  func(o *options) { o.Adopt = no },
		"set Options.Condition": func(o *options) { o.Condition = "" },
		"set Options.Lifetime":  func(o *options) { o.Lifetime = 0 },
		"shorten Options.Key":   func(o *options) { o.Key += "k" },
		"remove Options.Codec": func(o *options) {
			o.Codec = &reentrancy.Codec[int]{
				Encode: func(time.Time, int) (string, error) { return "", nil },
				Decode: func(string) (time.Time, int, error) { return time.Time{}, 0, nil },
			}
		},
	} {
		o := valid
		edit(&o)
		if _, err := reentrancy.New(c, o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAtMostOnceNeedsAConditionTypeWithWords(t *testing.T) {
	type (
		kind   = *shapes.Kind[[]shapes.Bare]
		marker = reentrancy.Marker[int]
	)
	c, _ := sample.Client()
	_, err := reentrancy.New(c, reentrancy.Options[kind, int]{
		Key: "example.com/op", Condition: "Busy", AtMostOnce: true, Lifetime: time.Minute,
		Needed: func(context.Context, kind) (int, bool, error) { return 0, true, nil },
		Do:     func(context.Context, kind, marker) error { return nil },
		Done:   func(context.Context, kind, marker) (bool, error) { return false, nil },
	})
	if err == nil || !strings.Contains(err.Error(), "add a reason and a message") {
		t.Errorf("got %v", err)
	}
}
