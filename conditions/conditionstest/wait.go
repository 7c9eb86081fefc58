package conditionstest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/fields"
)

const (
	defaultTimeout = 30 * time.Second
	firstInterval  = 10 * time.Millisecond
	maxInterval    = 250 * time.Millisecond
)

// Wait reads obj until one copy meets every expectation, and leaves that copy
// in obj. It stops the test when ctx ends, or after 30 seconds if ctx has no
// deadline, and shows the last conditions and the last error that it saw.
//
// obj needs only its name and namespace, and its kind if it is unstructured; it
// need not exist yet. If it has a UID or a generation, as it does after Create
// or Update, Wait ignores a copy with another UID or an older generation, so a
// lagging cache cannot end the wait early.
func Wait(ctx context.Context, t TestingT, reader client.Reader, obj client.Object, expectations ...Expectation) {
	t.Helper()
	if err := poll(ctx, reader, obj, expectations); err != nil {
		t.Fatalf("%v", err)
	}
}

func poll(ctx context.Context, reader client.Reader, obj client.Object, expectations []Expectation) error {
	switch err := validate(obj, expectations); {
	case err != nil:
		return err
	case fields.IsNil(reader):
		return errors.New("conditionstest: the client is nil: pass the test's client")
	case obj.GetName() == "":
		return fmt.Errorf("conditionstest: the %s has no name: set one, or create it first", fields.Kind(obj))
	}
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultTimeout)
		defer cancel()
	}

	start, report := time.Now(), fmt.Sprintf("want %v, but the object was never read", expectations)
	var readErr error
	backoff := wait.Backoff{Duration: firstInterval, Factor: 2, Cap: maxInterval, Steps: math.MaxInt}
	err := backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		switch got, err := read(ctx, reader, obj); {
		case runtime.IsNotRegisteredError(err), runtime.IsMissingKind(err), runtime.IsMissingVersion(err):
			return false, fmt.Errorf("conditionstest: cannot read %s: %w", fields.Describe(obj), err)
		case err == nil:
			if report, readErr = judge(obj, got, expectations), nil; report == "" {
				fields.Replace(obj, got)
				return true, nil
			}
		case ctx.Err() == nil: // or it is only the end of the wait, and would hide the cause
			readErr = err
		}
		return false, nil
	})
	if !wait.Interrupted(err) {
		return err
	}
	if readErr != nil {
		report += "\nthe last read failed: " + readErr.Error()
	}
	return fmt.Errorf("gave up on %s after %s (%w):\n%s", fields.Describe(obj), time.Since(start).Round(time.Millisecond), context.Cause(ctx), report)
}

// read starts from an empty object, because some readers keep the fields that
// the answer lacks.
func read(ctx context.Context, reader client.Reader, obj client.Object) (client.Object, error) {
	got := reflect.New(reflect.TypeOf(obj).Elem()).Interface().(client.Object)
	got.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
	return got, reader.Get(ctx, client.ObjectKeyFromObject(obj), got)
}

func judge(known, got client.Object, expectations []Expectation) string {
	switch {
	case known.GetUID() != "" && got.GetUID() != known.GetUID():
		return fmt.Sprintf("want the object with UID %s, but read one with UID %s: it was replaced, or the cache is behind\n%s", known.GetUID(), got.GetUID(), table(got))
	case got.GetGeneration() < known.GetGeneration():
		return fmt.Sprintf("want generation %d or later, but read an older copy\n%s", known.GetGeneration(), table(got))
	}
	return unmet(got, expectations)
}
