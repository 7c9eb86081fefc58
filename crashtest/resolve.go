package crashtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/informers"
	"github.com/statusguard/statusguard/crashtest/internal/memory"
	"github.com/statusguard/statusguard/crashtest/internal/remote"
	"github.com/statusguard/statusguard/crashtest/internal/run"
	"github.com/statusguard/statusguard/crashtest/internal/search"
	"github.com/statusguard/statusguard/crashtest/internal/snapshot"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// resolver checks a scenario, and turns it into a plan.
type resolver struct {
	Scenario
	plan *run.Plan
	// named holds every kind that the scenario mentions, and whether it gives an object of it no namespace.
	named map[schema.GroupVersionKind]bool
}

// resolve returns options whose server the caller must close.
func (s Scenario) resolve(ctx context.Context) (search.Options, error) {
	s.Scheme = cmp.Or(s.Scheme, clientgoscheme.Scheme)
	l := s.Limits
	r := &resolver{Scenario: s, named: map[schema.GroupVersionKind]bool{}, plan: &run.Plan{
		Setup: s.Setup, Tolerance: run.Tolerance{Errors: s.AllowErrors, Panics: s.AllowPanics},
		Expect: s.Expect, Reset: s.Reset,
		Comparison: check.Comparison{Masker: snapshot.NewMasker(s.Masks), Normalize: s.Normalize, Outside: s.Outside},
		Passes:     cmp.Or(l.Passes, 200), Quiet: cmp.Or(l.Quiet, 24*time.Hour),
		Timeout: cmp.Or(l.Timeout, 30*time.Second), Failing: cmp.Or(l.FailingFor, time.Minute),
	}}
	replay, errReplay := r.replay()
	if err := errors.Join(r.controllers(), r.kinds(), r.settings(), errReplay); err != nil {
		return search.Options{}, err
	}
	return search.Options{
		StaleRestarts: cmp.Or(l.StaleRestarts, 150), Budget: l.Budget,
		Plan: r.plan, Skip: fault.Class(s.Skip), Seed: s.Seed, Replay: replay, Known: s.Known,
		Pairs: cmp.Or(l.Pairs, 200), Orders: cmp.Or(l.Orders, 50), Interleavings: cmp.Or(l.Interleavings, 200), Switches: cmp.Or(l.Switches, 2),
	}, r.startServer(ctx)
}

func (r *resolver) controllers() error {
	if len(r.Controllers) == 0 && r.Setup == nil {
		return errors.New("the scenario has no Controllers and no Setup: set Setup to your SetupWithManager")
	}
	for i, given := range slices.Concat(r.Controllers, r.StandIns) {
		where, standIn := fmt.Sprintf("Controllers[%d]", i), i >= len(r.Controllers)
		if standIn {
			where = fmt.Sprintf("StandIns[%d]", i-len(r.Controllers))
		}
		c, err := given.resolve(where, r.name)
		if err != nil {
			return err
		}
		if c.StandIn = standIn; !standIn {
			c.Tolerance = run.Tolerance{Errors: given.AllowErrors || r.AllowErrors, Panics: given.AllowPanics || r.AllowPanics}
		}
		if given.rollsOut {
			r.plan.RolledOut = append(r.plan.RolledOut, c.Kind)
		}
		if slices.ContainsFunc(r.plan.Controllers, func(other run.Controller) bool { return other.Name == c.Name }) {
			c.Name = fmt.Sprintf("%s-%d", c.Name, i+1)
		}
		r.plan.Controllers = append(r.plan.Controllers, c)
	}
	return nil
}

func (r *resolver) kinds() error {
	for i, obj := range r.Objects {
		gvk, err := r.name(fmt.Sprintf("Objects[%d]", i), obj)
		if err != nil {
			return err
		}
		r.named[gvk] = obj.GetNamespace() == ""
		seed, err := cluster.Seed(obj, gvk)
		if err != nil {
			return fmt.Errorf("storing Objects[%d]: %w", i, err)
		}
		r.plan.Objects = append(r.plan.Objects, seed)
	}
	indexes, indexedUnstructured := map[cluster.Field]cluster.Index{}, map[schema.GroupKind]bool{}
	for i, index := range r.Indexes {
		gvk, err := r.name(fmt.Sprintf("Indexes[%d]", i), index.Object)
		if err != nil {
			return err
		}
		field := cluster.Field{Kind: gvk.GroupKind(), Name: index.Field}
		if _, taken := indexes[field]; taken || index.Field == "" || index.Extract == nil {
			return fmt.Errorf("the index Indexes[%d] needs a Field of its own and an Extract", i)
		}
		indexes[field] = cluster.Index{Object: index.Object, Extract: index.Extract}
		if _, ok := index.Object.(runtime.Unstructured); ok {
			indexedUnstructured[field.Kind] = true
		}
	}
	uncached, errUncached := r.kindSet("Uncached", r.Uncached)
	repeatable, errRepeatable := r.kindSet("Repeatable", r.Repeatable)
	r.plan.Repeatable = repeatable
	r.plan.Reads = run.Reads{Indexes: indexes, Uncached: uncached, OwnWrites: r.ReadYourWrites, CachesUnstructured: func(kind schema.GroupKind) bool {
		return r.CacheUnstructured || indexedUnstructured[kind]
	}}
	_, errCache := r.kindSet("Cache.ByObject", slices.Collect(maps.Keys(r.Cache.ByObject)))
	return errors.Join(errUncached, errRepeatable, errCache, r.unready())
}

