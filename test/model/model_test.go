package model

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/cluster"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first run, or 0 for a random one")
	runs      = flag.Uint64("runs", 40, "how many runs to make")

	server *cluster.Cluster
	admin  client.Client
)

func TestMain(m *testing.M) {
	var err error
	if server, err = cluster.Start(context.Background()); err != nil {
		panic(err)
	}
	defer func() {
		if err := server.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}()
	if err = server.InstallCRDs(context.Background(), v1.CRDs()...); err != nil {
		panic(err)
	}
	if admin, err = client.New(server.Config, client.Options{Scheme: v1.NewScheme()}); err != nil {
		panic(err)
	}
	m.Run()
}

func TestPromiseHoldsOnAHostileServer(t *testing.T) {
	first := *firstSeed
	if first == 0 {
		first = rand.Uint64N(1 << 32)
	}
	t.Logf("seeds %d to %d", first, first+*runs-1)
	for seed := first; seed < first+*runs; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, seed)
			for range 6 {
				w.hostilePeriod()
				if w.rand.IntN(2) == 0 {
					w.wantRecovery()
				}
			}
			w.wantRecovery()
			w.wantDroppedFieldAfterARestart()

			w.must(admin.Delete(t.Context(), w.stored().DeepCopy()))
			w.observe()
			w.hostilePeriod()
			w.wantRelease()
		})
	}
}

// hostilePeriod runs passes while the body and the server each keep to one way.
func (w *world) hostilePeriod() {
	w.ending, w.flushes = endings[w.rand.IntN(len(endings))], w.rand.IntN(3) == 0
	w.habits = slices.DeleteFunc(slices.Clone(habits), func(habit) bool { return w.rand.IntN(6) != 0 })
	w.member = fmt.Sprint("ours", w.rand.Uint32())
	if w.rand.IntN(3) == 0 { // a server that is hostile but steady, on which the object must come to rest
		w.habits = slices.DeleteFunc(w.habits, func(h habit) bool { return slices.Contains(unsteady, h) })
	}
	w.logf("the body %s (flush: %v), and the server %q", w.ending, w.flushes, w.habits)
	if w.rand.IntN(3) == 0 {
		w.editSpec()
	}
	if w.rand.IntN(4) == 0 {
		w.logf("  the operator restarts")
		w.start()
	}

	passes, failures := []int{1, 2, 3, 12, 12}[w.rand.IntN(5)], 0
	var changed bool
	for range passes {
		if w.does(otherWriters) {
			w.member += "+" // so that the two often change the list at once
		}
		versions := len(w.versions)
		if failures++; !w.pass() {
			failures = 0
		}
		changed = slices.ContainsFunc(w.versions[versions:], func(p *v1.Plain) bool { return !sameContent(p, w.versions[versions-1]) })
	}

	// The server takes the smallest write unless it fails at random, or the
	// operator has an old copy of the entry.
	if lasting := failures >= 10 || failures >= 2 && w.mustFail(); lasting && !w.does(faults, lags) && conditions.IsTrue(w.stored(), "Ready") {
		w.fail("Ready after %d failed passes in a row", failures)
	}
	if passes < 12 || w.does(unsteady...) {
		return
	}
	if changed {
		w.fail("the twelfth pass like this still changes the object")
	}
	// A rewritten input is tried again by a dry run, in every pass.
	if failures == 0 && w.requests > 0 && !w.does(rewritesInput) {
		w.fail("the twelfth pass like this still sends %d requests", w.requests)
	}
}

// sameContent leaves out managedFields. The server sorts them by time, so a write
// that a webhook undoes still makes a new version once, when a second has passed.
func sameContent(a, b *v1.Plain) bool {
	a = a.DeepCopy()
	a.ResourceVersion, a.ManagedFields = b.ResourceVersion, b.ManagedFields
	return reflect.DeepEqual(a, b)
}

// mustFail reports whether the passes end in the body's failure, and not in a
// conflict on the way there.
func (w *world) mustFail() bool {
	contended := w.does(otherWriters, busyWriter, editsSpec) && (w.flushes || !w.settled())
	return slices.Contains([]ending{fails, stalls, panics}, w.ending) && !contended
}

// settled reports whether a pass has nothing to write before the body runs.
func (w *world) settled() bool {
	p := w.stored()
	return !w.does(editsSpec) && p.Annotations[markerKey] == "" && p.Status.Details[resultKey] == fmt.Sprint(p.Spec.Size)
}

// wantRecovery lets the server and the body behave, with no restart.
func (w *world) wantRecovery() {
	w.habits, w.ending = nil, succeeds
	w.logf("all behave")
	for range 2 { // one to finish an operation for an old spec, and one for the current
		w.pass()
	}
	p := w.stored()
	if !conditions.IsTrue(p, "Ready") || !w.settled() || !slices.Contains(p.Status.Members, w.member) || w.runs[p.Spec.Size] == "" {
		w.fail("no recovery: %s", describe(p))
	}
	if w.pass(); w.requests > 0 {
		w.fail("%d requests in a pass with nothing to do", w.requests)
	}
}

// A running guard offers a dropped value again only after some minutes.
func (w *world) wantDroppedFieldAfterARestart() {
	w.start()
	if w.pass(); w.stored().Status.Phase == "" || w.stored().Status.ObservedGeneration != w.stored().Generation {
		w.fail("a field that was once dropped is still not stored")
	}
}

func (w *world) wantRelease() {
	w.habits, w.ending = []habit{busyWriter}, succeeds
	w.logf("all behave but a busy writer")
	for range 2 {
		w.pass()
	}
	if slices.Contains(w.stored().Finalizers, ourFinalizer) {
		w.fail("the finalizer is not released")
	}
}
