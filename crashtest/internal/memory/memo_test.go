package memory

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// vary changes one step of a run, as a fault does: it is late, lost, repeated or different.
func vary(random *rand.Rand, steps []step) []step {
	steps = slices.Clone(steps)
	switch i := random.IntN(len(steps)); random.IntN(5) {
	case 0:
		steps[i].after += pick(random, 700*time.Millisecond, time.Hour)
	case 1:
		return slices.Delete(steps, i, i+1)
	case 2:
		return slices.Insert(steps, i, steps[i])
	case 3:
		steps[i].Body = randomBody(random, steps[i].GVK, steps[i].Name)
	case 4:
		steps[i].FieldManager = "other"
	}
	return steps
}

func TestAWarmServerAnswersAsAFreshOne(t *testing.T) {
	for name, limit := range map[string]int{"roomy": maxMemoBytes, "often full": 100 << 10} {
		t.Run(name, func(t *testing.T) {
			warm, fresh := newServer(t), newServer(t)
			warm.memo.limit = limit
			for seed := range uint64(12) {
				random := rand.New(rand.NewPCG(seed, 0))
				clean := make([]step, 30)
				for i := range clean {
					clean[i] = randomStep(random)
				}
				for range 12 {
					steps := vary(random, clean)
					// Compiling the kinds anew for each run would take most of the time.
					fresh.memo.outcomes, fresh.catalog.passed = nil, passedValues{}
					got, want := play(t, warm, steps), play(t, fresh, steps)
					for i, s := range steps {
						if got[i] != want[i] {
							t.Fatalf("seed %d, step %d, %s %s:\n warm: %s\nfresh: %s", seed, i, s.Verb, s.Body, got[i], want[i])
						}
					}
				}
			}
		})
	}
}

// life has every kind of write that leaves a timestamp.
func life() []step {
	apply := requestFor(store.Patch, gizmo, `{"apiVersion":"example.com/v1","kind":"Gizmo","metadata":{"name":"a"},"spec":{"class":"small"}}`)
	apply.PatchType = types.ApplyPatchType
	return []step{
		{Request: requestFor(store.Create, gizmo, `{"metadata":{"name":"a","finalizers":["example.com/a"]}}`)},
		{Request: requestFor(store.Patch, gizmo, `{"spec":{"replicas":2}}`)},
		{Request: apply},
		{Request: requestFor(store.Patch, gizmo, `{"spec":{"replicas":3}}`)},
		{Request: requestFor(store.Delete, gizmo, "")},
	}
}

func TestALaterWriteHasALaterTimestamp(t *testing.T) {
	warm := newServer(t)
	early := play(t, warm, life())
	for i := range life() {
		steps := life()
		steps[i].after = time.Second
		got, want := play(t, warm, steps), play(t, newServer(t), steps)
		if !slices.Equal(got, want) || slices.Equal(got, early) {
			t.Errorf("with step %d late:\n warm: %s\nfresh: %s\nearly: %s", i, got, want, early)
		}
	}
}

func TestARepeatedRunGetsTheVeryObjectsOfTheFirst(t *testing.T) {
	s := newServer(t)
	var results [2][]store.Result
	for run := range results {
		synctest.Test(t, func(*testing.T) {
			for _, step := range life() {
				results[run] = append(results[run], must(s.Do(step.Request)))
			}
		})
		if err := s.Reset(); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(results[0], results[1]) {
		t.Errorf("the first run got %v, and the second %v", results[0], results[1])
	}
}

func TestACallerMayChangeItsRequestAndItsError(t *testing.T) {
	s := newServer(t)
	var want string
	for range 3 {
		r := requestFor(store.Patch, gizmo, `{}`)
		result, err := s.Do(r)
		if got := describe(result, err); want == "" {
			want = got
		} else if got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
		clear(r.Body)
		err.(apierrors.APIStatus).Status().Details.Name = "changed"
	}
}

func TestEveryFieldOfARequestIsInItsQuestion(t *testing.T) {
	var requests []store.Request
	for i := range reflect.TypeFor[store.Request]().NumField() {
		var r store.Request
		switch field := reflect.ValueOf(&r).Elem().Field(i); {
		case field.Kind() == reflect.String:
			field.SetString("x")
		case field.Kind() == reflect.Bool:
			field.SetBool(true)
		case field.Addr().Interface() == &r.Body:
			r.Body = []byte("x")
		case field.Addr().Interface() == &r.GVK:
			r.GVK = gizmo
		}
		requests = append(requests, r)
	}
	for _, options := range []metav1.DeleteOptions{
		{PropagationPolicy: ptr.To(metav1.DeletionPropagation(""))},
		{Preconditions: metav1.NewUIDPreconditions("")}, {Preconditions: metav1.NewUIDPreconditions("x")},
		*metav1.NewRVDeletionPrecondition(""), *metav1.NewRVDeletionPrecondition("x"),
	} {
		requests = append(requests, store.Request{Delete: options})
	}
	asked := map[question]store.Request{}
	for _, r := range requests {
		q := ask(slot{}, r, "")
		if other, ok := asked[q]; ok {
			t.Errorf("%+v is taken for %+v", r, other)
		}
		asked[q] = r
	}
}

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The second empties the pools.
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestTheMemoDoesNotGrowWithTheRuns(t *testing.T) {
	const limit = 1 << 20
	for name, c := range map[string]struct{ runs, size int }{
		"small objects": {runs: 1500}, "objects larger than the memo": {runs: 12, size: limit},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			s.memo.limit = limit
			run := func(i int) {
				play(t, s, []step{
					{Request: requestFor(store.Create, configMap, fmt.Sprintf(`{"metadata":{"name":"a"},"data":{"a":"%d%s"}}`, i, strings.Repeat("x", c.size)))},
					{Request: requestFor(store.Patch, configMap, `{"data":{"b":"1"}}`)},
					{Request: requestFor(store.Create, configMap, `{"metadata":{"name":"a"}}`)},
					{Request: requestFor(store.Delete, configMap, "")},
				})
			}
			run(0)
			before := liveBytes()
			for i := 1; i <= c.runs; i++ {
				if run(i); i%(c.runs/12) != 0 {
					continue
				}
				if grown := liveBytes() - before; grown > limit {
					t.Fatalf("after %d runs, the heap has grown by %d bytes, want at most %d", i, grown, limit)
				}
			}
			runtime.KeepAlive(s)
		})
	}
}