func (r *resolver) unready() error {
	var keys []store.Key
	for i, obj := range r.AllowUnready {
		gvk, err := r.name(fmt.Sprintf("AllowUnready[%d]", i), obj)
		if err != nil {
			return err
		}
		keys = append(keys, store.Key{GroupKind: gvk.GroupKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()})
	}
	r.plan.MayBeUnready = func(key store.Key) bool {
		return slices.ContainsFunc(keys, func(meant store.Key) bool {
			return meant.GroupKind == key.GroupKind && cmp.Or(meant.Namespace, key.Namespace) == key.Namespace && cmp.Or(meant.Name, key.Name) == key.Name
		})
	}
	return nil
}

func (r *resolver) kindSet(where string, objects []client.Object) (map[schema.GroupKind]bool, error) {
	set := map[schema.GroupKind]bool{}
	for i, obj := range objects {
		gvk, err := r.name(fmt.Sprintf("%s[%d]", where, i), obj)
		if err != nil {
			return nil, err
		}
		set[gvk.GroupKind()] = true
	}
	return set, nil
}

// name returns the kind of an object in the scenario, and notes that it must be served.
func (r *resolver) name(where string, obj client.Object) (schema.GroupVersionKind, error) {
	gvk, err := cluster.KindOf(obj, r.Scheme)
	if err != nil {
		return gvk, fmt.Errorf("%s: %w (a Go type must be in Scenario.Scheme, and an unstructured object needs its kind set)", where, err)
	}
	if _, seen := r.named[gvk]; !seen {
		r.named[gvk] = false
	}
	return gvk, nil
}

func (r *resolver) settings() error {
	for i, step := range r.Steps {
		if step.Do == nil || step.After < 0 {
			return fmt.Errorf("the step Steps[%d] needs a Do, and an After that is not negative", i)
		}
		r.plan.Steps = append(r.plan.Steps, run.Step{Name: step.Name, After: step.After, NotEarly: step.NotEarly, Do: step.Do})
	}
	for _, invariant := range r.Invariants {
		r.plan.Invariants = append(r.plan.Invariants, func(v *run.View) error { return invariant.Check(context.Background(), &State{v}) })
	}
	switch l := r.Limits; {
	case slices.Contains(r.Invariants, nil) || slices.Contains(r.Masks, nil) || slices.Contains(r.CRDs, nil):
		return errors.New("the scenario has a nil among its Invariants, Masks or CRDs")
	case min(l.Pairs, l.Orders, l.Interleavings, l.Switches, l.StaleRestarts, l.Passes) < 0 || min(l.Quiet, l.Timeout, l.FailingFor, l.Budget) < 0:
		return errors.New("no field of Limits may be negative: to leave out a kind of fault, use Scenario.Skip")
	case fault.Class(r.Skip)&^fault.All != 0:
		return fmt.Errorf("the set Scenario.Skip has bits that name no fault: %b", uint(r.Skip))
	}
	return nil
}

func (r *resolver) replay() (*fault.Token, error) {
	if r.Replay == "" {
		return nil, nil
	}
	token, err := fault.ParseToken(r.Replay)
	if err != nil {
		return nil, fmt.Errorf("the token in Scenario.Replay is not one that a failure printed: %w", err)
	}
	return &token, nil
}

func (r *resolver) startServer(ctx context.Context) error {
	crds, err := cluster.LoadCRDs(r.CRDFiles, r.CRDs)
	if err != nil {
		return err
	}
	inMemory, err := memory.New(memory.Kinds{Scheme: r.Scheme, CRDs: crds, Named: r.named})
	var server store.Server = inMemory
	if err == nil && r.Config != nil {
		server, err = remote.New(ctx, r.Config, crds)
	}
	if err != nil {
		return err
	}
	r.plan.Server, r.plan.Propose, r.plan.Kinds = server, inMemory.Propose, cluster.NewKinds(r.Scheme, server, crds)
	for _, gvk := range slices.SortedFunc(maps.Keys(r.named), func(a, b schema.GroupVersionKind) int { return cmp.Compare(a.String(), b.String()) }) {
		if _, err := r.plan.Kinds.Namespaced(gvk); err != nil {
			return errors.Join(fmt.Errorf("%w: add its CRD to Scenario.CRDFiles", err), server.Close())
		}
	}
	if r.plan.Reads.Scope, err = informers.NewScope(r.plan.Kinds, r.Cache); err != nil {
		return errors.Join(fmt.Errorf("in Scenario.Cache, %w", err), server.Close())
	}
	return nil
}
