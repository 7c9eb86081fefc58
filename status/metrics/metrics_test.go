package metrics_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields/shapes"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/status/metrics"
)

// stubCluster lets these tests run on a virtual clock. test/ecosystem scrapes a real manager.
type stubCluster struct {
	cluster.Cluster
	cache stubCache
}

func (c *stubCluster) GetCache() cache.Cache      { return &c.cache }
func (c *stubCluster) GetScheme() *runtime.Scheme { return runtime.NewScheme() }

type stubCache struct {
	cache.Cache
	items []unstructured.Unstructured
	err   error
}

func (c *stubCache) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*unstructured.UnstructuredList).Items = c.items
	return c.err
}

func object(kind string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": kind}}
	u.SetGeneration(1)
	u.SetCreationTimestamp(metav1.Now())
	return u
}

func ready() metrics.Options { return metrics.Options{Conditions: conditions.NewSet("Ready")} }

type fixture struct {
	stubCluster
	t        *testing.T
	registry *prometheus.Registry
	hook     status.Hook
}

func newFixture(t *testing.T, options metrics.Options) *fixture {
	f := &fixture{t: t, registry: prometheus.NewPedanticRegistry()}
	var err error
	if f.hook, err = metrics.Register(f.registry, f, object("Widget"), options); err != nil {
		t.Fatal(err)
	}
	return f
}

const noSeries = -1

// expect checks the sum of a metric's series, or of those with a label value.
func (f *fixture) expect(name, labelValue string, want float64) {
	f.t.Helper()
	families, err := f.registry.Gather()
	if err != nil {
		f.t.Fatal(err)
	}
	got := float64(noSeries)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			for _, label := range m.GetLabel() {
				if family.GetName() == "statusguard_"+name && label.GetValue() == labelValue {
					got = max(got, 0) + m.GetGauge().GetValue() + m.GetCounter().GetValue() + m.GetHistogram().GetSampleSum()
				}
			}
		}
	}
	if got != want {
		f.t.Errorf("%s{%s} is %v, want %v", name, labelValue, got, want)
	}
}

func TestAnUnreadySpellOutlastsMovesBetweenUnknownAndFalse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const age = "oldest_unready_age_seconds"
		f, w := newFixture(t, ready()), object("Widget")
		f.cache.items = []unstructured.Unstructured{*w}
		time.Sleep(5 * time.Second)
		f.expect(age, "Widget", 5) // no status yet, so from creation

		conditions.MarkUnknown(w, "Ready", "Pending", "")
		conditions.MarkTrue(w, "Reconciling", "Pending", "")
		time.Sleep(20 * time.Second)
		conditions.MarkFalse(w, "Ready", "Starting", "")
		time.Sleep(10 * time.Second)
		f.expect(age, "Widget", 30)

		before := conditions.List(w)
		conditions.MarkTrue(w, "Ready", "Satisfied", "")
		after := conditions.Get(w, "Ready").Stored
		f.hook(t.Context(), status.Report{Object: w, Result: status.WriteStored, Transitions: []status.Transition{
			{Type: "Ready", From: &before[0], To: &after}, {Type: "Reconciling", From: &before[1]},
		}})
		f.expect("time_to_ready_seconds", "Widget", 30)
		f.expect(age, "Widget", 0)

		// A new reason on a True summary ends no spell.
		time.Sleep(time.Hour)
		f.hook(t.Context(), status.Report{Object: w, Result: status.WriteStored, Transitions: []status.Transition{{Type: "Ready", From: &after, To: &after}}})
		f.expect("time_to_ready_seconds", "Widget", 30)

		// Nor does the hour of being ready count once the spec is edited.
		w.SetGeneration(2)
		f.expect(age, "Widget", 0)
		time.Sleep(7 * time.Second)
		f.expect(age, "Widget", 7)
	})
}

func TestASpellThatBeganInTheCRDsDefaultCountsFromCreation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, w := newFixture(t, ready()), object("Widget")
		w.Object["status"] = map[string]any{"observedGeneration": int64(-1), "conditions": []any{
			map[string]any{"type": "Ready", "status": "Unknown", "reason": "Pending", "lastTransitionTime": "1970-01-01T00:00:00Z"},
		}}
		f.cache.items = []unstructured.Unstructured{*w}
		time.Sleep(5 * time.Second)
		f.expect("oldest_unready_age_seconds", "Widget", 5)

		before := conditions.List(w)
		conditions.MarkTrue(w, "Ready", "Satisfied", "")
		after := conditions.Get(w, "Ready").Stored
		f.hook(t.Context(), status.Report{Object: w, Result: status.WriteStored, Transitions: []status.Transition{{Type: "Ready", From: &before[0], To: &after}}})
		f.expect("time_to_ready_seconds", "Widget", 5)
	})
}

func TestWritesAreCountedByResult(t *testing.T) {
	f := newFixture(t, ready())
	for i, result := range []status.WriteResult{status.WriteStored, status.WriteConflict, status.WriteRejected, status.WriteFailed} {
		for range i {
			f.hook(t.Context(), status.Report{Result: result})
		}
		f.expect("status_writes_total", string(result), float64(i))
	}
}

func TestAnUnreadableCacheGivesNoGaugesAndSparesTheScrape(t *testing.T) {
	f := newFixture(t, ready())
	for _, f.cache.err = range []error{&cache.ErrCacheNotStarted{}, errors.New("not synced")} {
		f.expect("objects", "Widget", noSeries)
		f.expect("oldest_unready_age_seconds", "Widget", noSeries)
		f.expect("status_writes_total", "Widget", 0)
	}
}

func TestASetWithNoSummaryHasNoReadinessMetrics(t *testing.T) {
	f := newFixture(t, metrics.Options{Conditions: conditions.NewSet("", conditions.Positive("Available"))})
	f.cache.items = []unstructured.Unstructured{*object("Widget")}
	f.expect("objects", "Available", 1)
	f.expect("oldest_unready_age_seconds", "Widget", noSeries)
	f.expect("time_to_ready_seconds", "Widget", noSeries)
}

func TestKindsShareARegistryAndMisuseIsNamed(t *testing.T) {
	f := newFixture(t, ready())
	register := func(r prometheus.Registerer, c cluster.Cluster, kind client.Object, o metrics.Options) error {
		_, err := metrics.Register(r, c, kind, o)
		return err
	}
	for want, err := range map[string]error{
		"registered already": register(f.registry, f, object("Widget"), ready()),
		"registry is nil":    register(nil, f, object("Gadget"), ready()),
		"cluster is nil":     register(f.registry, nil, object("Gadget"), ready()),
		"kind is nil":        register(f.registry, f, nil, ready()),
		"set its kind":       register(f.registry, f, object(""), ready()),
		"make it a string":   register(f.registry, f, &shapes.Kind[[]shapes.Boolean]{}, ready()),
		"no conditions":      register(f.registry, f, object("Gadget"), metrics.Options{}),
		"rising order":       register(f.registry, f, object("Gadget"), metrics.Options{Conditions: ready().Conditions, Buckets: []float64{2, 1}}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
	if err := register(f.registry, f, object("Gadget"), ready()); err != nil {
		t.Fatal(err)
	}
	f.expect("objects", "Gadget", 0)
}
